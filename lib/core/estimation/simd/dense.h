// SPDX-License-Identifier: GPL-3.0-or-later
// Passes over all the samples.
#pragma once

#include "../columns.h"
#include "../samples.h"

namespace gr::tddcal::core
{

/// The mean of |y|^2 over the listed rows, (receiver, slot).
matrix<double> entry_power(const samples& y, const std::vector<int>& rows);

/// For each listed row and each slot, the sum over receivers of weight * y. A weight of 0 hides
/// even a NaN.
complex_columns<float> fold_receivers(const samples& y, const std::vector<int>& rows,
                                      const matrix<float>& weight);

/// Sums of rows, each row times its factor. Sum i has the terms from starts[i] to starts[i + 1].
struct row_sums {
    std::vector<int> starts{0}, rows;
    std::vector<cf32> factors;
};

/// Writes `count` of one sum's interleaved real and imaginary parts, from an even `first` on.
void sum_rows(const samples& y, const row_sums& sums, int sum, int first, int count, float* out);

} // namespace gr::tddcal::core
