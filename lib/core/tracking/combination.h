// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "chain_changes.h"

namespace gr::tddcal::core
{

/// Adds the information of an earlier estimate to a new one. `memory` is, per antenna, the share
/// of the earlier information that still holds; 0 starts the chain afresh.
statement combine(const statement& before, const statement& now, const chain_changes& changes,
                  const std::vector<double>& memory);

/// How many independent errors an antenna has across the rows.
double independent_errors(const statement& calibration, int antenna);

} // namespace gr::tddcal::core
