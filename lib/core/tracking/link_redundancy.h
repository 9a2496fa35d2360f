// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

/// Names the usable antennas whose f depends on a link that is part of no loop. A non-reciprocal
/// error on such a link leaves no residual.
/// \return One sentence; empty if there are none, or the estimate holds no link measurements.
std::string describe_unverified_antennas(const estimate& calibration);

} // namespace gr::tddcal::core
