// SPDX-License-Identifier: GPL-3.0-or-later
// What the links' changes in delay, from one round to another, say about each receiver.
#pragma once

#include <gnuradio/tddcal/core/grouping.h>

#include <optional>

namespace gr::tddcal::core
{

struct link_change {
    int receiver = 0, slot = 0;
    bool damaged = false;    ///< clipped, jammed or cut short, in either round
    bool measurable = false; ///< with enough SNR in both rounds
    double match = 0;        ///< correlation at the best delay, without the noise
    double delay = 0;        ///< samples
    cf64 gain = 0;           ///< new over old, at that delay
    double uncertainty = 0;  ///< three deviations of the match, and six of the delay

    /// Nothing changed but the delay.
    bool same_path() const { return measurable && !damaged && match > 0.97 - uncertainty; }

    /// Enough is left of the old link to show its delay to the nearest sample.
    bool is_recognisable() const { return measurable && match > 0.5; }
};

struct receiver_timing {
    enum {
        unknown,   ///< no link to go by
        still,     ///< it did not slip
        changed,   ///< its chain has another delay, which no loss of samples explains
        slipped,   ///< by `lost`
        ambiguous, ///< it may have slipped; by `lost`, if its links agree on that
    } state = unknown;
    int lost = 0;
};

/// One per antenna, or nothing if the links contradict each other. Unless the coupling is `steady`,
/// no slip is certain: a link that changes will now and then resemble a delayed copy of itself.
std::optional<std::vector<receiver_timing>> classify_timing(const std::vector<link_change>& links,
                                                            const grouping& layout, int size,
                                                            bool steady);

} // namespace gr::tddcal::core
