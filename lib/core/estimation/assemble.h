// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "round_solver.h"

namespace gr::tddcal::core
{

/// Turns a solution into the estimate that users see: by antenna and row, normalised, with every
/// finding put into words.
estimate assemble(const round_solver& solver, round_solution solved, int row_count);

/// Puts a closed form's f in place of the estimate's. Their distance joins the error.
void substitute(estimate& result, const round_solver& solver, const round_solution& closed_form);

} // namespace gr::tddcal::core
