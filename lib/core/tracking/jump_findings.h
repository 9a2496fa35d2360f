// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "chain_changes.h"

#include <cmath>

namespace gr::tddcal::core
{

/// Radians rms. A smaller change restarts its chain without a finding.
constexpr double min_reported_change = 10 * M_PI / 180;

/// Adds a `phase_jump` finding, with its phase, gain and delay steps, for each chain that changed
/// by 10 degrees rms or more. `had_jumped` marks the chains that also jumped in the round before.
void add_jump_findings(const chain_changes& changes, const std::vector<std::uint8_t>& had_jumped,
                       estimate& result);

/// Adds one `unstable_chain` finding for the chains without a `phase_jump` finding whose
/// drift adds a `variance` of over 5 degrees rms. Slower drift is normal, and only widens std.
void add_drift_finding(const std::vector<double>& variance, estimate& result);

} // namespace gr::tddcal::core
