// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

namespace gr::tddcal::core
{

/// Whether one OFDM symbol is clipped: its samples accumulate at the largest magnitude, or at the
/// extremes of I and Q. It needs no full scale, and the extremes may differ in size, as those of
/// two's complement do.
/// \param scratch Working memory, which is resized to `count`.
bool is_clipped(const cf32* samples, int count, std::vector<float>& scratch);

} // namespace gr::tddcal::core
