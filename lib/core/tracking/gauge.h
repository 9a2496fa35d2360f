// SPDX-License-Identifier: GPL-3.0-or-later
// The tracker works with f[reference] = 1. These convert from and to any other constraint.
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

/// Whether f[reference] is 1 in every row that converged.
bool is_reference_pinned(const estimate& calibration);

/// Rescales each row to f[reference] = 1. The covariances are not known, so the variances are those
/// for independent chains, rounded up.
estimate pin_reference(const estimate& round);

/// Rescales `tracked` to the constraint in `round.evidence`, and states its errors under that
/// constraint. `pinned` is pin_reference(round), the last round in `tracked`.
estimate restore_constraint(estimate tracked, const estimate& round, const estimate& pinned);

} // namespace gr::tddcal::core
