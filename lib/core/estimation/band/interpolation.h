// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../row_solver.h"
#include "delay_grid.h"

#include <optional>

namespace gr::tddcal::core
{

/// The g of a job's pooled samples in every row, interpolated from a few rows that are solved.
/// Returns nothing where that could add much to `variance`, which is that of each node's log g.
std::optional<complex_columns<double>>
interpolate_pooled(const row_job& job, const delay_grid& grid, const std::vector<double>& variance);

} // namespace gr::tddcal::core
