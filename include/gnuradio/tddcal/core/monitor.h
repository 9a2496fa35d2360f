// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

struct monitor_options {
    double max_phase_error_deg = 5.0; ///< rms, for any usable antenna
    double max_misfit_db = 3.0;       ///< residual over noise, beyond what chance explains
    std::string bound = "crb";        ///< "crb": the bound of the estimator in use; or "mcrb"
};

/// How far an estimate can be trusted. Vectors hold one rms over the band per antenna, against the
/// reference, and are infinite for an unusable antenna.
struct report {
    std::vector<double> phase_error_deg;
    std::vector<double> gain_error_db;
    std::vector<double> bound_deg; ///< the phase error that the chosen bound allows
    double error_db = 0;           ///< mean of |error / f|^2 over usable antennas and rows
    double bound_db = 0;           ///< the same for the bound
    std::string bound_name;
    double misfit_db = 0;
    bool model_fits = true;
    bool alarm = false;
    std::vector<std::string> reasons; ///< for the alarm: each a cause and what to do about it
    std::string unverified;           ///< what the links cannot check, as a sentence; or empty
};

/// Throws std::invalid_argument for bad options.
void check_options(const monitor_options& options);

/// Throws std::invalid_argument for bad options or an inconsistent estimate.
report assess(const estimate& calibration, const monitor_options& options = {});

} // namespace gr::tddcal::core
