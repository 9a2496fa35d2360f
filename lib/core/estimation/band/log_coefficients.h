// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../row_solver.h"
#include "delay_grid.h"

namespace gr::tddcal::core
{

/// log g of every row and node, continuous across the band, with each node's delay held apart.
struct log_coefficients {
    complex_columns<float> values;
    std::vector<double> slope; ///< per node: radians per lattice step
};

/// Rows count by `weight`, about 1 / their variance, so that a bad row causes no slip of 2 pi.
log_coefficients take_logarithm(const complex_columns<double>& g, const delay_grid& grid,
                                const std::vector<float>& weight);

/// Each row comes out scaled to an amplitude of 1 at the reference.
complex_columns<double> exponentiate(log_coefficients logs, const delay_grid& grid, int reference);

} // namespace gr::tddcal::core
