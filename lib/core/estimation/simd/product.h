// SPDX-License-Identifier: GPL-3.0-or-later
// Products of real matrices. Unlike Eigen's, they pick their instructions at run time.
#pragma once

#include "../columns.h"

namespace gr::tddcal::core
{

/// A real matrix with any strides.
struct strided {
    const float* data;
    int rows;
    std::size_t row_stride, col_stride;
};

/// A real matrix whose rows are contiguous, and a whole number of row_step long.
struct dense_rows {
    const float* data;
    int rows, cols;
    std::size_t stride;
};

/// Some columns, each as a row.
inline dense_rows as_rows(const columns<float>& values, int first, int end)
{
    return {values[first], end - first, padded(values.rows()), values.stride()};
}

inline dense_rows as_rows(const columns<float>& values, int first = 0)
{
    return as_rows(values, first, values.cols());
}

/// Adds left * right to out.
void add_product(const strided& left, const dense_rows& right, float* out, std::size_t out_stride);

/// The dot product of each row of `left` with each row of `right`.
matrix<float> dot_rows(const dense_rows& left, const dense_rows& right);

} // namespace gr::tddcal::core
