// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "receiver/demod/ofdm_demodulator.h"

namespace gr::tddcal::core
{

/// What one channel receives from one antenna, averaged over sub-bands.
struct surveyed_link {
    static constexpr int subband_count = 24;

    std::array<cf32, subband_count> values{};
    float power = 0; ///< the mean of |values|^2
    float noise = 0; ///< the variance of a value, from the scatter within the sub-bands
    bool is_received = false;
    bool is_linear = false; ///< unclipped, and separated from the other antennas of its group
};

/// Demodulates every pilot slot on every channel, a receiver's own slots included.
/// \return (channel, antenna), with one more column for the silent slot.
matrix<surveyed_link> survey_links(const schedule& plan, ofdm_demodulator& source,
                                   const channel_list& channels, const alignment& where,
                                   const reception& received);

/// The weights, of unit norm, on a group's slots that cancel all its members but one; empty if
/// that member's pilot is not orthogonal to the others.
std::vector<cf32> compute_member_weights(const matrix<cf64>& pilots, int member);

} // namespace gr::tddcal::core
