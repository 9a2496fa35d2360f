// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the delay of every receiver and every group.
#pragma once

#include "burst_detector.h"
#include "receiver/reception.h"

namespace gr::tddcal::core
{

/// Lets each channel find the round near where.start for itself, up to max_skew away. A channel
/// that detects no burst stays with the others.
void align_receivers(const schedule& plan, burst_detector& detector, const channel_list& channels,
                     int max_skew, alignment& where);

/// Moves the windows onto the strongest paths that were detected in them. Returns the largest
/// move, in samples.
int centre_windows(const schedule& plan, const reception& received, alignment& where);

} // namespace gr::tddcal::core
