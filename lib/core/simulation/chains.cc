// SPDX-License-Identifier: GPL-3.0-or-later
#include "chains.h"

#include "random.h"

namespace gr::tddcal::core
{

chain::chain(const simulator_options& options, int index)
{
    random_stream random(options.seed, draw::chains, index);
    const double amplitude = random.uniform(1 - options.gain_spread, 1 + options.gain_spread);
    const cf64 gain = amplitude * random.phasor();
    const double delay = random.uniform(-options.skew, options.skew);
    d_paths.emplace_back(gain, delay / options.sample_rate);
    for (int echo = 0; echo < options.echoes; ++echo) {
        const double late = random.uniform(0.25, 1) * options.echo_delay;
        d_paths.emplace_back(gain * options.echo_level * random.phasor(),
                             (delay + late) / options.sample_rate);
    }
}

cf64 chain::at(double frequency) const
{
    cf64 sum = 0;
    for (const auto& [gain, seconds] : d_paths)
        sum += gain * std::polar(1.0, -2 * M_PI * frequency * seconds);
    return sum;
}

void chain::scale(double gain)
{
    for (auto& path : d_paths)
        path.first *= gain;
}

} // namespace gr::tddcal::core
