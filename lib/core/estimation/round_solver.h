// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "evidence.h"
#include "link_faults.h"
#include "link_weights.h"

#include <gnuradio/tddcal/core/calibrate.h>

#include <cmath>

namespace gr::tddcal::core
{

/// The relative variance, some 22 degrees rms, past which a band's coefficient is of no use.
inline constexpr double most_variance = 0.3;

/// The relative variance up to which the linearised error bar of a row with a large residual holds.
inline constexpr double max_linear_variance = 0.03;

/// A solved round, still in terms of the network's nodes and the sounding's rows.
struct round_solution {
    network net;      ///< empty if nothing could be calibrated
    row_solution fit; ///< with variances at the real noise
    std::vector<double> row_misfit;
    double misfit = NAN;
    double looks = 0;            ///< spare equations behind the misfit
    evidence kept;               ///< for a tracker; without its lists
    std::vector<int> interfered; ///< places in sounding::rows
};

/// What the estimators share while they solve one round: the noise and the health of the array.
class round_solver
{
public:
    round_solver(sounding& round, const observation_info& info, const solver_options& options);

    /// Screens the array and returns its network, which is empty if it cannot identify f.
    network screened(const signal_map& signal, topology shape = topology::all);

    /// Takes `level` from a first solution, where no probe has. Returns whether the array then
    /// screens differently, and must be solved again.
    bool settle_level(const round_solution& solved);

    /// Marks every working antenna as too uncertain.
    void give_up();

    /// The power of each entry over the rows, against the level of noise that the residuals show.
    signal_map raw_signal() const;

    /// A job for every row of the sounding.
    row_job job(const network& net, rule method) const;

    /// Compares the residuals with the noise, and sets the solution's misfits.
    void judge(round_solution& solved, const std::vector<std::uint8_t>& set_aside = {}) const;

    /// The factor on variances for a misfit that rests on `looks` equations. With the noise
    /// given, it is 1 unless chance cannot explain the misfit.
    double widening(double misfit, double looks) const;

    /// Scales each row's variances to its own misfit, or the round's.
    void widen(round_solution& solved) const;

    /// Marks antennas whose error variance is above `limit`, those that show no signal and are far
    /// worse than the others, and those whose gain is 35 dB out of line.
    /// Returns whether there were any.
    bool reject_antennas(const round_solution& solved, double limit);

    sounding& round;
    const observation_info& info;
    const solver_options& options;
    health state;
    bool noise_given;
    bool noise_known = true; ///< given, or estimated
    double level = 1;        ///< the typical residual over state.noise, at least 1

private:
    bool screen_antennas(const signal_map& signal); // whether any are left

    std::optional<health> d_unscreened; // until the level is settled
};

/// The paper's estimators, and "sbl" for unrelated rows.
round_solution solve_each_row(round_solver& solver, rule method);
round_solution solve_closed_form(round_solver& solver, rule method, topology shape);

} // namespace gr::tddcal::core
