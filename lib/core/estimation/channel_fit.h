// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "network.h"
#include "samples.h"

namespace gr::tddcal::core
{

/// The least-squares H of one row, (antennas, antennas), given f per antenna. What the pilots
/// cannot see of it is zero.
matrix<cf64> fit_channel(const samples& y, int row, const network& net, const cf64* f);

} // namespace gr::tddcal::core
