// SPDX-License-Identifier: GPL-3.0-or-later
#include "fitted_variance.h"

#include "../parallel.h"

#include <algorithm>

namespace gr::tddcal::core
{
namespace
{

/// What the next stretch of rows counts in a fitted value, against its own, at equal weights.
constexpr double neighbourhood = 0.2;

/// For each stretch of rows, the sum of a term over it and, ever less, over those further off.
template <typename Term>
std::vector<double> sums_around(int rows, int length, const Term& term)
{
    const int count = (rows - 1) / length + 1;
    std::vector<double> own(count), sums(count);
    double rising = 0, falling = 0;
    for (int stretch = 0; stretch < count; ++stretch) {
        own[stretch] = sum_along(stretch * length, std::min((stretch + 1) * length, rows), term);
        sums[stretch] = rising = own[stretch] + neighbourhood * rising;
    }
    for (int stretch = count - 1; stretch > 0; --stretch)
        sums[stretch - 1] += falling = neighbourhood * (own[stretch] + falling);
    return sums;
}

} // namespace

columns<float> fitted_variance(const columns<float>& own, const std::vector<float>& weight,
                               const variance_recipe& recipe)
{
    // The rows that decide the fit count by their weight: where one chain's null takes that away,
    // the fit of every chain comes from further off.
    const int rows = own.rows(), reach = recipe.reach;
    const std::vector<double> weights = sums_around(rows, reach, [&](int k) { return weight[k]; });
    columns<float> fitted(rows, own.cols());
    each_column(rows, own.cols(), [&](int j) {
        const float* variance = own[j];
        std::vector<double> means = sums_around(rows, reach, [&](int k) {
            const float share = weight[k] * weight[k], term = share * variance[k];
            return share > 0 ? term : 0;
        });
        float overall = 0;
        for (std::size_t stretch = 0; stretch < means.size(); ++stretch)
            overall += static_cast<float>(means[stretch] /= weights[stretch]);
        const float notch = 5 * overall / static_cast<float>(means.size());
        for (int first = 0; first < rows; first += reach) {
            const auto around = static_cast<float>(means[first / reach]);
            along(first, std::min(first + reach, rows), [&, out = fitted[j]](int k) {
                const float in_a_notch = recipe.in_a_notch[k];
                const float share =
                    recipe.of_own[k] + (weight[k] * variance[k] > notch ? in_a_notch : 0);
                const float added = share * variance[k]; // NaN for 0 * infinity, which adds nothing
                out[k] = recipe.of_neighbours[k] * around + (share > 0 ? added : 0);
            });
        }
    });
    return fitted;
}

} // namespace gr::tddcal::core
