// SPDX-License-Identifier: GPL-3.0-or-later
#include "chain_changes.h"

#include "estimation/parallel.h"
#include "estimation/simd/elementary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Even if all rows share one error, noise passes this once in a million rounds.
constexpr double jump_level = 14;

/// The chain that agrees best with the others, and so has most likely not jumped.
int steadiest_chain(const complex_columns<float>& ratio, const columns<float>& variance)
{
    const int antennas = ratio.cols(), stride = 1 + ratio.rows() / 32;
    std::vector<cf64> turn(antennas);
    std::vector<double> rows(antennas);
    for (int k = 0; k < ratio.rows(); k += stride)
        for (int j = 0; j < antennas; ++j)
            if (std::isfinite(variance(k, j))) {
                turn[j] += ratio(k, j);
                ++rows[j];
            }
    std::vector<double> distance(antennas, HUGE_VAL);
    for (int i = 0; i < antennas; ++i)
        for (int j = 0; rows[i] > 0 && j < antennas; ++j)
            distance[i] =
                (j ? distance[i] : 0) +
                (rows[j] > 0 ? std::sqrt(std::norm(turn[i] / rows[i] - turn[j] / rows[j])) : 0);
    return static_cast<int>(std::min_element(distance.begin(), distance.end()) - distance.begin());
}

/// What a row's ratios of new to old f are first divided by. Were it half a turn off, the phases of
/// sound chains would wrap either way. So the steady chain serves only where it is well known.
cf32 rough_common_factor(const complex_columns<float>& ratio, const columns<float>& variance,
                         int row, int steady)
{
    constexpr float well_known = 0.05;
    if (variance(row, steady) < well_known)
        return ratio(row, steady);
    cf32 turn = 0;
    for (int j = 0; j < ratio.cols(); ++j)
        if (std::isfinite(variance(row, j)))
            turn += ratio(row, j) /
                    (std::sqrt(std::norm(ratio(row, j))) * std::max(variance(row, j), well_known));
    return turn / std::abs(turn);
}

/// Takes out of each row the weighted mean of the chains that have not jumped.
void remove_common_factor(chain_changes& found)
{
    const int rows = found.change.rows(), antennas = found.change.cols();
    const columns<float> sums = sum_over_columns(rows, antennas, 3, [&](int j, columns<float>& to) {
        const complex_column<float> sum{to[0], to[1]}, change = found.change[j];
        along(0, found.jumped[j] ? 0 : rows,
              [sum, change, total = to[2], variance = found.variance[j]](int k) {
                  const float weight = 1 / variance[k];
                  sum.set(k, sum[k] + weight * change[k]);
                  total[k] += weight;
              });
    });
    each_column(rows, antennas, [&](int j) {
        along(0, rows, [&, change = found.change[j], variance = found.variance[j]](int k) {
            const float total = sums(k, 2),
                        share = total > 0 && variance[k] < HUGE_VALF ? 1 / total : 0;
            change.set(k, change[k] - cf32(sums(k, 0), sums(k, 1)) * share);
        });
    });
}

/// Sets the changes to the ratios of new to old f. Where one is no number, it is not known.
void divide(const statement& before, const statement& now, chain_changes& found)
{
    each_column(now.rows(), now.antennas(), [&](int j) {
        along(0, now.rows(),
              [ratio = found.change[j], variance = found.variance[j], old = before.f[j],
               fresh = now.f[j], old_variance = before.chain[j],
               fresh_variance = now.chain[j]](int k) {
                  ratio.set(k, cf32(fresh[k] * std::conj(old[k]) * (1 / std::norm(old[k]))));
                  const float power = std::norm(ratio[k]),
                              sum = old_variance[k] + fresh_variance[k];
                  variance[k] = power > 0 && power < HUGE_VALF ? sum : HUGE_VALF;
              });
    });
}

void take_logarithms(chain_changes& found, int steady)
{
    const int rows = found.change.rows();
    complex_columns<float> common(rows, 1);
    for (int k = 0; k < rows; ++k) {
        const cf32 factor = rough_common_factor(found.change, found.variance, k, steady);
        common[0].set(k, std::conj(factor) / std::norm(factor));
    }
    each_column(rows, found.change.cols(), [&](int j) {
        const auto change = found.change[j];
        along(0, rows, [change, back = common[0], variance = found.variance[j]](int k) {
            const cf32 ratio = change[k] * back[k];
            const float own = variance[k];
            const bool is_known = own + std::norm(ratio) < HUGE_VALF;
            variance[k] = is_known ? own : HUGE_VALF;
            change.set(k, {is_known ? ratio.real() : 1, is_known ? ratio.imag() : 0});
        });
        complex_log(change, rows);
    });
}

} // namespace

std::vector<chain_changes::surprises>
chain_changes::surprise(const complex_columns<float>& values) const
{
    const int rows = values.rows();
    std::vector<surprises> found(values.cols());
    each_column(rows, values.cols(), [&](int j) {
        const float* own = variance[j];
        const auto value = values[j];
        const auto weighted = [&](auto term) -> double {
            return sum_along(0, rows, [&](int k) { return term(k) / own[k]; });
        };
        const double known =
            sum_along(0, rows, [&](int k) { return own[k] < HUGE_VALF ? 1.0F : 0.0F; });
        if (known == 0)
            return;
        const cf64 sum(weighted([&](int k) { return value.re[k]; }),
                       weighted([&](int k) { return value.im[k]; }));
        found[j] = {weighted([&](int k) { return std::norm(value[k]); }) / known,
                    std::norm(sum) / (weighted([](int) { return 1.0F; }) * known)};
    });
    return found;
}

chain_changes compare_chains(const statement& before, const statement& now)
{
    const int rows = now.rows(), antennas = now.antennas();
    chain_changes found{{rows, antennas}, {rows, antennas}, std::vector<std::uint8_t>(antennas)};
    divide(before, now, found);
    const int steady = steadiest_chain(found.change, found.variance);
    take_logarithms(found, steady);

    // A jump also moves the mean, so the largest go first.
    for (bool again = true; again;) {
        remove_common_factor(found);
        const auto surprises = found.surprise(found.change);
        std::vector<double> surprise(antennas);
        for (int j = 0; j < antennas; ++j)
            surprise[j] = found.jumped[j] || j == steady ? 0 : surprises[j].each;
        const double limit =
            std::max(jump_level, *std::max_element(surprise.begin(), surprise.end()) / 2);
        again = false;
        for (int j = 0; j < antennas; ++j)
            if (surprise[j] > limit)
                found.jumped[j] = again = true;
    }
    return found;
}

std::vector<int> restart_changed_rows(chain_changes& changes, const statement& before,
                                      const statement& now)
{
    constexpr double false_alarm_rate = 1e-3;      // per round
    constexpr float max_gaussian_variance = 0.03F; // above it, errors of log f have heavy tails
    const int rows = now.rows(), antennas = now.antennas();
    const auto threshold = static_cast<float>(std::log(1.0 * rows * antennas / false_alarm_rate));
    const columns<float> count =
        sum_over_columns(rows, antennas, 1, [&](int j, columns<float>& to) {
            // The split of a variance between a chain and the reference is too rough for a test of
            // single rows, so the chain is given all of it.
            const float* fresh = j == now.reference ? now.chain[j] : now.variance[j];
            const float* old = j == before.reference ? before.chain[j] : before.variance[j];
            along(0, changes.jumped[j] ? 0 : rows,
                  [fresh, old, threshold, sum = to[0], change = changes.change[j]](int k) {
                      const float variance = fresh[k] + old[k], power = std::norm(change[k]);
                      sum[k] += variance < max_gaussian_variance && power > threshold * variance
                                    ? 1.0F
                                    : 0.0F;
                  });
        });
    std::vector<int> changed_rows;
    for (int k = 0; k < rows; ++k)
        if (count(k, 0) > 0)
            changed_rows.push_back(k);
    for (const int k : changed_rows)
        for (int j = 0; j < antennas; ++j)
            if (!changes.jumped[j])
                changes.variance(k, j) = HUGE_VALF;
    return changed_rows;
}

} // namespace gr::tddcal::core
