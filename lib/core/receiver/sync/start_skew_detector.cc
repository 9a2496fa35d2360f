// SPDX-License-Identifier: GPL-3.0-or-later
#include "start_skew_detector.h"

#include "receiver/validation/round_validation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <utility>

namespace gr::tddcal::core
{
namespace
{
/// Samples. Chains differ by up to 200 ns, which is 50 samples at a USRP's highest rate.
constexpr std::int64_t max_chain_skew = 128;

/// Each search reads the whole round, so only this many missing transmitters get one.
constexpr int max_search_count = 4;

constexpr const char* remedy =
    "start all devices together, from a shared PPS, or record their time tags";

bool are_disjoint(const std::vector<int>& a, const std::vector<int>& b)
{
    return std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) == a.end();
}

/// The channel that should receive a group best: by reciprocity, the antenna that the group's own
/// receivers receive best.
int find_nearest_channel(const schedule& plan, const reception& received, int group)
{
    std::vector<double> powers(plan.layout().groups().size());
    for (int channel = 0; channel < received.channels(); ++channel)
        for (int index = 0; index < plan.layout().slots(); ++index)
            if (plan.layout().group_of(received.receivers[channel]) == group)
                powers[plan.segments()[index].group] += received.links(channel, index).tap;
    powers[group] = -1;
    const auto nearest =
        std::max_element(received.receivers.begin(), received.receivers.end(), [&](int a, int b) {
            return powers[plan.layout().group_of(a)] < powers[plan.layout().group_of(b)];
        });
    return static_cast<int>(nearest - received.receivers.begin());
}

/// `delays` is in samples, by antenna.
void add_skew_warning(const std::map<int, std::int64_t>& delays, const char* side,
                      std::vector<finding>& warnings)
{
    if (delays.empty())
        return;
    const auto [earliest, latest] =
        std::minmax_element(delays.begin(), delays.end(),
                            [](const auto& a, const auto& b) { return a.second < b.second; });
    std::vector<int> antennas;
    for (const auto& [antenna, delay] : delays)
        if (delay - earliest->second > max_chain_skew)
            antennas.push_back(antenna);
    if (!antennas.empty())
        warnings.push_back(
            {cause::start_skew, -1, -1, -1, -1,
             fmt::format("The pilots of {0} {1} are up to {2} samples later than those of {0} {3} "
                         "(limit {4}), so the streams start apart. That skew is in f, which holds "
                         "for these streams only; {5}.",
                         side, fmt::join(antennas, ", "), latest->second - earliest->second,
                         earliest->first, max_chain_skew, remedy)});
}
} // namespace

void start_skew_detector::reject(const std::string& chain, std::int64_t skew, int limit,
                                 validation_result& result) const
{
    result.set_root_cause(
        "start_skew",
        fmt::format("{} has the round {} samples {} than the others (skew limit {}), so "
                    "its stream starts apart from theirs; {}",
                    chain, std::abs(skew), skew > 0 ? "later" : "earlier", limit, remedy));
}

void start_skew_detector::search_missing_chains(burst_detector& detector,
                                                const channel_list& channels,
                                                const alignment& where, const reception& received,
                                                validation_result& result) const
{
    const std::int64_t first = where.start - d_max_skew,
                       last = where.start + d_plan.round_length() + d_max_skew;
    const int transmit_limit =
        std::min(d_plan.options().fft_size / 2,
                 std::max(d_plan.options().guard, d_plan.options().cyclic_prefix));
    const auto is_displaced = [&](std::int64_t skew, int limit) { // and not a neighbouring round
        return std::abs(std::remainder(skew, d_plan.period_length())) > limit;
    };
    for (int channel = 0; channel < received.channels(); ++channel)
        for (std::int64_t position = first;
             result.channel_health[channel] == validation_result::undetected &&
             d_aligned_channels.count(channel) == 0 && position < last;
             position += detector.span())
            if (const auto burst = detector.search(channels, channel, 1, position))
                if (const std::int64_t skew = burst->round_start - where.start;
                    std::abs(skew) > d_max_skew && is_displaced(skew, d_plan.options().fft_size))
                    return reject(fmt::format("receiver {}", received.receivers[channel]), skew,
                                  d_max_skew, result);

    // A gap would displace all later bursts, so one of them must be where it belongs.
    int last_received = received.segments() - 1;
    while (last_received > 0 &&
           result.segment_health[last_received] == validation_result::undetected)
        --last_received;
    // Behind duplexers, devices that start apart each lock on their own leakage and miss the rest.
    const auto [earliest, latest] =
        std::minmax_element(where.receiver.begin(), where.receiver.end());
    if (result.segment_health[last_received] == validation_result::undetected &&
        *latest - *earliest > transmit_limit)
        return reject(fmt::format("the device of receiver {}",
                                  received.receivers[latest - where.receiver.begin()]),
                      *latest - *earliest, transmit_limit, result);
    // A burst repeats its symbol, so what is left of one that was cut short matches a symbol away.
    const auto is_fragment = [&](int index, std::int64_t skew) {
        return result.segment_health[index] == validation_result::damaged &&
               std::abs(std::abs(skew) - d_plan.symbol_length()) <= transmit_limit;
    };
    int search_count = 0;
    for (int index = 0; index < std::min(last_received, d_plan.layout().slots()); ++index) {
        const segment& part = d_plan.segments()[index];
        const validation_result::health health = result.segment_health[index];
        if ((health != validation_result::undetected && health != validation_result::damaged) ||
            d_aligned_groups.count(part.group) > 0 || ++search_count > max_search_count)
            continue;
        // The nearest channel may be on the same device, and so be aligned with this group.
        for (const int channel :
             {find_nearest_channel(d_plan, received, part.group), 0, received.channels() - 1}) {
            const std::int64_t shift = where.receiver[channel];
            if (const auto start =
                    detector.locate(channels[channel], index, first + shift, last + shift))
                if (const std::int64_t skew = *start - (where.start + shift + part.start);
                    is_displaced(skew, transmit_limit) && !is_fragment(index, skew))
                    return reject("the transmitter of " + get_sender_name(d_plan, part), skew,
                                  transmit_limit, result);
        }
    }
}

bool start_skew_detector::suspects_stray_bursts(const validation_result& result) const
{
    constexpr double min_variance = 0.01; // 4 degrees rms
    return d_aligned_groups.size() < d_plan.layout().groups().size() &&
           (!result.left_out.empty() || result.instability_variance > min_variance);
}

void start_skew_detector::compare_with_previous(std::int64_t start, validation_result& result)
{
    if (!result.usable())
        return;
    active_chains active{start, {}, {}};
    for (int channel = 0; channel < static_cast<int>(result.channel_health.size()); ++channel)
        if (result.channel_health[channel] != validation_result::undetected)
            active.channels.push_back(channel);
    for (int index = 0; index < d_plan.layout().slots(); ++index)
        if (result.segment_health[index] != validation_result::undetected &&
            result.segment_health[index] != validation_result::damaged)
            active.groups.push_back(d_plan.segments()[index].group);
    d_aligned_channels.insert(active.channels.begin(), active.channels.end());
    d_aligned_groups.insert(active.groups.begin(), active.groups.end());
    const auto previous = std::exchange(d_previous, active);
    if (previous && are_disjoint(previous->channels, active.channels))
        reject(fmt::format("receive channel {}", fmt::join(active.channels, ", ")),
               start - previous->start, d_max_skew, result);
    else if (previous && are_disjoint(previous->groups, active.groups))
        reject(fmt::format("transmit group {}", fmt::join(active.groups, ", ")),
               start - previous->start, d_plan.options().guard, result);
}

std::vector<finding> describe_aligned_skews(const schedule& plan, const channel_list& channels,
                                            const alignment& where, const reception& received)
{
    std::map<int, std::int64_t> receive_delays, transmit_delays;
    std::vector<bool> is_group_received(where.group.size());
    for (int channel = 0; channel < received.channels(); ++channel) {
        bool has_link = false;
        for (int index = 0; index < plan.layout().slots(); ++index)
            if (received.links(channel, index).is_detected())
                is_group_received[plan.segments()[index].group] = has_link = true;
        if (has_link)
            receive_delays[received.receivers[channel]] =
                channels[channel].shift() + where.receiver[channel];
    }
    for (int antenna = 0; antenna < plan.antennas(); ++antenna)
        if (const int group = plan.layout().group_of(antenna); is_group_received[group])
            transmit_delays[antenna] = where.group[group];
    std::vector<finding> warnings;
    add_skew_warning(receive_delays, "receiver", warnings);
    add_skew_warning(transmit_delays, "transmitter", warnings);
    return warnings;
}

} // namespace gr::tddcal::core
