// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "pole_atoms.h"
#include "weighted_basis.h"

namespace gr::tddcal::core
{

enum class delay_family {
    /// Cosines and sines around one common delay. A real basis halves the cost of a projection.
    mirrored,
    /// A constant, a ramp, and any delays: the logarithm of a chain.
    logarithmic,
    /// Any delays, or none.
    sparse,
};

struct delay_model {
    weighted_basis basis;
    std::vector<cf32> phasor;        ///< per row: the common delay, for "mirrored"
    complex_columns<float> residual; ///< of the columns, less the phasor
    std::vector<double> noise;       ///< per column: weighted residual power per degree of freedom
    bool complete = true;            ///< false if structure was left at the limit of dimensions
    /// For "mirrored": how many vectors at the end of the basis reach further than the columns
    /// need. The residual and the noise are those without them.
    int spares = 0;
    std::vector<pole> poles; ///< the strongest one at each centre that the basis holds
};

/// Finds the fewest delays that explain the columns down to their noise, by orthogonal least
/// squares: the greedy form of sparse Bayesian learning. The noise of a row is at least
/// 1 / weight; a column's white residual counts as noise too. Poles compete with the delays.
/// `known_poles` enter the basis without a test.
delay_model learn_delays(const delay_grid& grid, complex_columns<float> values,
                         const std::vector<float>& weight, delay_family family, int most_dimensions,
                         const std::vector<pole>& known_poles = {});

} // namespace gr::tddcal::core
