// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "link_survey.h"

namespace gr::tddcal::core
{

struct channel_order_test {
    /// The antenna whose transmitter each channel's receiver belongs to; empty if the data support
    /// no other order than the scheduled one.
    std::vector<int> order;
    int match_count = 0, mismatch_count = 0; ///< of the loops, in the scheduled order
    std::optional<int> silent_antenna;       ///< one that no channel receives
};

/// Tests whether the channels are the antennas that `receivers` says, by reciprocity around loops
/// of three links and by what each channel receives while its antenna transmits.
/// \param links From survey_links().
channel_order_test detect_channel_order(const grouping& layout, const matrix<surveyed_link>& links,
                                        const std::vector<int>& receivers);

} // namespace gr::tddcal::core
