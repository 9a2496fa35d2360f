// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/schedule.h>

#include <algorithm>

namespace gr::tddcal::core
{

/// Where a signed bin, or lag, sits in a transform of `size` points, and the reverse.
inline int wrap_index(std::int64_t value, int size)
{
    return static_cast<int>((value % size + size) % size);
}
inline int signed_index(int index, int size) { return index < size / 2 ? index : index - size; }

/// Per row of Y, the response of a delay of this many samples.
inline std::vector<cf32> delay_response(const schedule& plan, double delay)
{
    const int size = plan.options().fft_size, half = plan.options().subcarriers / 2;
    const double slope = -2 * M_PI * std::remainder(delay, size) / size;
    std::vector<cf32> response(plan.bins().size());
    cf32* upper = response.data() + half; // bins 1 and up, doubling what is known at each step
    upper[0] = std::polar(1.0, slope);
    for (int known = 1; known < half; known *= 2) {
        const cf32 rotation(std::polar(1.0, slope * known));
        std::transform(upper, upper + std::min(known, half - known), upper + known,
                       [rotation](cf32 value) { return value * rotation; });
    }
    std::transform(upper, upper + half, std::make_reverse_iterator(upper),
                   [](cf32 value) { return std::conj(value); });
    return response;
}

/// Multiplies one receiver's entries of Y by the response of a delay.
inline void delay_receiver(const schedule& plan, cf32* y, int receiver, double delay)
{
    const std::size_t slots = plan.layout().slots();
    y += receiver * slots;
    for (const cf32 factor : delay_response(plan, delay)) {
        for (std::size_t slot = 0; slot < slots; ++slot)
            y[slot] *= factor;
        y += plan.antennas() * slots;
    }
}

} // namespace gr::tddcal::core
