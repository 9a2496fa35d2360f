// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "health.h"

namespace gr::tddcal::core
{

/// Removes from `round` the rows that hold only noise, such as guard bins, and adds a finding for
/// each run of them. `noise_level` scales `state.noise`. Returns whether there were any.
bool drop_empty_rows(sounding& round, const health& state, double noise_level);

} // namespace gr::tddcal::core
