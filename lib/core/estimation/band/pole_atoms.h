// SPDX-License-Identifier: GPL-3.0-or-later
// A notch or a resonance is a pole close to the frequency axis. Its response falls only as
// 1 / offset, so it spreads over every delay, and its tail biases rows far from the feature.
#pragma once

#include "delay_grid.h"

namespace gr::tddcal::core
{

/// The response 1 / (position - centre - j width), in the lattice steps of a delay_grid.
struct pole {
    double centre = 0;
    double width = 0;
};

/// Poles of several widths at 0 Hz, where a DC block has its notch, and at each run of rows of
/// zero `weight`, which may be the core of a notch.
std::vector<pole> list_candidate_poles(const delay_grid& grid, const std::vector<float>& weight);

/// Two real functions per pole, odd and even about its centre, each of unit mean square under
/// `weight`. With `parts` = 2, a zero imaginary column follows each.
columns<float> make_pole_atoms(const delay_grid& grid, const std::vector<pole>& poles,
                               const std::vector<float>& weight, int parts);

} // namespace gr::tddcal::core
