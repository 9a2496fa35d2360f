// SPDX-License-Identifier: GPL-3.0-or-later
#include "round_solver.h"

#include "parallel.h"
#include "statistics.h"

#include <numeric>
#include <utility>

namespace gr::tddcal::core
{
namespace
{

/// The median over at most 64 rows of one value per row.
template <typename Value>
double median_over_rows(int rows, Value value)
{
    const int step = (rows + 63) / 64;
    std::vector<double> values((rows - 1) / step + 1);
    for (std::size_t index = 0; index < values.size(); ++index)
        values[index] = value(static_cast<int>(index) * step);
    return quantile(std::move(values), 0.5);
}

/// The part of each row's correction that only moves the common factor of the job's gauge.
void find_common_step(const row_job& job, const row_solution& fit, int first, int end,
                      complex_column<float> common)
{
    if (job.fixed.weights.empty()) {
        const float* turn = fit.correction[job.net->reference].im;
        return along(first, end, [&](int k) { common.set(k, {0, turn[k]}); });
    }
    std::vector<cf64> moved(end - first), held(end - first);
    for (int j = 0; j < fit.g.cols(); ++j)
        for (int k = first; job.fixed.weights[j] != 0.0 && k < end; ++k) {
            const cf64 part = job.fixed.weights[j] * fit.g(k, j);
            held[k - first] += part;
            moved[k - first] += part * cf64(fit.correction(k, j));
        }
    along(0, end - first, [&](int k) {
        common.set(first + k, cf32(moved[k] * std::conj(held[k]) * (1 / std::norm(held[k]))));
    });
}

/// A prior moves an estimate off the likelihood's maximum, and that distance is error too. The
/// slight prior of "sbl" takes away more noise than it adds. Returns the distance's share of the
/// variance, which the next round repeats.
double count_distance_to_likelihood(const row_job& job, row_solution& fit)
{
    const int rows = fit.g.rows(), nodes = fit.g.cols();
    complex_columns<float> commons(rows, 1);
    std::vector<float> distance(rows), total(rows);
    in_strips(rows, nodes, [&](int first, int end) {
        const float added = job.method == rule::sbl ? 0 : 1;
        const auto common = commons[0];
        find_common_step(job, fit, first, end, common);
        for (int j = 0; j < nodes; ++j) {
            const auto step = fit.correction[j];
            float* variance = fit.variance[j];
            along(first, end, [&](int k) {
                const float square = std::norm(step[k] - common[k]);
                distance[k] += square;
                total[k] += variance[k] += added * square;
            });
        }
        along(first, end, [&](int k) { distance[k] /= total[k]; });
    });
    return std::min(quantile({distance.begin(), distance.end()}, 0.5), 1.0);
}

complex_columns<double> initial_g(const round_solver& solver, const network& net)
{
    const matrix<cf64>& f = solver.options.initial;
    if (f.empty())
        return {};
    complex_columns<double> g(static_cast<int>(solver.round.rows.size()), net.nodes());
    const int anchor = net.nodes() - 1;
    for (int k = 0; k < g.rows(); ++k)
        for (int j = 0, row = solver.round.rows[k]; j < net.nodes(); ++j)
            g[j].set(k, f(row, net.antenna[j]) * net.unit[j] /
                            (f(row, net.antenna[anchor]) * net.unit[anchor]));
    return g;
}

/// Whether a method's own residuals can stand in for a probe. Closed forms have none, and "sbl"
/// weighs its links by the level.
bool shows_its_noise(const std::string& method)
{
    return method != "sbl" && method != "rogalin" && method != "avalanche" && method != "argos";
}

double level_beyond_chance(probed_noise found)
{
    return found.level > 1.1 * chance_level(found.looks, 1e-2) ? found.level : 1;
}

} // namespace

round_solver::round_solver(sounding& round_, const observation_info& info_,
                           const solver_options& options_)
    : round(round_), info(info_), options(options_), state(round),
      noise_given(!info.noise_var.empty())
{
    state.reference = options.reference;
    for (int rx = 0; rx < round.antennas(); ++rx)
        state.noise.push_back(std::max(
            noise_given ? info.noise_var[info.noise_var.size() > 1 ? rx : 0] : round.mean_power,
            round.least_noise));

    for (std::size_t antenna = 0; antenna < info.unseen_var.size(); ++antenna)
        if (info.unseen_var[antenna] > most_variance)
            state.fault[antenna] = cause::too_uncertain;

    // Until the noise is known, only what is absent or exactly zero can be ruled out.
    const signal_map nothing{matrix<double>(round.antennas(), round.y.slots), 1};
    const bool any_left = screen_antennas(nothing);
    if (noise_given && shows_its_noise(options.method)) {
        d_unscreened = state;
        return;
    }
    const auto probed =
        any_left ? probe_links(round, state, options.method == "sbl") : std::nullopt;
    if (noise_given) {
        level = probed ? level_beyond_chance(*probed) : 1;
    } else {
        noise_known = probed.has_value();
        state.noise.assign(round.antennas(), std::max(probed ? probed->level * round.mean_power : 0,
                                                      round.least_noise));
    }
}

bool round_solver::settle_level(const round_solution& solved)
{
    std::optional<health> unscreened = std::exchange(d_unscreened, std::nullopt);
    if (!unscreened || solved.net.spare_equations() <= 0)
        return false;
    level = level_beyond_chance(noise_of(solved.net, solved.fit));
    if (level == 1)
        return false;
    const health first = std::exchange(state, std::move(*unscreened));
    screen_antennas(raw_signal());
    return state.fault != first.fault;
}

bool round_solver::screen_antennas(const signal_map& signal)
{
    do {
        state.reference = options.reference;
        screen(round, signal, state);
    } while (mark_inseparable(round, state));
    return state.working() > 0;
}

network round_solver::screened(const signal_map& signal, topology shape)
{
    if (!screen_antennas(signal))
        return {};
    network net = build_network(round, state, signal, shape);
    if (net.spare_equations() >= 0)
        return net;
    give_up();
    return {};
}

void round_solver::give_up()
{
    for (auto& fault : state.fault)
        fault = fault.value_or(cause::too_uncertain);
}

signal_map round_solver::raw_signal() const { return measure_signal(round, state, level); }

row_job round_solver::job(const network& net, rule method) const
{
    row_job job;
    job.y = round.y;
    job.net = &net;
    job.rows = round.rows;
    job.method = method;
    job.weighted_links = method == rule::sbl;
    job.want_centred = method == rule::sbl;
    job.fit_noise = !noise_given && method > rule::sbl;
    job.plain_sweeps = options.plain_sweeps;
    job.keep_history = options.keep_history;
    job.max_iterations = options.max_iterations ? options.max_iterations
                         : options.plain_sweeps ? 50000
                                                : 300;
    // Small arrays converge less evenly, and cost little to take further.
    const double share = method > rule::vb ? 0.1 : std::clamp(net.nodes() / 16.0, 0.1, 1.0);
    job.tolerance = options.tolerance > 0 ? options.tolerance
                    : round.y.is_double   ? 1e-5
                                          : 3e-4 * share;
    job.penalty = options.penalty;
    for (int j = 0; options.constraint != "npc" && j < net.nodes(); ++j) {
        const cf64 weight = options.constraint == "fcc"
                                ? cf64(j == net.reference)
                                : std::conj(options.constraint_vector[net.antenna[j]]);
        job.fixed.weights.push_back(weight * net.unit[net.reference] / net.unit[j]);
    }
    return job;
}

void round_solver::judge(round_solution& solved, const std::vector<std::uint8_t>& set_aside) const
{
    const double expected = expected_residual(solved.net);
    solved.row_misfit.assign(solved.fit.residual.size(), NAN);
    if (solved.net.spare_equations() <= 0)
        return;
    double sum = 0, rows = 0;
    for (std::size_t k = 0; k < solved.row_misfit.size(); ++k) {
        solved.row_misfit[k] = solved.fit.residual[k] * (1 / expected);
        if (std::isfinite(solved.row_misfit[k]) && (set_aside.empty() || !set_aside[k])) {
            sum += solved.row_misfit[k];
            ++rows;
        }
    }
    solved.misfit = sum / rows;
    solved.looks = expected * rows;
}

double round_solver::widening(double misfit, double looks) const
{
    if (!noise_known)
        return HUGE_VAL;
    if (std::isnan(misfit))
        return 1;
    if (noise_given)
        return misfit > chance_level(looks, 1e-3) ? misfit : 1;
    const double rounding = round.least_noise / state.noise[state.reference];
    return std::max(misfit * (1 + 1 / std::max(looks - 1, 0.25)), rounding); // Student's t
}

void round_solver::widen(round_solution& solved) const
{
    row_solution& fit = solved.fit;
    const double per_row = solved.looks / fit.g.rows();
    const double limit = chance_level(per_row, 1e-3 / fit.g.rows());
    const double typical =
        std::max(typical_level(solved.row_misfit, per_row), noise_given ? 1.0 : 0.0);
    double sum = 0, rows = 0;
    for (const double misfit : solved.row_misfit)
        if (misfit <= typical * limit) {
            sum += misfit;
            ++rows;
        }
    const double plain = widening(sum / rows, rows * per_row);
    // Rows that stand out are widened on their own, so they must not count twice.
    const double white = std::max(plain, solved.misfit);
    const double common = plain + (noise_known ? plain / white *
                                                     measure_excess(round, state, solved.net, fit,
                                                                    fit.g.rows(), white, true)
                                                         .on_strong_links
                                               : 0);
    // One round cannot tell whether a misfit will repeat, so it is taken to.
    solved.kept.lasting_share = 1 - (noise_given ? 1 : plain) / common;
    std::vector<float> factor(fit.g.rows());
    for (int k = 0; k < fit.g.rows(); ++k) {
        factor[k] = static_cast<float>(solved.row_misfit[k] > typical * limit
                                           ? std::max(solved.row_misfit[k], common)
                                           : common);
        // Far above the usual noise, a row's error bars hold only while they are small.
        for (int j = 0; factor[k] > 10 * common && j < fit.centred.cols(); ++j)
            if (factor[k] * fit.centred(k, j) > max_linear_variance)
                fit.converged[k] = 0;
    }
    in_strips(fit.g.rows(), fit.g.cols(), [&](int first, int end) {
        for (columns<float>* variances : {&fit.variance, &fit.centred, &fit.bound})
            for (int j = 0; !(variances == &fit.bound && noise_given) && j < variances->cols(); ++j)
                along(first, end,
                      [&, variance = (*variances)[j]](int k) { variance[k] *= factor[k]; });
    });
}

bool round_solver::reject_antennas(const round_solution& solved, double limit)
{
    const network& net = solved.net;
    const row_solution& fit = solved.fit;
    const int nodes = net.nodes(), rows = fit.g.rows(), before = state.working();
    std::vector<double> power(nodes), variance(nodes);
    each_column(rows, nodes, [&](int j) {
        power[j] = median_over_rows(
            rows, [&](int k) { return std::norm(fit.g(k, j)) / std::norm(fit.g(k, nodes - 1)); });
        variance[j] = median_over_rows(rows, [&](int k) {
            return std::isnan(fit.centred(k, j)) ? HUGE_VALF : fit.centred(k, j);
        });
    });
    const double usual = quantile(power, 0.5), typical = quantile(variance, 0.5),
                 worst = quantile(variance, 1);
    for (int j = 0; nodes > 2 && j < nodes; ++j) {
        // In a shared slot, a dead transmitter shows only as a coefficient lost in its own error.
        const bool lost =
            !net.single_links && variance[j] > 0.1 && power[j] < usual / 100 && typical < 0.03;
        if (power[j] < usual / 3000 || lost)
            state.fault[net.antenna[j]] = cause::dead_transmitter;
        else if (power[j] > usual * 3000)
            state.fault[net.antenna[j]] = cause::deaf_receiver;
    }
    // The worst antennas go first, because they raise the error of the mean for all the others.
    const bool none_yet = state.working() == before;
    for (int j = 0; none_yet && noise_known && j < nodes; ++j)
        if (variance[j] >
                (state.faint[net.antenna[j]] ? std::clamp(4 * typical, limit / 8, limit) : limit) &&
            variance[j] >= worst / 4)
            state.fault[net.antenna[j]] = cause::too_uncertain;
    return state.working() < before;
}

round_solution solve_each_row(round_solver& solver, rule method)
{
    for (int pass = 0;; ++pass) {
        round_solution solved;
        const signal_map signal = solver.raw_signal();
        // Fitted to noise alone, the model leaves about two thirds of it as residual.
        if (method == rule::sbl && !solver.noise_given &&
            solver.round.mean_power < 1.8 * quantile(solver.state.noise, 0.5))
            solver.give_up();
        solved.net = solver.screened(signal);
        if (solved.net.nodes() == 0)
            return solved;
        if (method == rule::sbl)
            weigh_by_signal(solver.round, solver.state, signal, solved.net);
        row_job job = solver.job(solved.net, method);
        const complex_columns<double> start = initial_g(solver, solved.net);
        job.start = start.empty() ? nullptr : &start;
        solved.fit = solve_rows(job);
        if (solver.settle_level(solved))
            continue;
        solver.judge(solved);
        solver.widen(solved);
        if (method == rule::sbl)
            solved.kept.biased_share = count_distance_to_likelihood(job, solved.fit);
        else if (method != rule::aml)
            solved.kept.lasting_share +=
                (1 - solved.kept.lasting_share) * count_distance_to_likelihood(job, solved.fit);
        const bool again =
            method == rule::sbl && ((pass < 4 && revise_trust(solver.round, solved.net, solved.fit,
                                                              solved.fit.g.rows(), solver.state)) ||
                                    solver.reject_antennas(solved, 1));
        if (!again)
            return solved;
    }
}

round_solution solve_closed_form(round_solver& solver, rule method, topology shape)
{
    round_solution solved;
    solved.net = solver.screened(solver.raw_signal(), shape);
    if (solved.net.nodes() > 0)
        solved.fit = solve_rows(solver.job(solved.net, method));
    return solved;
}

} // namespace gr::tddcal::core
