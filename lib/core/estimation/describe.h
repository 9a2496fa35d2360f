// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "round_solver.h"

namespace gr::tddcal::core
{

/// Everything that was left out of a round or changed, each with a sentence for the user.
std::vector<finding> describe(const round_solver& solver, const round_solution& solved);

} // namespace gr::tddcal::core
