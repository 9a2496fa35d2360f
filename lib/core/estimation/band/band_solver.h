// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../round_solver.h"

namespace gr::tddcal::core
{

/// "sbl" on one band. It pools the links over their delays, solves them, corrects each row with the
/// measured samples, and fits the chains' own delays to the result. Where the band has no
/// structure to use, it solves each row alone.
round_solution solve_band(round_solver& solver);

} // namespace gr::tddcal::core
