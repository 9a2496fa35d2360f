// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <vector>

namespace gr::tddcal::core
{

/// Per row, the amount by which the moving average of `row_misfit` exceeds `level`, or 0 where
/// chance explains it. One row has `row_dof` degrees of freedom, often too few to show that part of
/// a band is less reciprocal than the rest. Rows of NaN are skipped.
std::vector<float> compute_local_excess(const std::vector<double>& row_misfit, double row_dof,
                                        double level);

} // namespace gr::tddcal::core
