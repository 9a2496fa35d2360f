// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pmt/pmt.h>

/// The stream tags that this module's own blocks exchange.
namespace gr::tddcal::tags
{

/// From Apply Calibration: whether a calibration is in use from this item on (bool).
inline const pmt::pmt_t calibrated = pmt::intern("calibrated");

/// From a continuous Pilot Scheduler: a round starts here and has this many samples (long).
inline const pmt::pmt_t pilot_round = pmt::intern("pilot_round");

} // namespace gr::tddcal::tags
