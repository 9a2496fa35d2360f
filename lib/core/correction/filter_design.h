// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/correction.h>

namespace gr::tddcal::core
{

/// The impulse responses, (antennas, 2 * delay + 1), that apply a calibration `delay` samples late.
/// Throws std::invalid_argument if they are too short to follow it.
weights design_filters(const estimate& calibration, side where, double sample_rate, int delay);

} // namespace gr::tddcal::core
