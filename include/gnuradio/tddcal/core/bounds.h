// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/grouping.h>

#include <string>

namespace gr::tddcal::core
{

/// The truth at which a bound is taken. The functions below throw std::invalid_argument if it is
/// inconsistent, or if its coupling does not identify f.
struct operating_point {
    grouping layout;
    std::vector<cf64> f;
    matrix<cf64> h;                ///< symmetric; entries within a group are ignored
    std::vector<double> noise_var; ///< one, or one per receiver
};

/// The vector g of the constraint g^H f = constant: "fcc" holds the reference, "npc" the norm and
/// the phase.
std::vector<cf64> constraint_vector(const std::string& name, const std::vector<cf64>& f,
                                    int reference = 0);

/// The constrained Cramér-Rao bound on the covariance of f, equation (11).
matrix<cf64> crb(const operating_point& at, const std::vector<cf64>& constraint);

/// The same if h were known.
matrix<cf64> crb_known_channel(const operating_point& at, const std::vector<cf64>& constraint);

/// The mismatched bound on the mean square error of VB, with f[reference] known.
struct mismatched_bound {
    std::vector<cf64> mean; ///< VB's fixed point for the expected statistics of Y
    matrix<cf64> full;      ///< equation (21): squared bias plus the sandwich covariance

    /// Equation (22), without the cross terms of f and h. It lies well under the real error.
    matrix<cf64> block_diagonal;
};

mismatched_bound mcrb(const operating_point& at, int reference = 0);

/// Algorithm 2: AMAP on noise-free samples, scaled to the true f[reference].
std::vector<cf64> asymptotic_estimate(const operating_point& at, int reference = 0);

} // namespace gr::tddcal::core
