// SPDX-License-Identifier: GPL-3.0-or-later
#include "acquisition.h"

#include "receiver/robust.h"

namespace gr::tddcal::core
{
namespace
{

/// Moves the median of the delays into the start, so that they stay small.
template <typename T>
void take_out_median(std::vector<T>& delays, std::int64_t& start)
{
    const T middle = robust::median(delays);
    for (T& delay : delays)
        delay -= middle;
    start += middle;
}

} // namespace

void align_receivers(const schedule& plan, burst_detector& detector, const channel_list& channels,
                     int max_skew, alignment& where)
{
    std::vector<std::optional<std::int64_t>> delays(channels.size());
    std::vector<std::int64_t> found;
    const std::int64_t last = where.start + plan.round_length() + max_skew;
    for (int channel = 0; channel < static_cast<int>(channels.size()); ++channel)
        for (std::int64_t at = where.start; at < last && !delays[channel]; at += detector.span())
            if (const auto burst = detector.search(channels, channel, 1, at)) {
                const std::int64_t delay = burst->round_start - where.start -
                                           where.group[plan.segments()[burst->segment].group];
                if (std::abs(delay) <= max_skew)
                    found.push_back(delays[channel].emplace(delay));
            }
    const std::int64_t middle = robust::median(found);
    for (std::size_t channel = 0; channel < channels.size(); ++channel)
        where.receiver[channel] = delays[channel].value_or(middle) - middle;
    where.start += middle;
}

int centre_windows(const schedule& plan, const reception& received, alignment& where)
{
    // A link's lag is its receiver's move plus its group's. Medians ignore an occasional late path.
    std::vector<int> by_channel(received.channels()), by_group(where.group.size());
    std::vector<std::vector<int>> votes;
    const auto vote = [&](std::vector<int>& moves, bool for_channels) {
        votes.assign(moves.size(), {});
        for (int channel = 0; channel < received.channels(); ++channel)
            for (int index = 0; index < received.segments(); ++index) {
                const segment& part = plan.segments()[index];
                const link_reading& link = received.links(channel, index);
                if (part.kind != segment::pilot || !link.is_detected())
                    continue;
                if (for_channels)
                    votes[channel].push_back(link.lag - by_group[part.group]);
                else
                    votes[part.group].push_back(link.lag - by_channel[channel]);
            }
        for (std::size_t i = 0; i < moves.size(); ++i)
            moves[i] = robust::median(votes[i]);
    };
    for (int pass = 0; pass < 3; ++pass) {
        vote(by_group, false);
        vote(by_channel, true);
    }

    int largest = 0;
    for (std::size_t channel = 0; channel < by_channel.size(); ++channel) {
        where.receiver[channel] += by_channel[channel];
        largest = std::max(largest, std::abs(by_channel[channel]));
    }
    for (std::size_t group = 0; group < by_group.size(); ++group) {
        where.group[group] += by_group[group];
        largest = std::max(largest, std::abs(by_group[group]));
    }
    take_out_median(where.receiver, where.start);
    take_out_median(where.group, where.start);
    return largest;
}

} // namespace gr::tddcal::core
