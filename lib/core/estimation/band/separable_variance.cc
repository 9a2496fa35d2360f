// SPDX-License-Identifier: GPL-3.0-or-later
#include "separable_variance.h"

#include "../parallel.h"
#include "../statistics.h"

#include <cmath>

namespace gr::tddcal::core
{

separable_variance separate(const columns<float>& variance,
                            const std::vector<std::uint8_t>& left_out, double white)
{
    const int rows = variance.rows(), nodes = variance.cols();
    const columns<float> spread = sum_over_columns(rows, nodes, 1, [&](int j, columns<float>& to) {
        std::vector<double> some;
        some.reserve(16);
        for (int k = 0; k < rows; k += 1 + rows / 16)
            some.push_back(variance(k, j));
        const auto precision = static_cast<float>(1 / (quantile(std::move(some), 0.5) * nodes));
        along(0, rows,
              [precision, own = variance[j], sum = to[0]](int k) { sum[k] += own[k] * precision; });
    });
    separable_variance split{std::vector<float>(rows), std::vector<float>(nodes)};
    std::vector<float>& weight = split.weight;
    for (int k = 0; k < rows; ++k)
        weight[k] = !left_out[k] && spread(k, 0) > 0 ? 1 / spread(k, 0) : 0;
    split.used =
        rows - static_cast<int>(std::count(split.weight.begin(), split.weight.end(), 0.0F));
    const double mean_weight = 1.0 * split.total_weight() / split.used;
    std::vector<double> evenness(nodes);
    each_column(rows, nodes, [&](int j) {
        const auto used = [&, own = variance[j]](int k) {
            const float value = own[k];
            return weight[k] > 0 ? value : 0;
        };
        const float weighted = sum_along(0, rows, [&](int k) { return used(k) * weight[k]; });
        evenness[j] = weighted / mean_weight / sum_along(0, rows, used);
        split.column_variance[j] = weighted * static_cast<float>(white / split.used);
    });
    split.evenness = quantile(evenness, 0.75);
    return split;
}

} // namespace gr::tddcal::core
