// SPDX-License-Identifier: GPL-3.0-or-later
#include "band_solver.h"

#include "../simd/vectorised.h"
#include "../statistics.h"
#include "interpolation.h"
#include "local_misfit.h"
#include "pooling.h"
#include "receiver_noise.h"
#include "row_comparison.h"
#include "smoothing.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

std::vector<double> sorted_frequencies(const round_solver& solver)
{
    std::vector<double> hz(solver.round.rows.size());
    for (std::size_t k = 0; k < hz.size(); ++k)
        hz[k] = solver.info.frequencies[solver.round.rows[k]];
    return hz;
}

class band_solver
{
public:
    explicit band_solver(round_solver& solver)
        : d_solver(solver), d_round(solver.round), d_rows(static_cast<int>(d_round.rows.size())),
          d_grid(sorted_frequencies(solver)), d_sketch(sketch_entries(solver)),
          d_loud(find_loud_rows(d_sketch)), d_aside(d_loud)
    {
        if (aside_count() > 0) {
            d_round.survey(listed_rows(0));
            d_sketch = sketch_entries(solver);
        }
    }

    std::optional<round_solution> run()
    {
        if (!std::isfinite(std::reduce(d_sketch.power.begin(), d_sketch.power.end(), 0.0)))
            return std::nullopt;
        pool();
        if (!d_solver.noise_known)
            return std::nullopt;
        // The first delays were learned at the mean noise level, and leave signal in quiet
        // receivers.
        if (!d_solver.noise_given && update_receiver_noise())
            update_receiver_noise();
        for (int pass = 0;; ++pass) {
            round_solution solved;
            const signal_map signal = d_pooled ? d_pooled->signal : d_solver.raw_signal();
            solved.net = d_solver.screened(signal);
            if (solved.net.nodes() == 0)
                return solved;
            weigh_by_signal(d_round, d_solver.state, signal, solved.net);
            if (!solved.net.single_links)
                centre_groups(solved.net);
            const bool smooth = settle(solved);
            if (pass < 4 && revise_trust(d_round, solved.net, solved.fit, d_rows - aside_count(),
                                         d_solver.state)) {
                d_aside = d_loud; // a bad link makes sound rows look bad
                d_sketch = sketch_entries(d_solver);
                pool();
                continue;
            }
            if (!smooth)
                return std::nullopt;
            if (!d_solver.reject_antennas(solved, most_variance)) {
                judge_rows_alone(solved);
                return solved;
            }
        }
    }

private:
    int aside_count() const
    {
        return static_cast<int>(std::count(d_aside.begin(), d_aside.end(), 1));
    }

    std::vector<int> listed_rows(std::uint8_t aside) const
    {
        std::vector<int> rows;
        for (int k = 0; k < d_rows; ++k)
            if (d_aside[k] == aside)
                rows.push_back(d_round.rows[k]);
        return rows;
    }

    void pool()
    {
        d_pooled = pool_entries(d_solver, d_grid, d_sketch, d_aside, d_solver.noise_known);
        if (d_solver.noise_known || !d_pooled)
            return;
        // With no equation to spare, what lies outside the links' delays is the only sign of noise.
        for (double& noise : d_solver.state.noise)
            noise *= d_pooled->white;
        d_pooled->white = 1;
        d_solver.noise_known = d_solver.noise_given = d_is_noise_unverified = true;
    }

    /// One noisy receiver can make the links look rough at the mean noise level, so a failed
    /// projection is repeated without that level. Returns whether the receivers differ.
    bool update_receiver_noise()
    {
        const std::optional<pooling> retried =
            d_pooled ? std::nullopt : pool_entries(d_solver, d_grid, d_sketch, d_aside, false);
        const std::optional<pooling>& pooled = d_pooled ? d_pooled : retried;
        auto noise =
            pooled ? estimate_receiver_noise(d_solver, pooled->band, d_aside) : std::nullopt;
        if (!noise)
            return false;
        d_solver.state.noise = std::move(*noise);
        d_sketch = sketch_entries(d_solver);
        pool();
        return true;
    }

    /// In groups, the link powers do not show which antennas are well determined, but a few rows
    /// do.
    void centre_groups(network& net) const
    {
        row_job job = d_solver.job(net, rule::sbl);
        job.rows = spread_over(listed_rows(0), 16);
        job.max_iterations = 10;
        std::vector<double> precision(net.nodes());
        for (int pass = 0; pass < 2; ++pass) {
            const row_solution some = solve_rows(job);
            for (int j = 0; j < net.nodes(); ++j) {
                std::vector<double> variances(job.rows.size());
                for (int k = 0; k < some.centred.rows(); ++k)
                    variances[k] = some.centred(k, j);
                precision[j] = 1 / quantile(variances, 0.5);
            }
            net.centre_by(precision);
        }
    }

    /// Solves, smooths, and solves again from the smooth values while they still move.
    /// Returns whether g has a delay structure.
    bool settle(round_solution& solved)
    {
        std::optional<smoothed_band> smooth;
        noise_split noise;
        std::vector<std::vector<cf64>> history(d_solver.options.keep_history ? d_rows : 0);
        for (int pass = 0; pass < 6; ++pass) {
            solved.fit = correct_rows(solved.net, smooth ? &smooth->g : nullptr);

            std::vector<std::uint8_t> doubtful = doubtful_rows(solved);
            noise = split_noise(solved, doubtful);
            noise.is_checked = solved.net.can_place_faults();
            noise.local_smooth = measure_local_excess(solved, doubtful);
            smooth = smooth_coefficients(solved.fit, d_grid, pooled_samples(), doubtful, noise,
                                         d_pooled ? d_pooled->poles : std::vector<pole>());
            if (!smooth)
                return false;
            for (const int k : smooth->outliers)
                doubtful[k] = 1;
            for (std::size_t k = 0; k < history.size(); ++k)
                for (int j = 0; j < solved.net.nodes(); ++j)
                    history[k].push_back(smooth->g(static_cast<int>(k), j));

            // A first solution can be wrong in a row that is sound, so doubts need a second look.
            const bool doubts = doubtful != d_aside;
            if (doubts && pass > 0) {
                d_aside = doubtful;
                if (3 * aside_count() > d_rows)
                    return false;
                pool();
            }
            if (!doubts && !is_moving(*smooth, solved.net))
                break;
        }
        solved.kept.own = std::move(smooth->own).value_or(row_estimates());
        const double dimensions = std::max(solved.kept.own.dimensions, 4.0);
        const double systematic =
            noise.smooth +
            std::reduce(noise.local_smooth.begin(), noise.local_smooth.end(), 0.0) / d_rows;
        solved.kept.lasting_share = systematic / (systematic + noise.white * dimensions / d_rows);
        if (systematic > noise.smooth) // the rows' own variances lack the local part
            solved.kept.own = {};
        solved.kept.biased_share = smooth->truncated_share;
        solved.fit.g = std::move(smooth->g);
        solved.fit.variance = std::move(smooth->variance);
        solved.fit.centred = std::move(smooth->centred);
        solved.fit.bound = std::move(smooth->bound);
        solved.fit.history = std::move(history);
        solved.fit.converged.assign(d_rows, 1);
        return true;
    }

    const pooled_band* pooled_samples() const { return d_pooled ? &d_pooled->band : nullptr; }

    /// Each row's own estimate, as a correction to `start`, or else to a rough solution.
    row_solution correct_rows(const network& net, const complex_columns<double>* start) const
    {
        const std::vector<double> variance = pooled_variance(net);
        // Where every antenna is heard this well, no amplitude can run away.
        const bool is_strong = quantile(variance, 1) <= 1 / 3000.0;
        row_job job = d_solver.job(net, is_strong ? rule::aml : rule::sbl);
        job.pooled = pooled_samples();
        job.prior_strength =
            d_pooled ? d_pooled->band.basis.cols() / static_cast<double>(d_rows) : 1;
        job.weighted_links = job.want_centred = job.rough = true;
        job.keep_history = false;
        job.set_aside = d_aside;
        job.max_iterations = start ? 0 : 25;
        job.tolerance = 0.05;
        auto interpolated = is_strong && net.single_links && !start
                                ? interpolate_pooled(job, d_grid, variance)
                                : std::nullopt;
        job.by_runs = interpolated.has_value();
        job.start = interpolated ? &*interpolated : start;
        row_solution fit = solve_rows(job);
        if (interpolated)
            fit.g = std::move(*interpolated);
        return fit;
    }

    /// Roughly, the variance of each node's log g from the pooled samples.
    std::vector<double> pooled_variance(const network& net) const
    {
        std::vector<double> variance;
        for (const int rx : net.antenna) {
            double snr = 0;
            for (int slot = 0; d_pooled && slot < d_round.y.slots; ++slot)
                snr += d_round.present(rx, slot) ? d_pooled->signal.snr(rx, slot) : 0;
            variance.push_back(snr > 0 ? 1 / snr : HUGE_VAL);
        }
        return variance;
    }

    /// A linear correction over a distance d leaves an error of about d^2.
    bool is_moving(const smoothed_band& smooth, const network& net) const
    {
        double variance = 0;
        for (int j = 0; j < net.nodes(); ++j)
            variance += net.centre[j] * smooth.centred(d_rows / 2, j);
        return smooth.moved * smooth.moved > 0.02 * variance;
    }

    /// The rows that are set aside, did not converge, or are far from reciprocal.
    std::vector<std::uint8_t> doubtful_rows(round_solution& solved) const
    {
        d_solver.judge(solved, d_aside);
        const double limit = misfit_limit(solved);
        std::vector<std::uint8_t> doubtful = d_aside;
        for (int k = 0; k < d_rows; ++k)
            doubtful[k] |= !solved.fit.converged[k] || solved.row_misfit[k] > limit;
        d_solver.judge(solved, doubtful);
        return doubtful;
    }

    double misfit_limit(const round_solution& solved) const
    {
        const double looks = expected_residual(solved.net);
        return std::max(typical_level(solved.row_misfit, looks), 1.0) *
               std::max(2.0, 1.2 * chance_level(looks, 1e-4 / d_rows));
    }

    std::vector<float> measure_local_excess(const round_solution& solved,
                                            const std::vector<std::uint8_t>& excluded) const
    {
        std::vector<double> misfit = solved.row_misfit;
        for (int k = 0; k < d_rows; ++k)
            misfit[k] = excluded[k] ? NAN : misfit[k];
        return compute_local_excess(misfit, expected_residual(solved.net),
                                    d_solver.widening(solved.misfit, solved.looks));
    }

    /// Pooling shrinks white noise, so the pooled residual shows what is smooth in the raw one.
    noise_split split_noise(const round_solution& solved,
                            const std::vector<std::uint8_t>& doubtful) const
    {
        const double total = d_solver.widening(solved.misfit, solved.looks);
        const double least_white =
            std::min(d_solver.noise_given ? 1 : total, d_pooled ? d_pooled->white : total);
        // What was taken for noise may be ripple of f, which smoothing removes but does not reduce.
        if (d_is_noise_unverified)
            return {total, total};
        if (!d_pooled || std::isnan(solved.misfit))
            return {least_white, total - least_white};
        const auto sum_of_sound = [&](const auto& values) -> double {
            return sum_along(0, d_rows, [&](int k) {
                const auto value = static_cast<float>(values[k]);
                return doubtful[k] ? 0 : value;
            });
        };
        const double residual = sum_of_sound(solved.fit.pooled_residual),
                     leverage = sum_of_sound(d_pooled->band.leverage),
                     rows = static_cast<double>(std::count(doubtful.begin(), doubtful.end(), 0));
        const double looks = solved.looks / rows * leverage;
        const excess_residual excess = measure_excess(d_round, d_solver.state, solved.net,
                                                      solved.fit, rows, least_white, false);
        const double plain = std::max(solved.misfit - least_white * excess.mean_trust, 1e-9);
        const double smooth = (residual / looks - solved.misfit) * leverage / (rows - leverage);
        const bool is_smooth = residual / looks > solved.misfit * chance_level(looks, 1e-2);
        const double share = is_smooth ? std::min(smooth / plain, 1.0) : 0;
        const double added = std::max(excess.on_strong_links - plain, 0.0);
        return {std::max(total - share * plain + (1 - share) * added, least_white),
                share * (plain + added)};
    }

    /// A row that is set aside keeps its own solution if it is reciprocal, and so real structure
    /// too narrow for the band, or if that is more accurate than the fit. With few spare equations
    /// that cannot be known, and the row is not to be used. Any other row holds interference, as
    /// does a row of high power: one interferer has rank one, and leaves no residual.
    void judge_rows_alone(round_solution& solved) const
    {
        if (aside_count() == 0)
            return;
        row_job job = d_solver.job(solved.net, rule::sbl);
        job.rows = listed_rows(1);
        const row_solution alone = solve_rows(job);
        const double dof = expected_residual(solved.net), limit = misfit_limit(solved) * dof;
        const auto noise = static_cast<float>(d_solver.widening(solved.misfit, solved.looks));
        std::vector<double> misfit = solved.row_misfit;
        for (int k = 0, index = 0; k < d_rows; index += d_aside[k++])
            if (d_aside[k])
                misfit[k] = d_loud[k] ? NAN : alone.residual[index] / dof;
        const std::vector<float> excess =
            compute_local_excess(misfit, solved.looks > 0 ? dof : 0, noise);
        row_solution& fit = solved.fit;
        for (int k = 0, place = -1; k < d_rows; ++k) {
            if (!d_aside[k])
                continue;
            ++place;
            const bool is_reciprocal = solved.looks == 0 || alone.residual[place] <= limit;
            const float row_noise =
                std::max(noise + excess[k],
                         is_reciprocal
                             ? 0
                             : static_cast<float>(alone.residual[place] / std::max(dof - 1, 0.25)));
            if (d_loud[k] ||
                (!is_reciprocal && !is_better_alone(solved, k, alone, place, row_noise))) {
                solved.interfered.push_back(k);
                fit.converged[k] = get_mean_variance(fit.centred, fit.centre, k) < most_variance;
                continue;
            }
            solved.kept.own = {};
            fit.converged[k] = alone.converged[place] && solved.net.can_place_faults();
            for (int j = 0; j < fit.g.cols(); ++j) {
                fit.g[j].set(k, alone.g(place, j));
                fit.variance(k, j) = alone.variance(place, j) * row_noise;
                fit.bound(k, j) = alone.bound(place, j);
            }
        }
    }

    round_solver& d_solver;
    sounding& d_round;
    int d_rows;
    delay_grid d_grid;
    sketch d_sketch;
    std::vector<std::uint8_t> d_loud, d_aside; // per row
    std::optional<pooling> d_pooled;
    bool d_is_noise_unverified = false; // estimated from the band, with no residual to confirm it
};

} // namespace

round_solution solve_band(round_solver& solver)
{
    // Fewer than 20 rows leave little to pool. Past 75 dB, single precision would cost more than
    // pooling gains.
    const sounding& round = solver.round;
    const double noise = quantile(solver.state.noise, 0.5) * solver.level;
    if (round.rows.size() >= 20 && round.mean_power > 0 &&
        (!solver.noise_known || round.mean_power < 3e7 * noise)) {
        const health before = solver.state;
        if (auto solved = band_solver(solver).run())
            return std::move(*solved);
        solver.state.fault = before.fault;
        solver.state.trust = before.trust;
    }
    return solve_each_row(solver, rule::sbl);
}

} // namespace gr::tddcal::core
