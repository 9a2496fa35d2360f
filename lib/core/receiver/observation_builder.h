// SPDX-License-Identifier: GPL-3.0-or-later
// Builds the observation and the levels of a validated round.
#pragma once

#include "reception.h"

#include <gnuradio/tddcal/core/stacker.h>

namespace gr::tddcal::core
{

/// Builds Y channel by channel, while each spectrum is still in the cache. It puts the alignment
/// back as phase ramps, so that every chain's delay stays in f.
class observation_builder
{
public:
    explicit observation_builder(const schedule& plan);

    /// delays[c] is how late channel c's windows are, against where.start.
    void begin_round(const alignment& where, std::vector<double> delays);

    void begin_channel(int channel, int antenna);
    void add(const segment& part, const cf32* spectrum); ///< by FFT bin
    void end_channel(int antenna);

    /// Takes out the drift, and hands over the round.
    observation finish(const reception& received, const validation_result& validation);

private:
    schedule d_plan;
    std::vector<int> d_group_delays;
    std::vector<double> d_delays;
    std::vector<std::vector<cf32>> d_group_responses; // empty where there is no delay
    std::vector<cf32> d_response;                     // of the current channel
    matrix<cf32> d_tile;                              // its entries: (slot, row)
    std::vector<cf32> d_y;
};

round_levels measure_levels(const schedule& plan, const reception& received,
                            const validation_result& validation);

} // namespace gr::tddcal::core
