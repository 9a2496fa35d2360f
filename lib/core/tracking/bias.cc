// SPDX-License-Identifier: GPL-3.0-or-later
#include "bias.h"

#include "estimation/parallel.h"

#include <cmath>

namespace gr::tddcal::core
{
namespace
{

/// The squared mean of some rows' steps in a column, less what their noise may explain.
float squared_offset(const row_estimates& own, int col, int reference, int first, int end)
{
    const auto weighted = [&](auto term) {
        return sum_along(first, end, [&](int k) {
            const float weight = 1 / (own.centred(k, col) + own.centred(k, reference)),
                        part = weight * term(k);
            return weight > 0 ? part : 0;
        });
    };
    const complex_column<const float> step = own.step[col], common = own.step[reference];
    const cf32 sum(weighted([&](int k) { return step.re[k] - common.re[k]; }),
                   weighted([&](int k) { return step.im[k] - common.im[k]; }));
    const float total = weighted([](int) { return 1.0F; });
    return total > 0 ? std::norm(sum / total) - 2 / total : 0;
}

/// The rows' own estimates have no bias, so their sum shows where f has more than the usual one.
void cover_measured_bias(const statement& combined, columns<float>& stated)
{
    const row_estimates& own = combined.evidence->own;
    const int rows = own.step.rows(), cols = own.step.cols(),
              reference = own.column_of(combined.reference);
    // What smoothing leaves out turns a little faster than what it keeps.
    const int length = std::max(4, static_cast<int>(rows / (2 * own.dimensions + 1)));
    each_column(rows, reference < cols ? cols : 0, [&](int j) {
        for (int first = 0, antenna = own.antennas[j]; first < rows; first += length) {
            const int end = std::min(first + length, rows);
            const float bias = squared_offset(own, j, reference, first, end);
            for (int k = first; bias > 0 && k < end; ++k) {
                float& variance = stated(own.rows[k], antenna);
                variance = std::max(variance, combined.variance(own.rows[k], antenna) + bias);
            }
        }
    });
}

} // namespace

columns<float> with_bias(const statement& combined, const statement& now)
{
    columns<float> stated = combined.variance;
    const evidence& kept = *combined.evidence;
    // Bias that can be measured needs an allowance only for what lies under the noise.
    const double usual = kept.biased_share * (kept.own.rows.empty() ? 1 : 1 - kept.own_share / 2);
    each_column(now.rows(), usual > 0 ? now.antennas() : 0, [&](int j) {
        // The part of the past that was smoothed again has no such bias.
        const auto share = static_cast<float>(usual * std::norm(kept.averaged_shares[j]));
        along(0, now.rows(), [share, variance = stated[j], alone = now.variance[j]](int k) {
            const float gained = alone[k] - variance[k];
            variance[k] += gained > 0 ? share * gained : 0;
        });
    });
    cover_measured_bias(combined, stated);
    return stated;
}

} // namespace gr::tddcal::core
