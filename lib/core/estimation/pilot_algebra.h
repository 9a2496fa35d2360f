// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/grouping.h>

namespace gr::tddcal::core
{

/// Whether every group's pilots have orthogonal rows, so that they separate into single links.
bool has_orthogonal_pilots(const grouping& layout);

/// Orthonormal combinations of a group's slots, (slots, rank), that carry all of the pilots in
/// rows `kept` and none of those in rows `nulled`.
matrix<cf64> slot_combinations(const matrix<cf64>& pilots, const std::vector<int>& kept,
                               const std::vector<int>& nulled);

/// Matches the slots of each orthogonal group to its pilots, at unchanged noise. It is
/// (slots, antennas), with the antennas in the order of the groups.
matrix<cf64> despreading_filter(const grouping& layout);

} // namespace gr::tddcal::core
