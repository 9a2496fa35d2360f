// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/core/instruction_set.h>

#include "assemble.h"
#include "band/band_solver.h"
#include "empty_rows.h"
#include "missing_entries.h"
#include "parallel.h"
#include "refuse.h"

#include <map>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

void check(const solver_options& options, int rows, int antennas)
{
    const auto& methods = method_names();
    if (std::find(methods.begin(), methods.end(), options.method) == methods.end())
        refuse("unknown method '{}'; choose one of {}", options.method, fmt::join(methods, ", "));
    if (options.reference < 0 || options.reference >= antennas)
        refuse("the reference is {}; choose an antenna from 0 to {}", options.reference,
               antennas - 1);
    if (options.constraint != "fcc" && options.constraint != "npc" &&
        options.constraint != "linear")
        refuse("unknown constraint '{}'; choose fcc, npc or a vector", options.constraint);
    double length = 0;
    for (const cf64 value : options.constraint_vector)
        length += std::norm(value);
    if (options.constraint == "linear" &&
        !(static_cast<int>(options.constraint_vector.size()) == antennas && length > 0 &&
          std::isfinite(length)))
        refuse("a constraint vector needs {} finite values, not all zero", antennas);
    if (!(options.tolerance >= 0 && options.tolerance < 1))
        refuse("the tolerance is {}; it must lie between 0 and 1", options.tolerance);
    if (options.max_iterations < 0 || options.threads < 0 ||
        !(options.penalty >= 0 && std::isfinite(options.penalty)))
        refuse("max_iterations, threads and penalty must not be negative");
    const matrix<cf64>& initial = options.initial;
    if (!initial.empty() && (initial.rows() != rows || initial.cols() != antennas ||
                             !std::all_of(initial.data(), initial.data() + initial.size(),
                                          [](cf64 f) { return std::isnormal(std::norm(f)); })))
        refuse("the initial f must be {} x {}, finite and nowhere zero", rows, antennas);
    if (options.plain_sweeps && options.method == "sbl")
        refuse("sbl has no plain sweeps; choose vb, ec-vb, amap, em or aml");
}

rule iterative_rule(const std::string& method)
{
    static const std::map<std::string, rule> rules{{"sbl", rule::sbl},
                                                   {"vb", rule::vb},
                                                   {"ec-vb", rule::ec_vb},
                                                   {"amap", rule::amap},
                                                   {"em", rule::em}};
    const auto found = rules.find(method);
    return found == rules.end() ? rule::aml : found->second; // AML gives the closed forms' errors
}

std::optional<round_solution> closed_form(round_solver& solver)
{
    const solver_options& options = solver.options;
    if (options.method == "rogalin")
        return solve_closed_form(
            solver, options.constraint == "npc" ? rule::rogalin_norm : rule::rogalin_first,
            topology::all);
    if (options.method == "argos" || options.method == "avalanche")
        return solve_closed_form(solver, rule::avalanche,
                                 options.method == "argos" ? topology::star : topology::avalanche);
    return std::nullopt;
}

/// Rows that hold only noise bias the noise estimate and the screening, so those are repeated.
round_solver make_solver(sounding& round, const observation_info& info,
                         const solver_options& options)
{
    round_solver solver(round, info, options);
    if (solver.noise_known && drop_empty_rows(round, solver.state, solver.level))
        return {round, info, options};
    return solver;
}

estimate solve_complete(const samples& y, int rows, const observation_info& info,
                        const solver_options& options, bool is_band)
{
    // A NaN that the quick survey missed shows in the residuals.
    for (bool thorough = false;; thorough = true) {
        sounding round(y, rows, info, thorough);
        round_solver solver = make_solver(round, info, options);
        const std::optional<round_solution> direct = closed_form(solver);
        round_solution solved =
            is_band ? solve_band(solver) : solve_each_row(solver, iterative_rule(options.method));
        const std::vector<double>& residual = solved.fit.residual;
        if (!thorough && round.surveyed < rows &&
            (residual.empty() ||
             !std::isfinite(std::reduce(residual.begin(), residual.end(), 0.0))))
            continue;
        estimate result = assemble(solver, std::move(solved), rows);
        if (direct)
            substitute(result, solver, *direct);
        return result;
    }
}

estimate solve(const samples& y, int rows, const observation_info& info,
               const solver_options& options)
{
    const complete_solver solve_samples = [&](const samples& values, bool as_band) {
        return solve_complete(values, rows, info, options, as_band);
    };
    const bool is_band = options.method == "sbl" && !info.frequencies.empty();
    estimate result = solve_samples(y, is_band);
    const auto count_missing = [](const std::vector<finding>& findings) {
        return std::count_if(findings.begin(), findings.end(),
                             [](const finding& item) { return item.what == cause::missing_link; });
    };
    if (count_missing(result.findings) == count_missing(info.left_out))
        return result;
    return solve_with_missing_entries(y, rows, info, is_band, solve_samples)
        .value_or(std::move(result));
}

/// glibc hands freed memory back to the kernel once it is twice the largest block yet freed, and
/// faulting it in again would take a fifth of each call. Freeing one untouched block prevents that.
void keep_working_memory(std::size_t rows, std::size_t antennas)
{
    void* volatile block =
        ::operator new(std::min<std::size_t>(antennas * (rows * 160 + antennas * 800), 30 << 20));
    ::operator delete(block);
}

estimate solve_on_threads(const samples& y, int rows, const observation_info& info,
                          const solver_options& options)
{
    check(options, rows, info.layout.antennas());
    keep_working_memory(static_cast<std::size_t>(std::max(rows, 0)), y.receivers);
    instruction_set(); // applies TDDCAL_SIMD before the first kernel runs
    return on_threads(options.threads, [&] { return solve(y, rows, info, options); });
}

} // namespace

const std::vector<std::string>& method_names()
{
    static const std::vector<std::string> names{"sbl", "vb",      "ec-vb",     "amap", "aml",
                                                "em",  "rogalin", "avalanche", "argos"};
    return names;
}

estimate calibrate(const cf32* y, int rows, const observation_info& info,
                   const solver_options& options)
{
    return solve_on_threads({y, false, info.layout.antennas(), info.layout.slots()}, rows, info,
                            options);
}

estimate calibrate(const cf64* y, int rows, const observation_info& info,
                   const solver_options& options)
{
    return solve_on_threads({y, true, info.layout.antennas(), info.layout.slots()}, rows, info,
                            options);
}

estimate calibrate(const observation& round, const solver_options& options)
{
    const std::size_t expected = static_cast<std::size_t>(std::max(round.rows, 0)) *
                                 round.layout.antennas() * round.layout.slots();
    if (round.y.size() != expected)
        refuse("the observation holds {} values, but {} rows of its grouping need {}",
               round.y.size(), round.rows, expected);
    return calibrate(round.y.data(), round.rows, round, options);
}

} // namespace gr::tddcal::core
