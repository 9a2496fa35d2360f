// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../columns.h"

namespace gr::tddcal::core
{

/// How the variance of a fitted value follows from the rows' own. Each vector has a value per row.
struct variance_recipe {
    std::vector<float> of_neighbours; ///< times the mean of weight * variance around the row
    std::vector<float> of_own;        ///< times the row's own variance
    /// The same, added where a chain fades. It turns fastest there, and the fit has least to go on.
    std::vector<float> in_a_notch;
    int reach = 16; ///< rows that a fitted value averages
};

/// Some weight must be positive.
columns<float> fitted_variance(const columns<float>& own, const std::vector<float>& weight,
                               const variance_recipe& recipe);

} // namespace gr::tddcal::core
