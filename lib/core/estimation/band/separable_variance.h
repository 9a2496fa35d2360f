// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../columns.h"
#include "../simd/vectorised.h"

#include <cstdint>

namespace gr::tddcal::core
{

/// The variance of a row's own estimate, as column_variance[node] / weight[row].
struct separable_variance {
    std::vector<float> weight, column_variance;
    double evenness = 1; ///< for a typical node: its weighted over its plain mean variance
    int used = 0;

    float total_weight() const
    {
        return sum_along(0, static_cast<int>(weight.size()), [&](int k) { return weight[k]; });
    }
};

/// Rows that are left out, or have no finite variance, get no weight. `white` scales the variance.
separable_variance separate(const columns<float>& variance,
                            const std::vector<std::uint8_t>& left_out, double white);

} // namespace gr::tddcal::core
