// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../row_solver.h"
#include "delay_learning.h"

namespace gr::tddcal::core
{

/// Fits the delays of a "mirrored" model to every entry of the listed rows, by least squares.
/// Rows to which the model gives no weight are left out.
pooled_band project_entries(const samples& y, const std::vector<int>& rows, const delay_grid& grid,
                            const delay_model& model);

} // namespace gr::tddcal::core
