// SPDX-License-Identifier: GPL-3.0-or-later
#include "random.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{

random_stream::random_stream(std::uint64_t seed, draw purpose, int index) : d_state(seed)
{
    d_state = bits() + (static_cast<std::uint64_t>(purpose) << 32) + index;
    d_state = bits();
}

double random_stream::uniform(double low, double high)
{
    return low + (high - low) * (static_cast<double>(bits() >> 11) + 0.5) * 0x1p-53;
}

cf64 random_stream::phasor() { return std::polar(1.0, uniform(-M_PI, M_PI)); }

cf64 random_stream::gaussian()
{
    const double radius = std::sqrt(-std::log(uniform(0, 1)));
    return radius * phasor();
}

// Box-Muller, with the angle from a table and the radius from vector kernels.
void noise_stream::refill()
{
    constexpr std::size_t angles = 1024;
    static const auto circle = [] {
        std::array<cf32, angles> table;
        for (std::size_t i = 0; i < angles; ++i)
            table[i] = std::polar(std::sqrt(M_LN2), 2 * M_PI * static_cast<double>(i) / angles);
        return table;
    }();

    std::array<float, batch> radius;
    random_stream source = d_source; // a local copy stays in a register
    for (std::size_t i = 0; i < batch; ++i) {
        const std::uint64_t word = source.bits();
        radius[i] = static_cast<float>(static_cast<std::int64_t>(word >> 16) + 1) * 0x1p-48F;
        d_values[i] = circle[word % angles];
    }
    d_source = source;
    volk_32f_log2_32f(radius.data(), radius.data(), batch);
    // VOLK's kernel for this product runs on ORC, which leaves the thread flushing subnormals.
    for (std::size_t i = 0; i < batch; ++i)
        d_values[i] *= std::sqrt(std::abs(radius[i]));
    d_used = 0;
}

void noise_stream::add(cf32* samples, std::size_t count, float rms)
{
    while (count > 0) {
        if (d_used == batch)
            refill();
        const std::size_t run = std::min(count, batch - d_used);
        for (std::size_t i = 0; i < run; ++i)
            samples[i] += rms * d_values[d_used + i];
        samples += run;
        count -= run;
        d_used += run;
    }
}

cf32 noise_stream::next()
{
    if (d_used == batch)
        refill();
    return d_values[d_used++];
}

} // namespace gr::tddcal::core
