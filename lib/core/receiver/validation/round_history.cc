// SPDX-License-Identifier: GPL-3.0-or-later
#include "round_validation.h"

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{
constexpr std::size_t rounds_compared = 16;
constexpr double min_offset_hz = 0.5; // Hz: it rotates f by 2 pi every second

/// The first that went from strong to unheard or damaged, or -1.
int first_failed(const std::vector<validation_result::health>& before,
                 const std::vector<validation_result::health>& now)
{
    for (std::size_t i = 0; i < before.size(); ++i)
        if (before[i] == validation_result::strong &&
            (now[i] == validation_result::undetected || now[i] == validation_result::damaged))
            return static_cast<int>(i);
    return -1;
}

/// Phase noise averages out over the rounds, and a frequency offset does not.
template <typename Name>
void check_offsets(std::deque<std::vector<double>>& rounds, const std::vector<double>& latest,
                   Name name_of, validation_result& result)
{
    rounds.push_back(latest);
    if (rounds.size() > rounds_compared)
        rounds.pop_front();
    for (std::size_t i = 0; rounds.size() == rounds_compared && i < latest.size(); ++i) {
        double mean = 0, scatter = 0;
        for (const auto& offsets : rounds)
            mean += offsets[i] / rounds_compared;
        for (const auto& offsets : rounds)
            scatter += robust::square(offsets[i] - mean) / (rounds_compared - 1);
        const double limit = std::max(min_offset_hz, 10 * std::sqrt(scatter / rounds_compared));
        if (std::abs(mean) > limit)
            reject_offset(name_of(i), mean, limit, result);
    }
}

} // namespace

bool round_history::has_chain_failed(const validation_result& result) const
{
    return first_failed(d_segments, result.segment_health) >= 0 ||
           first_failed(d_channels, result.channel_health) >= 0;
}

void round_history::review(const schedule& plan, const reception& received,
                           validation_result& result)
{
    if (!result.usable())
        return;
    const auto sender = [&](int index) { return get_sender_name(plan, plan.segments()[index]); };
    const auto receiver = [&](int channel) {
        return fmt::format("receiver {}", received.receivers[channel]);
    };
    if (const int channel = first_failed(d_channels, result.channel_health); channel >= 0)
        result.reject("receiver_lost", receiver(channel) + " stopped receiving the others");
    if (const int index = first_failed(d_segments, result.segment_health); index >= 0)
        result.reject("burst_lost",
                      fmt::format("the burst of {} was late or cut short; if that happens often, "
                                  "give the transmitter a longer lead",
                                  sender(index)));
    d_segments = result.segment_health;
    d_channels = result.channel_health;
    check_offsets(d_rx_offsets, result.rx_offset, receiver, result);
    check_offsets(d_tx_offsets, result.tx_offset, sender, result);
}

} // namespace gr::tddcal::core
