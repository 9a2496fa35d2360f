// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/observation.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace gr::tddcal::core
{

struct evidence;

/// A calibration: f = t / r with f[reference] = 1. An unusable antenna has f = 0 and infinite
/// errors. Rows that did not converge hold finite values that must not be used.
struct estimate {
    matrix<cf64> f;                      ///< (rows, antennas)
    matrix<double> std;                  ///< predicted rms of |f - true f|
    matrix<double> bound;                ///< the rms that the noise alone allows this estimator
    std::vector<std::uint8_t> converged; ///< per row
    std::vector<std::uint8_t> usable;    ///< per antenna
    std::vector<int> part; ///< per antenna: 0 for the reference's part, -1 for no links at all
    std::vector<double> frequencies; ///< baseband Hz per row; empty for unrelated rows
    std::vector<double> delay;       ///< per antenna: roughly the delay of f in seconds, or empty
    int reference = 0;
    std::string method;
    std::vector<finding> findings;

    /// Why the whole calibration must not be used, such as a retune; empty while it is good.
    std::string invalid_reason;

    int rounds = 1; ///< how many were combined
    radio_setup setup;
    round_stamp stamp;

    // The fit of the latest round. A misfit is residual power over what the noise explains, so
    // about 1 where the model holds. It is NaN where nothing was measured or left over.
    std::vector<double> noise_var;  ///< per receiver, given or estimated
    matrix<double> link_snr;        ///< (receiver, slot), linear, mean over rows
    matrix<double> link_misfit;     ///< (receiver, slot)
    std::vector<double> row_misfit; ///< per row
    double misfit = 1;
    double misfit_limit = 1; ///< what noise alone practically never exceeds

    // The coupling at one row, from which bounds are recomputed and schedules planned.
    std::optional<grouping> layout;
    matrix<cf64> channel; ///< H, (antennas, antennas); zero where unmeasured
    int channel_row = 0;

    // How the solver got there. Files and messages leave these out.
    std::vector<int> iterations;       ///< per row
    std::vector<double> alpha, beta;   ///< per row: the precisions of f and h, where there are any
    std::vector<matrix<cf64>> history; ///< f at the start and after each iteration, on request
    std::shared_ptr<const core::evidence> evidence; ///< lets a tracker gain more from many rounds

    int rows() const { return f.rows(); }
    int antennas() const { return f.cols(); }
    bool valid() const { return invalid_reason.empty(); }
};

} // namespace gr::tddcal::core
