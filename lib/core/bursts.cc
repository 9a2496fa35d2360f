// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/bursts.h>

#include "refuse.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

void check_sinks(const grouping& layout, const std::vector<std::vector<int>>& sinks)
{
    std::vector<int> uses(layout.antennas());
    for (std::size_t sink = 0; sink < sinks.size(); ++sink) {
        if (sinks[sink].empty())
            refuse("sink {} has no antenna; remove it", sink);
        for (const int antenna : sinks[sink]) {
            if (antenna < 0 || antenna >= layout.antennas())
                refuse("sink {} names antenna {}; the schedule has 0 to {}", sink, antenna,
                       layout.antennas() - 1);
            if (layout.group_of(antenna) != layout.group_of(sinks[sink].front()))
                refuse(
                    "antennas {} and {} share sink {}, so neither hears while the other sends, "
                    "but they are in different groups; put them in one group, or give each a sink",
                    sinks[sink].front(), antenna, sink);
            if (++uses[antenna] > 1)
                refuse("antenna {} is on two sinks; list it once", antenna);
        }
    }
}

} // namespace

std::vector<burst> plan_bursts(const schedule& plan, const std::vector<std::vector<int>>& sinks,
                               int pad)
{
    check_sinks(plan.layout(), sinks);
    if (pad < 0 || pad > plan.options().guard - 2 * burst_tail)
        refuse(
            "the settling pad is {} samples; it must be from 0 to the schedule's guard of {} less "
            "{}, so shorten it or lengthen the guard",
            pad, plan.options().guard, 2 * burst_tail);
    std::vector<burst> bursts;
    const auto& segments = plan.segments();
    for (auto first = segments.begin(); first != segments.end();) {
        const auto end = std::find_if(
            first, segments.end(), [&](const segment& next) { return next.group != first->group; });
        const std::int64_t length = std::prev(end)->start - first->start + plan.burst_length();
        for (int sink = 0; sink < static_cast<int>(sinks.size()); ++sink)
            if (plan.layout().group_of(sinks[sink].front()) == first->group)
                bursts.push_back({sink, first->start - pad, pad + length + burst_tail});
        first = end;
    }
    return bursts;
}

device_time device_time::of_sample(std::int64_t sample, double sample_rate, double sample_fraction)
{
    const long double remainder = std::fmod(static_cast<long double>(sample), sample_rate); // exact
    const long double fraction = (remainder + sample_fraction) / sample_rate;
    const std::int64_t seconds =
        std::llround((sample - remainder) / sample_rate) + std::llround(std::floor(fraction));
    if (seconds < 0)
        return {};
    return {static_cast<std::uint64_t>(seconds),
            static_cast<double>(fraction - std::floor(fraction))};
}

std::optional<sample_position> device_time::to_position(double sample_rate) const
{
    constexpr long double max_index = 1e18L; // leaves room for sums in 63 bits
    const long double whole = static_cast<long double>(seconds) * sample_rate;
    const long double part = static_cast<long double>(fraction) * sample_rate;
    if (!(std::abs(whole) + std::abs(part) < max_index))
        return {};
    // The index is subtracted first, because whole + part can have more digits than a long double.
    const std::int64_t index = sample(sample_rate);
    return sample_position{index, static_cast<double>(whole - index + part)};
}

std::int64_t device_time::sample(double sample_rate) const
{
    return std::llround(static_cast<long double>(seconds) * sample_rate + fraction * sample_rate);
}

cf32 device_time::oscillator(double frequency) const
{
    // The product has more digits than a double, and the fused multiply-add recovers the rest.
    const auto whole = static_cast<double>(seconds);
    const double product = frequency * whole;
    const double turns =
        std::fmod(product, 1) + std::fma(frequency, whole, -product) + frequency * fraction;
    return cf32(std::polar(1.0, 2 * M_PI * std::fmod(turns, 1)));
}

} // namespace gr::tddcal::core
