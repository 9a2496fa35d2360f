// SPDX-License-Identifier: GPL-3.0-or-later
// Devices whose streams start apart without time tags that say so.
#pragma once

#include "burst_detector.h"
#include "receiver/reception.h"

#include <set>

namespace gr::tddcal::core
{

class start_skew_detector
{
public:
    start_skew_detector(schedule plan, int max_skew) : d_plan(std::move(plan)), d_max_skew(max_skew)
    {
    }

    /// Searches the buffered samples for the chains that no usable round has had, and rejects the
    /// round if one is found at another time.
    void search_missing_chains(burst_detector& detector, const channel_list& channels,
                               const alignment& where, const reception& received,
                               validation_result& result) const;

    /// Whether a transmitter is missing while something else disturbs the round.
    bool suspects_stray_bursts(const validation_result& result) const;

    /// Rejects a complete round that has no receiver, or no transmitter, in common with the one
    /// before: they are one round, which two devices have at different times.
    void compare_with_previous(std::int64_t start, validation_result& result);

    void reset() { *this = {d_plan, d_max_skew}; }

private:
    struct active_chains {
        std::int64_t start;
        std::vector<int> channels, groups;
    };

    void reject(const std::string& chain, std::int64_t skew, int limit,
                validation_result& result) const;

    schedule d_plan;
    int d_max_skew;
    std::optional<active_chains> d_previous;
    std::set<int> d_aligned_channels, d_aligned_groups; // that any usable round has had
};

/// Warnings for skews that were aligned, and are in f, but are too long for a chain's delay.
std::vector<finding> describe_aligned_skews(const schedule& plan, const channel_list& channels,
                                            const alignment& where, const reception& received);

} // namespace gr::tddcal::core
