// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "front_end.h"
#include "propagation.h"

#include <deque>

namespace gr::tddcal::core
{

/// Carries samples from the transmitters through the air to the receivers. Reception lags, so a
/// change to the receivers waits until they reach the sample at which it was made.
class streams
{
public:
    streams(int antennas, const simulator_options& options, double pilot_rms);

    std::optional<propagation> air; ///< needed before samples are written
    std::vector<front_end> tx, rx;

    void impair(const std::vector<radio_impairments>& radios);
    void lose(std::size_t count, int antenna);
    void write(const cf32* const* samples, std::size_t count, const std::uint8_t* const* keyed);
    void flush();
    std::size_t available() const;
    void read(cf32* const* samples, std::size_t count);

private:
    struct change {
        std::uint64_t position;
        std::vector<radio_impairments> radios; // empty for none
        std::vector<std::size_t> lost;
    };
    change& change_now();
    void apply_changes();
    void finish_block();
    void receive(int first, std::size_t count);

    matrix<cf32> d_block;
    int d_filled = 0;
    int d_lead = 0; // output that precedes the first sample
    std::uint64_t d_written = 0, d_received = 0;
    std::vector<std::vector<std::uint8_t>> d_keyed; // from d_received on
    std::deque<change> d_changes;
    std::vector<std::size_t> d_to_lose;
    std::vector<std::vector<cf32>> d_ready;
    std::size_t d_taken = 0; // from the front of d_ready
};

} // namespace gr::tddcal::core
