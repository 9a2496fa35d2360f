// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

namespace gr::tddcal::core
{

/// An OFDM symbol with a flat spectrum and a low crest factor. It is part of the schedule format:
/// any change to it needs a new version.
struct pilot_symbol {
    std::vector<cf32> spectrum; ///< per bin, of magnitude 1
    std::vector<cf32> samples;  ///< one period, of rms 1
    double peak = 0;            ///< the largest magnitude among the samples
};

/// Symbols with different seeds are nearly uncorrelated. `bins` ascend, symmetric about DC.
pilot_symbol design_pilot_symbol(int fft_size, const std::vector<int>& bins, int seed);

} // namespace gr::tddcal::core
