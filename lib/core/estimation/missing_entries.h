// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "samples.h"

#include <gnuradio/tddcal/core/estimate.h>

#include <functional>

namespace gr::tddcal::core
{

/// Solves samples that have no scattered NaN, as one band or row by row.
using complete_solver = std::function<estimate(const samples&, bool is_band)>;

/// Solves a round in which links are NaN in only some rows, by expectation-maximisation: each such
/// entry is imputed from the opposite direction and the last f, so it adds no information. `solve`
/// gets the completed samples. Returns nothing if there is no such entry, or if antennas share
/// slots.
std::optional<estimate> solve_with_missing_entries(const samples& y, int row_count,
                                                   const observation_info& info, bool is_band,
                                                   const complete_solver& solve);

} // namespace gr::tddcal::core
