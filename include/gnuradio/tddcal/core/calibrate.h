// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

/// "sbl", "vb", "ec-vb", "amap", "aml", "em", "rogalin", "avalanche" and "argos".
const std::vector<std::string>& method_names();

struct solver_options {
    std::string method = "sbl";
    int reference = 0;
    int threads = 0; ///< 0 uses every core. The result does not depend on it.

    /// What fixes the common factor. "fcc": f[reference] = 1. "npc": |f|^2 = antennas, with a real
    /// f[reference]. "linear": g^H f = 1 for g = constraint_vector.
    std::string constraint = "fcc";
    std::vector<cf64> constraint_vector;

    bool plain_sweeps = false; ///< iterate as the paper prints it, not by Newton steps
    bool keep_history = false;
    double tolerance = 0;   ///< relative distance to the fixed point; 0 is at most 3e-4
    int max_iterations = 0; ///< 0 allows 300 Newton steps or 50,000 sweeps
    double penalty = 1;     ///< of "em", in units of noise_var / rms(h)

    /// The f to start from, (rows, antennas). By default the solver finds its own.
    matrix<cf64> initial;
};

/// Estimates f from y[row][receiver][slot], which is read in place. Bad input throws
/// std::invalid_argument; a failure to converge is a status in the result. NaN marks a link, or a
/// whole row, that was not measured.
estimate calibrate(const cf32* y, int rows, const observation_info& info,
                   const solver_options& options = {});
estimate calibrate(const cf64* y, int rows, const observation_info& info,
                   const solver_options& options = {});
estimate calibrate(const observation& round, const solver_options& options = {});

} // namespace gr::tddcal::core
