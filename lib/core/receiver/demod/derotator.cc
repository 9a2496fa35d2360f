// SPDX-License-Identifier: GPL-3.0-or-later
#include "derotator.h"

#include <cmath>

namespace gr::tddcal::core
{

void derotator::set_offset(double cycles_per_sample)
{
    d_offset = cycles_per_sample;
    const cf64 step = std::polar(1.0, -2 * M_PI * d_offset);
    cf64 phasor = 1;
    for (cf32& value : d_ramp) {
        value = cf32(phasor);
        phasor *= step;
    }
}

const cf32* derotator::read(const sample_buffer& samples, std::int64_t first, int count,
                            std::int64_t origin, cf32 dc_offset)
{
    const cf32* input = samples.read(first, count, d_scratch);
    if (d_offset == 0)
        return input;
    const auto elapsed = static_cast<double>(first + samples.shift() - origin);
    const cf32 start(std::polar(1.0, -2 * M_PI * std::remainder(d_offset * elapsed, 1)));
    for (int n = 0; n < count; ++n)
        d_output[n] = (input[n] - dc_offset) * (start * d_ramp[n]);
    return d_output.data();
}

} // namespace gr::tddcal::core
