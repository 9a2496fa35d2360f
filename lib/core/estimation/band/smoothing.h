// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../evidence.h"
#include "../row_solver.h"
#include "pole_atoms.h"

#include <optional>

namespace gr::tddcal::core
{

/// What the residuals say the noise is, in units of the nominal one.
struct noise_split {
    double white = 1;       ///< averages out over the band
    double smooth = 0;      ///< does not
    bool is_checked = true; ///< whether a bad sample would have shown in the residuals
    std::vector<float> local_smooth = {}; ///< per row, in addition to `smooth`; or empty
};

struct smoothed_band {
    complex_columns<double> g;
    columns<float> variance, bound, centred; ///< as in row_solution, at the real noise
    std::vector<int> outliers;               ///< rows that were left out because they stand out
    std::optional<row_estimates> own;        ///< if log g itself was smooth; without its lists
    double moved = 0;                        ///< the mean square of the change in log g
    double truncated_share = 0;              ///< of the variance: structure that the fit leaves out
};

/// Fits the delay structure of log g to the rows' own estimates, log g + correction, whose errors
/// are white and unbiased even where a row alone is too noisy to solve. Returns nothing if g has
/// no such structure. It may move the corrections and variances out of `fit`.
/// `known_poles` are fitted without a test: the links show a pole far sooner than g does.
std::optional<smoothed_band> smooth_coefficients(row_solution& fit, const delay_grid& grid,
                                                 const pooled_band* pooled,
                                                 const std::vector<std::uint8_t>& left_out,
                                                 noise_split noise,
                                                 const std::vector<pole>& known_poles = {});

} // namespace gr::tddcal::core
