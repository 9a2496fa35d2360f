// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "receiver/reception.h"

namespace gr::tddcal::core
{

/// Holds one channel's spectra of the check slots and of the pilot slots that they repeat.
class copy_comparison
{
public:
    explicit copy_comparison(const schedule& plan);

    /// Where a segment's spectrum is to be written. Those that no check needs share one buffer.
    cf32* spectrum(int index) { return d_spectra.row(d_row[index]); }

    /// Adds the channel's changes to received.copies.
    void compare(reception& received, int channel);

private:
    schedule d_plan;
    std::vector<int> d_first; // per check: the segment that it repeats
    std::vector<int> d_row;   // per segment
    matrix<cf32> d_spectra;
};

} // namespace gr::tddcal::core
