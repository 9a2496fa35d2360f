// SPDX-License-Identifier: GPL-3.0-or-later
#include "column_sums.h"

#include "../parallel.h"

namespace gr::tddcal::core
{

complex_columns<float> sum_in_turn(const complex_columns<float>& values,
                                   const std::vector<int>& listed, const std::vector<float>& scale,
                                   int cols)
{
    const int count = static_cast<int>(listed.size());
    complex_columns<float> sums(values.rows(), cols);
    in_strips(values.rows(), values.cols(), [&](int first, int end) {
        for (int turn = 0; turn < std::max(count, cols); ++turn) {
            const auto sum = sums[turn % cols];
            if (turn >= count) {
                along(first, end, [=](int k) { sum.set(k, 0); });
                continue;
            }
            const auto term = values[listed[turn]];
            const float share = scale[turn];
            if (turn < cols)
                along(first, end, [=](int k) { sum.set(k, term[k] * share); });
            else
                along(first, end, [=](int k) { sum.set(k, sum[k] + term[k] * share); });
        }
    });
    return sums;
}

std::vector<float> row_energies(const columns<float>& values)
{
    std::vector<float> sums(values.rows());
    vectorised([&] {
        for (int col = 0; col < values.cols(); ++col)
            along(0, values.rows(), [&, x = values[col]](int k) { sums[k] += x[k] * x[k]; });
    });
    return sums;
}

} // namespace gr::tddcal::core
