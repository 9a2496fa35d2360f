// SPDX-License-Identifier: GPL-3.0-or-later
#include "row_combination.h"

#include "estimation/parallel.h"
#include "estimation/simd/elementary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// A round's variances come from its own noisy samples, so weights made of them would favour one
/// sign of the error. As far as that noise explains their change, the usual ones stand in.
columns<float> steady_variances(const statement& before, const statement& now,
                                const std::vector<double>& memory, columns<float>& usual)
{
    columns<float> steady = usual = now.chain;
    const columns<float>& earlier = before.evidence->usual_variance;
    each_column(now.rows(), earlier.cols(), [&](int j) {
        const float gain = 1 / static_cast<float>(std::min(before.rounds + 1, 16));
        // A chain that starts afresh may well have another gain.
        along(0, memory[j] > 0 ? now.rows() : 0,
              [gain, old = earlier[j], used = steady[j], next = usual[j]](int k) {
                  const float past = old[k], fresh = used[k];
                  // A variance of v is itself uncertain by a factor of about 1 + 2 sqrt(v).
                  const float spread = 1 + 8 * std::sqrt(past < 1 ? past : 1);
                  const float explained = std::min(std::max(fresh, past / spread), past * spread);
                  // A change beyond that is the channel's, and counts at once.
                  const float level = past * (fresh / explained);
                  const bool are_known = past + fresh < HUGE_VALF;
                  used[k] = are_known ? level : fresh;
                  next[k] = are_known ? level * (1 + gain * (explained / past - 1))
                                      : std::min(past, fresh);
              });
    });
    return steady;
}

/// A row that has failed to converge keeps its past, which ages like the others'.
void hold_missed_rows(statement& result, const statement& before, const std::vector<double>& memory)
{
    const int reference = result.reference;
    if (before.reference != reference || before.usable != result.usable)
        return;
    for (int k = 0; k < result.rows(); ++k) {
        if (result.converged[k] || !before.converged[k])
            continue;
        result.converged[k] = 1;
        for (int j = 0; j < result.antennas(); ++j) {
            const auto left =
                static_cast<float>(j == reference ? 1 : std::min(memory[j], memory[reference]));
            result.f[j].set(k, before.f(k, j));
            result.variance(k, j) = before.variance(k, j) / left;
            result.bound(k, j) = before.bound(k, j) / left;
        }
    }
}

/// The new round's weight in each row of each chain.
columns<float> shares_of_new(const statement& before, const columns<float>& fresh,
                             const chain_changes& changes, const std::vector<double>& memory,
                             double usual_lasting_share)
{
    // The earlier estimate's lasting error is in its variance, but must not hold back the gain.
    const auto scale =
        static_cast<float>((1 - before.evidence->lasting_share) / (1 - usual_lasting_share));
    columns<float> shares(fresh.rows(), fresh.cols());
    each_column(fresh.rows(), fresh.cols(), [&](int j) {
        along(0, fresh.rows(), [&, scale, kept = static_cast<float>(memory[j])](int k) {
            const float share = share_of_new(before.chain(k, j) * scale, kept, fresh(k, j));
            shares(k, j) = changes.variance(k, j) < HUGE_VALF ? share : 1;
        });
    });
    return shares;
}

} // namespace

statement combine_rows(const statement& before, const statement& now, const chain_changes& changes,
                       const std::vector<double>& memory, evidence& kept)
{
    const int rows = now.rows(), reference = now.reference;
    const columns<float> fresh = steady_variances(before, now, memory, kept.usual_variance),
                         share = shares_of_new(before, fresh, changes, memory,
                                               kept.usual_lasting_share);
    statement result = now;
    std::vector<double> averaged(now.antennas()), total(now.antennas());
    each_column(rows, now.antennas(), [&](int j) {
        if (j == reference)
            return;
        const auto usual = static_cast<float>(kept.usual_lasting_share),
                   unseen = static_cast<float>(now.unseen(j));
        columns<float> scratch(rows, 4);
        const complex_column<float> step{scratch[0], scratch[1]};
        float *averaged_part = scratch[2], *total_part = scratch[3], *variance = result.variance[j],
              *bound = result.bound[j];
        along(0, rows, [&, change = changes.change[j], common = changes.change[reference]](int k) {
            const float own = fresh(k, j) + fresh(k, reference);
            const float left =
                (share(k, j) * fresh(k, j) + share(k, reference) * fresh(k, reference)) / own;
            const float lasting = std::max(own - unseen, 0.0F) * usual,
                        rest = (own - lasting) * left;
            const bool is_known = own < HUGE_VALF;
            step.set(k, (common[k] * (1 - share(k, reference)) - change[k] * (1 - share(k, j))) *
                            (is_known ? 1.0F : 0.0F));
            const float old_variance = variance[k];
            variance[k] = is_known ? rest + lasting : old_variance;
            bound[k] *= is_known ? left : 1;
            averaged_part[k] = is_known ? rest / own : 0;
            total_part[k] = is_known ? (rest + lasting) / own : 0;
        });
        complex_exp(step, rows);
        along(0, rows, [step, f = result.f[j]](int k) { f.set(k, f[k] * cf64(step[k])); });
        averaged[j] = sum_along(0, rows, [&](int k) { return averaged_part[k]; });
        total[j] = sum_along(0, rows, [&](int k) { return total_part[k]; });
    });
    hold_missed_rows(result, before, memory);
    result.separate_chains();
    const double sum = std::accumulate(total.begin(), total.end(), 0.0);
    kept.lasting_share =
        sum > 0 ? 1 - std::accumulate(averaged.begin(), averaged.end(), 0.0) / sum : 0;
    kept.biased_share = now.evidence->biased_share;
    return result;
}

} // namespace gr::tddcal::core
