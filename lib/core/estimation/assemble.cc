// SPDX-License-Identifier: GPL-3.0-or-later
#include "assemble.h"

#include "channel_fit.h"
#include "coefficients.h"
#include "describe.h"
#include "statistics.h"

#include <tbb/parallel_invoke.h>

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Rows that finish early keep their last value.
void fill_history(estimate& result, const round_solver& solver, const round_solution& solved)
{
    const normaliser normalise(solver.options, solved.net);
    const std::size_t nodes = solved.net.nodes();
    std::size_t longest = 0;
    for (const auto& steps : solved.fit.history)
        longest = std::max(longest, steps.size() / nodes);
    result.history.assign(longest, result.f);
    for (std::size_t k = 0; k < solved.fit.history.size(); ++k)
        for (std::size_t step = 0; step < solved.fit.history[k].size() / nodes; ++step)
            normalise([&](int j) { return solved.fit.history[k][step * nodes + j]; },
                      result.history[step].row(solver.round.rows[k]));
}

void fill_row_fits(estimate& result, const round_solver& solver, const round_solution& solved)
{
    // The kernel's g[reference] = 1 and unit noise, back in the units of Y.
    const double pilot = solved.net.pilot_energy[solved.net.reference],
                 noise = solver.state.noise[solver.state.reference];
    for (std::size_t k = 0; k < solver.round.rows.size(); ++k) {
        const int row = solver.round.rows[k];
        result.iterations[row] = solved.fit.iterations[k];
        result.row_misfit[row] = solved.row_misfit[k];
        result.alpha[row] = solved.fit.alpha[k] * (1 / pilot);
        result.beta[row] = solved.fit.beta[k] * (pilot / noise);
    }
}

/// The SNR and misfit of each entry, on the slots of the grouping.
void fill_links(estimate& result, const round_solver& solver, const round_solution& solved,
                double noise_scale)
{
    const sounding& round = solver.round;
    const grouping& layout = solver.info.layout;
    const network& net = solved.net;
    matrix<double> residual(round.sender_count(), round.sender_count(), NAN);
    const double spare = net.nodes() ? net.spare_equations() : 0;
    for (int a = 0; spare > 0 && a < net.group_count(); ++a)
        for (int b = 0; b < a; ++b)
            if (const int i = net.groups[a].source, j = net.groups[b].source; net.measured(a, b))
                residual(i, j) = residual(j, i) =
                    solved.fit.pair_residual[pair_index(a, b)] / noise_scale *
                    (solved.fit.pooled_step.empty() ? 1 + (net.nodes() - 1) / spare : 1);

    std::vector<std::vector<int>> senders_of(layout.groups().size());
    for (int from = 0; from < round.sender_count(); ++from)
        senders_of[round.senders[from].group].push_back(from);
    for (int slot = 0; slot < layout.slots(); ++slot) {
        const int group = layout.group_in_slot(slot), place = slot - layout.first_slot(group);
        std::vector<double> shares(senders_of[group].size(), 1); // of each sender's pilot energy
        for (std::size_t index = 0; round.single_links && index < shares.size(); ++index) {
            const sounding::sender& own = round.senders[senders_of[group][index]];
            shares[index] =
                std::norm(layout.pilot(own.antennas[0], slot)) / std::norm(own.pilots(0, 0));
        }
        for (int rx = 0; rx < round.antennas(); ++rx) {
            double snr = 0, misfit = 0, judged = 0;
            for (std::size_t index = 0; index < shares.size(); ++index) {
                const int from = senders_of[group][index];
                const int column = round.senders[from].slots[round.single_links ? 0 : place];
                snr += round.present(rx, column)
                           ? shares[index] * (round.power(rx, column) / result.noise_var[rx] - 1)
                           : NAN;
                if (const double own_misfit = residual(round.sender_of[rx], from);
                    !std::isnan(own_misfit)) {
                    misfit += own_misfit;
                    ++judged;
                }
            }
            result.link_snr(rx, slot) =
                layout.hears(rx, slot) && solver.noise_known ? std::max(snr, 0.0) : NAN;
            result.link_misfit(rx, slot) = misfit / judged;
        }
    }
}

/// Fits the channel in the first row that has a result, from the middle on.
void fill_channel(estimate& result, const round_solver& solver, const round_solution& solved)
{
    const normaliser normalise(solver.options, solved.net);
    const int rows = solved.fit.g.rows();
    std::vector<cf64> f(solver.round.antennas());
    for (int tried = 0; tried < rows; ++tried)
        if (const int k = (rows / 2 + tried) % rows;
            solved.fit.converged[k] && normalise(solved.fit.g, k, f.data())) {
            result.channel_row = solver.round.rows[k];
            result.channel = fit_channel(solver.round.y, result.channel_row, solved.net, f.data());
            return;
        }
}

void set_constraint(error_budget& budget, const solver_options& options)
{
    budget.constraint = options.constraint;
    if (options.constraint != "linear")
        return;
    const std::vector<cf64>& weights = options.constraint_vector;
    budget.constraint_vector = {1, static_cast<int>(weights.size())};
    std::copy(weights.begin(), weights.end(), budget.constraint_vector.data());
}

std::shared_ptr<evidence> complete_evidence(const round_solver& solver, round_solution& solved)
{
    auto kept = std::make_shared<evidence>(std::move(solved.kept));
    set_constraint(*kept, solver.options);
    if (solver.options.constraint != "fcc")
        kept->own = {};
    if (!kept->own.step.empty()) {
        kept->own.rows = solver.round.rows;
        kept->own.antennas = solved.net.antenna;
    }
    if (const double lasting = 2 * solver.info.lasting_var; lasting > 0) {
        std::vector<double> middle(solved.net.nodes());
        for (int j = 0; j < solved.net.nodes(); ++j)
            middle[j] = solved.fit.variance(solved.fit.variance.rows() / 2, j);
        const double other = quantile(middle, 0.5);
        kept->lasting_share += (1 - kept->lasting_share) * lasting / (lasting + other);
    }
    for (const double variance : solver.info.unseen_var)
        kept->unseen.push_back(variance + solver.info.unseen_var[solver.state.reference]);
    return kept;
}

estimate blank_estimate(const round_solver& solver, int rows)
{
    const observation_info& info = solver.info;
    const int antennas = info.layout.antennas();
    estimate result;
    result.iterations.resize(rows);
    result.alpha = result.beta = std::vector<double>(rows);
    result.row_misfit.assign(rows, NAN);
    result.link_snr = result.link_misfit = matrix<double>(antennas, info.layout.slots());
    result.channel = matrix<cf64>(antennas, antennas);
    for (const auto& fault : solver.state.fault)
        result.usable.push_back(!fault);
    result.part = solver.state.part;
    result.frequencies = info.frequencies;
    for (const double seconds : info.delay)
        result.delay.push_back(seconds - info.delay[solver.state.reference]);
    result.reference = solver.state.reference;
    result.method = solver.options.method;
    result.setup = info.setup;
    result.stamp = info.stamp;
    result.layout = info.layout;
    return result;
}

} // namespace

estimate assemble(const round_solver& solver, round_solution solved, int row_count)
{
    estimate result = blank_estimate(solver, row_count);
    result.findings = describe(solver, solved);

    // A noise that was taken from the residual fits it by construction.
    const double rounding = solver.round.least_noise / solver.state.noise[result.reference];
    const double scale =
        solver.noise_given || !(solved.misfit >= 0) ? 1 : std::max(solved.misfit, rounding);
    for (const double noise : solver.state.noise)
        result.noise_var.push_back(solver.noise_known ? noise * scale : NAN);
    for (double& misfit : solved.row_misfit)
        misfit /= scale;
    result.misfit = solved.misfit / scale;
    result.misfit_limit = chance_level(solved.looks, 1e-4);
    if (solved.net.nodes() == 0) {
        result.invalid_reason = "too few antennas hear each other well enough to calibrate any";
        for (std::size_t index = 0; index < std::min<std::size_t>(result.findings.size(), 2);
             ++index)
            result.invalid_reason += (index == 0 ? ". " : " ") + result.findings[index].text;
        fill_coefficients(result, solver, solved, row_count);
        fill_links(result, solver, solved, scale);
        return result;
    }
    tbb::parallel_invoke(
        [&] {
            fill_links(result, solver, solved, scale);
            fill_channel(result, solver, solved);
            fill_row_fits(result, solver, solved);
        },
        [&] { fill_coefficients(result, solver, solved, row_count); });
    fill_history(result, solver, solved);
    result.evidence = complete_evidence(solver, solved);
    return result;
}

void substitute(estimate& result, const round_solver& solver, const round_solution& closed_form)
{
    if (closed_form.net.nodes() == 0)
        return;
    const normaliser normalise(solver.options, closed_form.net);
    std::vector<cf64> f(result.antennas());
    // Least squares shrinks f the same way in every round, so its error does not average out.
    const auto kept = std::make_shared<evidence>();
    const double own_bias = solver.options.method == "argos" ? 0.05 : 0.5;
    if (result.evidence)
        static_cast<error_budget&>(*kept) = *result.evidence;
    kept->lasting_share = std::max(own_bias, kept->lasting_share);
    set_constraint(*kept, solver.options);
    result.evidence = kept;
    for (int k = 0; k < closed_form.fit.g.rows(); ++k) {
        const int row = solver.round.rows[k];
        const bool solved =
            normalise(closed_form.fit.g, k, f.data()) && closed_form.fit.converged[k];
        for (const int antenna : closed_form.net.antenna) {
            double& error = result.std(row, antenna);
            error = std::sqrt(error * error + std::norm(f[antenna] - result.f(row, antenna)));
            result.f(row, antenna) = f[antenna];
        }
        result.converged[row] = solved;
        result.iterations[row] = 0;
    }
    fill_history(result, solver, closed_form);
}

} // namespace gr::tddcal::core
