// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <Eigen/Core>

namespace gr::tddcal::core
{

template <typename T>
using row_major = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename T>
Eigen::Map<const row_major<T>> view(const matrix<T>& values)
{
    return {values.data(), values.rows(), values.cols()};
}

template <typename T>
Eigen::Map<row_major<T>> view(matrix<T>& values)
{
    return {values.data(), values.rows(), values.cols()};
}

template <typename Expression>
auto to_matrix(const Expression& values)
{
    matrix<typename Expression::Scalar> result(static_cast<int>(values.rows()),
                                               static_cast<int>(values.cols()));
    view(result) = values;
    return result;
}

} // namespace gr::tddcal::core
