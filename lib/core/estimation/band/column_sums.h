// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../columns.h"

namespace gr::tddcal::core
{

/// Deals the listed columns out to `cols` sums in turn, each times its scale.
complex_columns<float> sum_in_turn(const complex_columns<float>& values,
                                   const std::vector<int>& listed, const std::vector<float>& scale,
                                   int cols);

/// The sum of the squares in each row.
std::vector<float> row_energies(const columns<float>& values);

} // namespace gr::tddcal::core
