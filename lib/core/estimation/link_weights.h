// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "network_builder.h"

namespace gr::tddcal::core
{

/// Gives each single link a precision: its share of signal, so that noise alone counts for nothing.
/// Also sets the amplitude that the link powers suggest for each node, and its share of the centre.
void weigh_by_signal(const sounding& round, const health& state, const signal_map& signal,
                     network& net);

/// The mean weighted residual of a row at unit noise: the spare equations, with their weights.
double expected_residual(const network& net);

} // namespace gr::tddcal::core
