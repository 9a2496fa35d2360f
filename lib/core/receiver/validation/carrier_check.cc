// SPDX-License-Identifier: GPL-3.0-or-later
#include "carrier_check.h"

#include "receiver/sync/acquisition.h"
#include "round_validation.h"

#include <Eigen/Core>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

namespace gr::tddcal::core
{
namespace
{
/// In subcarrier spacings. A smaller spread leaves the links intact, so the check slots measure it.
constexpr double max_offset_spread = 0.05;

/// A burst that the matched filter can detect raises a window's power by at least a fifth.
constexpr double min_power_ratio = 1.2;

/// Radians. The offset one cycle away is then over 0.7 subcarriers, and makes the link noisy.
constexpr double max_unambiguous_phase = 0.7;

/// The power of a window in the middle of a burst, without DC.
double measure_power(const schedule& plan, const sample_buffer& samples, std::int64_t arrival,
                     std::vector<cf32>& scratch)
{
    const int size = plan.options().fft_size;
    const Eigen::Map<const Eigen::ArrayXcf> window(
        samples.read(arrival + (plan.burst_length() - size) / 2, size, scratch), size);
    return (window - window.mean()).abs2().mean();
}

/// The keys for which every link is inverted.
std::vector<int> list_inverted(const std::map<int, bool>& is_inverted)
{
    std::vector<int> keys;
    for (const auto& [key, value] : is_inverted)
        if (value)
            keys.push_back(key);
    return keys;
}
} // namespace

robust::average measure_common_offset(const schedule& plan, const reception& received)
{
    const double scale = 1 / (M_PI * plan.burst_length()); // radians per half burst to cycles
    std::vector<robust::average> by_segment(received.segments());
    for (int channel = 0; channel < received.channels(); ++channel)
        for (int index = 0; index < received.segments(); ++index)
            if (const link_reading& link = received.links(channel, index); has_phase(plan, link))
                by_segment[index].add(scale * std::arg(link.rotation),
                                      scale * scale * bound_half_change_variance(plan, link));
    return robust::consensus(by_segment).centre;
}

void add_offset_uncertainty(const schedule& plan, alignment where, const reception& received,
                            const channel_list& channels, double offset, validation_result& result)
{
    if (offset == 0)
        return;
    for (int channel = 0; channel < received.channels(); ++channel)
        where.receiver[channel] += channels[channel].shift();
    centre_windows(plan, received, where); // now each chain's delay against the median chain
    const auto get_variance = [&](std::int64_t delay) { // one more sample, for the rounding
        return robust::square(2 * M_PI * offset *
                              (std::min<double>(std::abs(delay), max_chain_delay) + 1));
    };
    for (int channel = 0; channel < received.channels(); ++channel)
        result.unseen_var[received.receivers[channel]] += get_variance(where.receiver[channel]);
    for (int group = 0; group < static_cast<int>(where.group.size()); ++group)
        add_group_variance(plan, group, get_variance(where.group[group]), result);
}

carrier_check::carrier_check(const schedule& plan, burst_detector& detector,
                             const channel_list& channels, const alignment& where,
                             const reception& received, double removed_offset)
    : d_plan(plan), d_receivers(received.receivers)
{
    // A search is slow, so only the strongest damaged link of each channel and segment gets one.
    using candidate = std::pair<double, int>; // power over noise, and the link's other index
    std::vector<candidate> by_channel(received.channels()), by_segment(received.segments());
    const segment& silent = plan.segments()[plan.layout().slots()];
    const double scale = 1 / (M_PI * plan.burst_length());
    std::vector<cf32> scratch;
    for (int channel = 0; channel < received.channels(); ++channel) {
        const auto get_power = [&](const segment& part) {
            return measure_power(plan, channels[channel], where.arrival(channel, part), scratch);
        };
        const double noise = get_power(silent) + std::numeric_limits<float>::min();
        for (int index = 0; index < received.segments(); ++index) {
            const link_reading& link = received.links(channel, index);
            // The phase between the halves of a burst is ambiguous if it is large, or with
            // repetitions.
            if (has_phase(plan, link) && !link.noisy && plan.options().repetitions == 1 &&
                std::abs(std::arg(link.rotation)) < max_unambiguous_phase) {
                d_links.push_back({{removed_offset + scale * std::arg(link.rotation),
                                    scale * scale * bound_half_change_variance(plan, link)},
                                   channel,
                                   index});
            } else if (link.listened) {
                const double ratio = get_power(plan.segments()[index]) / noise;
                by_channel[channel] = std::max(by_channel[channel], {ratio, index});
                by_segment[index] = std::max(by_segment[index], {ratio, channel});
            }
        }
    }
    std::set<std::pair<int, int>> searched;
    for (int channel = 0; channel < received.channels(); ++channel)
        if (by_channel[channel].first > min_power_ratio)
            searched.emplace(channel, by_channel[channel].second);
    for (int index = 0; index < received.segments(); ++index)
        if (by_segment[index].first > min_power_ratio)
            searched.emplace(by_segment[index].second, index);
    for (const auto& [channel, index] : searched)
        if (const auto offset = detector.estimate_offset(
                channels[channel], index, where.arrival(channel, plan.segments()[index])))
            d_links.push_back({*offset, channel, index});
}

std::optional<double> carrier_check::get_common_offset() const
{
    std::vector<double> offsets(d_links.size());
    std::transform(d_links.begin(), d_links.end(), offsets.begin(),
                   [](const link_offset& link) { return link.cycles_per_sample; });
    return offsets.empty() ? std::nullopt : std::optional(robust::median(offsets));
}

bool carrier_check::diagnose(validation_result& result) const
{
    return diagnose_inversion(result) || diagnose_spread(result);
}

bool carrier_check::diagnose_inversion(validation_result& result) const
{
    std::map<int, bool> by_receiver, by_group;
    for (const link_offset& link : d_links) {
        by_receiver.try_emplace(d_receivers[link.channel], true).first->second &= link.is_inverted;
        by_group.try_emplace(d_plan.segments()[link.segment].group, true).first->second &=
            link.is_inverted;
    }
    const std::vector<int> receivers = list_inverted(by_receiver);
    std::vector<int> transmitters;
    for (const int group : list_inverted(by_group))
        for (const int antenna : d_plan.layout().groups()[group])
            transmitters.push_back(antenna);
    if (receivers.empty() && transmitters.empty())
        return false;

    std::vector<std::string> chains;
    if (receivers.size() == by_receiver.size()) {
        chains.emplace_back("every link, so on all receivers or all transmitters");
    } else {
        if (!receivers.empty())
            chains.push_back(fmt::format("receiver {}", fmt::join(receivers, ", ")));
        if (!transmitters.empty())
            chains.push_back(fmt::format("transmitter {}", fmt::join(transmitters, ", ")));
    }
    result.set_root_cause(
        "spectrum_inverted",
        fmt::format("the spectrum is inverted on {}: I and Q are exchanged, or "
                    "one is negated; correct the sample format or the wiring",
                    fmt::join(chains, d_plan.antennas() == 2 ? " or " : " and ")));
    return true;
}

bool carrier_check::diagnose_spread(validation_result& result) const
{
    // A phase step falls within one segment, so each extreme needs links of two segments.
    const auto find_extreme = [this](double sign) -> const link_offset* {
        const auto get_bound = [sign](const link_offset* link) {
            return link ? sign * link->cycles_per_sample -
                              robust::sigma_threshold * std::sqrt(link->variance)
                        : -HUGE_VAL;
        };
        const link_offset *first = nullptr, *second = nullptr;
        for (const link_offset& link : d_links)
            if (get_bound(&link) > get_bound(first))
                first = &link;
        for (const link_offset& link : d_links)
            if (first && link.segment != first->segment && get_bound(&link) > get_bound(second))
                second = &link;
        return second;
    };
    const link_offset *highest = find_extreme(1), *lowest = find_extreme(-1);
    if (!highest || !lowest)
        return false;
    const double limit =
        std::max(max_offset_spread / d_plan.options().fft_size,
                 robust::sigma_threshold * std::sqrt(highest->variance + lowest->variance));
    if (highest->cycles_per_sample - lowest->cycles_per_sample <= limit)
        return false;
    const auto describe = [this](const link_offset* link) {
        return fmt::format(
            "{:.0f} Hz from {} to receiver {}", link->cycles_per_sample * d_plan.sample_rate(),
            get_sender_name(d_plan, d_plan.segments()[link->segment]), d_receivers[link->channel]);
    };
    result.set_root_cause(
        "no_shared_reference",
        fmt::format("the frequency offset is {}, but {} (limit {:.0f} Hz apart), so the radios "
                    "share no reference; lock them all to one 10 MHz clock",
                    describe(highest), describe(lowest), limit * d_plan.sample_rate()));
    return true;
}

} // namespace gr::tddcal::core
