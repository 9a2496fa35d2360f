// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "network_builder.h"
#include "row_solver.h"

namespace gr::tddcal::core
{

struct probed_noise {
    double level; ///< the typical residual over health::noise
    double looks; ///< how many independent samples it is worth
};

/// The network must have equations to spare.
probed_noise noise_of(const network& net, const row_solution& fit);

/// Solves a few rows to find the noise. Returns nothing if no equation is to spare.
/// With `find_jammed`, links that stand out lose their trust.
std::optional<probed_noise> probe_links(const sounding& round, health& state, bool find_jammed);

/// Sets each link's trust from its residual over `rows` rows. Returns whether any moved enough to
/// solve again.
bool revise_trust(const sounding& round, const network& net, const row_solution& fit, double rows,
                  health& state);

struct excess_residual {
    double on_strong_links; ///< weighted as the solution weighs the links; 0 unless significant
    double mean_trust;
};

/// The residual beyond noise of level `white`. Errors that grow with the signal sit on the links
/// that count most, so a plain mean understates them. The noise is absorbed if each row's g was
/// free to follow it.
excess_residual measure_excess(const sounding& round, const health& state, const network& net,
                               const row_solution& fit, double rows, double white,
                               bool white_is_absorbed);

} // namespace gr::tddcal::core
