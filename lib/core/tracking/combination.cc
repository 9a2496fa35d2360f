// SPDX-License-Identifier: GPL-3.0-or-later
#include "combination.h"

#include "estimation/band/smoothing.h"
#include "estimation/evidence.h"
#include "estimation/log_variance.h"
#include "estimation/parallel.h"
#include "row_combination.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

bool is_smoothed(const statement& calibration) { return !calibration.evidence->own.rows.empty(); }

/// One round measures its lasting error roughly, so the rounds are averaged, unless it leaps.
double usual_lasting_share(const statement& before, const statement& now)
{
    const double past = before.rounds > 1 ? before.evidence->usual_lasting_share
                                          : before.evidence->lasting_share,
                 fresh = now.evidence->lasting_share;
    return fresh > 0.8 ? fresh : past + (fresh - past) / std::min(before.rounds + 1, 16);
}

/// Per antenna, the share of the recent rounds that were averaged as they were. The past counts no
/// longer than the antenna and the reference remember it.
std::vector<double> averaged_shares(const statement& before, const statement& now,
                                    const std::vector<double>& memory, bool is_averaged)
{
    std::vector<double> shares = before.evidence->averaged_shares;
    shares.resize(now.antennas(), 1);
    for (int j = 0; j < now.antennas(); ++j)
        shares[j] +=
            (is_averaged - shares[j]) * std::max(1.0 / std::min(before.rounds + 1, 32),
                                                 1 - std::min(memory[j], memory[now.reference]));
    return shares;
}

/// How much of a chain's stated variance is error that left no residual.
double unseen_share(const statement& calibration, int antenna)
{
    const int other =
        antenna == calibration.reference ? (antenna + 1) % calibration.antennas() : antenna;
    const double shared = calibration.unseen(other) /
                          calibration.variance(calibration.channel_row % calibration.rows(), other);
    return shared > 0 ? std::min(shared, 1.0) : 0;
}

/// One chain's changes in the listed rows.
chain_changes in_rows(const chain_changes& all, int antenna, const std::vector<int>& rows)
{
    const int count = static_cast<int>(rows.size());
    chain_changes some{{count, 1}, {count, 1}, {all.jumped[antenna]}};
    along(0, count, [&, to = some.change[0], from = all.change[antenna]](int k) {
        to.set(k, from[rows[k]]);
        some.variance(k, 0) = all.variance(rows[k], antenna);
    });
    return some;
}

/// Adds the rows' own estimates, as steps from the new f.
row_estimates add_own_estimates(const statement& before, const statement& now,
                                const chain_changes& changes, std::vector<double> memory)
{
    // The rows are weighed by their noise alone, so a past with more unseen error must count less.
    for (int j = 0; j < now.antennas(); ++j)
        if (const double past = unseen_share(before, j), fresh = unseen_share(now, j); past > fresh)
            memory[j] *= (1 - past) / (1 - fresh);
    const row_estimates &old = before.evidence->own, &fresh = now.evidence->own;
    row_estimates own = fresh;
    const int rows = own.step.rows(), cols = own.step.cols(),
              reference = own.column_of(now.reference);
    each_column(rows, cols, [&](int j) {
        const int antenna = own.antennas[j], from = old.column_of(antenna);
        if (from == old.step.cols())
            return;
        const chain_changes moved = in_rows(changes, antenna, own.rows);
        along(0, rows,
              [&, step = own.step[j], old_step = old.step[from], centred = own.centred[j],
               kept = static_cast<float>(memory[antenna])](int k) {
                  const float weighed = share_of_new(old.centred(k, from), kept, centred[k]);
                  const float share = moved.variance(k, 0) + centred[k] < HUGE_VALF ? weighed : 1;
                  const cf32 alone = step[k],
                             both =
                                 share * alone + (1 - share) * (old_step[k] - moved.change(k, 0));
                  step.set(k, {share < 1 ? both.real() : alone.real(),
                               share < 1 ? both.imag() : alone.imag()});
                  centred[k] *= share;
              });
    });
    each_column(rows, cols, [&](int j) {
        along(0, rows, [&, variance = own.variance[j], bound = own.bound[j]](int k) {
            const float alone = fresh.centred(k, j) + fresh.centred(k, reference),
                        both = own.centred(k, j) + own.centred(k, reference);
            const float left = alone < HUGE_VALF ? both / alone : 1;
            variance[k] *= left;
            bound[k] *= left;
        });
    });
    return own;
}

/// Puts the smoothed sums of the rounds in place of one round's f and errors.
void restate(statement& result, const smoothed_band& smooth, const columns<float>& strain,
             const evidence& kept)
{
    const row_estimates& own = kept.own;
    const int rows = smooth.g.rows(), reference = own.column_of(result.reference);
    std::vector<cf64> common(rows);
    for (int k = 0; k < rows; ++k)
        common[k] = std::conj(smooth.g(k, reference)) / std::norm(smooth.g(k, reference));
    each_column(rows, smooth.g.cols(), [&](int j) {
        if (j == reference)
            return;
        const int antenna = own.antennas[j];
        const auto unseen = static_cast<float>(result.unseen(antenna)),
                   shared = static_cast<float>(kept.unseen.empty() ? 0 : kept.unseen[antenna]),
                   usual = static_cast<float>(kept.usual_lasting_share);
        std::vector<float> of_log(rows), averaged(rows);
        for (int k = 0; k < rows; ++k)
            of_log[k] = smooth.variance(k, j) + (strain.empty() ? 0 : strain(k, j)) + shared;
        relative_from_log(of_log.data(), rows, averaged.data());
        const auto f = result.f[antenna];
        float *variance = result.variance[antenna], *bound = result.bound[antenna];
        for (int k = 0; k < rows; ++k) {
            const int row = own.rows[k];
            f.set(row, smooth.g(k, j) * common[k]);
            variance[row] = averaged[k] + std::max(variance[row] - unseen, 0.0F) * usual;
            bound[row] = smooth.bound(k, j);
        }
    });
    result.separate_chains();
}

/// Adds the rounds before smoothing, then smooths again at the lower noise.
std::optional<statement> combine_band(const statement& before, const statement& now,
                                      const chain_changes& changes,
                                      const std::vector<double>& memory, evidence& kept)
{
    row_estimates own = add_own_estimates(before, now, changes, memory);
    const int rows = own.step.rows(), cols = own.step.cols();
    std::vector<double> hz(rows);
    std::vector<std::uint8_t> missing(rows);
    for (int k = 0; k < rows; ++k) {
        hz[k] = now.frequencies[own.rows[k]];
        missing[k] = !std::isfinite(own.centred(k, 0));
    }
    row_solution fit;
    fit.g = {rows, cols};
    each_column(rows, cols, [&](int j) {
        along(0, rows,
              [&, g = fit.g[j], f = now.f[own.antennas[j]]](int k) { g.set(k, f[own.rows[k]]); });
    });
    fit.correction = std::move(own.step);
    fit.variance = std::move(own.variance);
    fit.bound = std::move(own.bound);
    fit.centred = std::move(own.centred);
    fit.centre = own.centre;
    const int reference = own.column_of(now.reference);
    fit.reference = reference;
    auto smooth = smooth_coefficients(fit, delay_grid(hz), nullptr, missing, {});
    if (!smooth || !smooth->outliers.empty() || !smooth->own)
        return std::nullopt;

    kept.own = std::move(*smooth->own);
    kept.unseen = now.evidence->unseen;
    kept.own.rows = own.rows;
    kept.own.antennas = own.antennas;
    const int middle =
        static_cast<int>(std::find(missing.begin() + rows / 4, missing.end(), 0) - missing.begin());
    for (int j = 0; j < cols && middle < rows && !kept.unseen.empty(); ++j)
        if (j != reference) {
            // The past keeps its own unseen error, which may be the larger one.
            const double share =
                kept.own.variance(middle, j) / now.evidence->own.variance(middle, j);
            double& left = kept.unseen[own.antennas[j]];
            left =
                std::max(share * left, share * share * left + (1 - share) * (1 - share) *
                                                                  before.unseen(own.antennas[j]));
        }
    statement result = now;
    restate(result, *smooth, own.strain, kept);
    return result;
}

/// The rows' own estimates of `from`, as steps from the f of `to`, with what holds of each chain.
row_estimates carried(row_estimates own, const statement& from, const statement& to,
                      const std::vector<double>& memory)
{
    const chain_changes changes = compare_chains(from, to);
    each_column(own.step.rows(), own.step.cols(), [&](int j) {
        const chain_changes moved = in_rows(changes, own.antennas[j], own.rows);
        along(0, own.step.rows(),
              [&, step = own.step[j], centred = own.centred[j],
               kept = static_cast<float>(memory[own.antennas[j]])](int k) {
                  step.set(k, step[k] - moved.change(k, 0));
                  centred[k] /= moved.variance(k, 0) < HUGE_VALF ? kept : 0;
              });
    });
    return own;
}

} // namespace

statement combine(const statement& before, const statement& now, const chain_changes& changes,
                  const std::vector<double>& memory)
{
    const bool has_past = is_smoothed(before);
    const bool is_added =
        is_smoothed(now) && (!has_past || before.evidence->own.rows == now.evidence->own.rows);
    const double past_share = has_past ? before.evidence->own_share : 0;
    const auto kept = std::make_shared<evidence>();
    kept->usual_lasting_share = usual_lasting_share(before, now);
    kept->own_share = past_share + (is_added - past_share) / std::min(before.rounds + 1, 32);

    std::optional<statement> result;
    if (has_past && is_added && kept->own_share > 0.7)
        result = combine_band(before, now, changes, memory, *kept);
    kept->averaged_shares = averaged_shares(before, now, memory, !result);
    if (!result) {
        result = combine_rows(before, now, changes, memory, *kept);
        // The rows' own estimates go on, so that one odd round does not end their use.
        if (is_added)
            kept->own = carried(has_past ? add_own_estimates(before, now, changes, memory)
                                         : now.evidence->own,
                                now, *result, std::vector<double>(now.antennas(), 1));
        else if (kept->own_share > 0.1)
            kept->own = carried(before.evidence->own, before, *result, memory);
    }
    result->evidence = kept;
    return std::move(*result);
}

double independent_errors(const statement& calibration, int antenna)
{
    const double separate = is_smoothed(calibration) ? calibration.evidence->own.dimensions
                            : calibration.is_band    ? 3
                                                     : calibration.rows();
    const double share = unseen_share(calibration, antenna);
    return 1 / (share * share + (1 - share) * (1 - share) / separate);
}

} // namespace gr::tddcal::core
