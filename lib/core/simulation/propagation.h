// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "fft.h"

#include <gnuradio/tddcal/core/coupling.h>

#include "chains.h"

namespace gr::tddcal::core
{

/// The linear part of an array: transmit chains, coupling and receive chains, by overlap-add.
class propagation
{
public:
    propagation(const coupling& links, const std::vector<chain>& tx, const std::vector<chain>& rx,
                const simulator_options& options);

    /// Takes another coupling, and keeps the echoes that are in flight.
    void couple(const coupling& links);

    int block() const { return d_fft.size() - 2 * d_delay; }
    int delay() const { return d_delay; }

    /// Turns one block per transmitter, in place, into one per receiver, delay() samples late.
    void run(matrix<cf32>& samples);

private:
    int bins() const { return 2 * d_edge + 1; }
    double frequency(int bin) const { return d_sample_rate * (bin - d_edge) / d_fft.size(); }
    void transform(const cf32* samples, int transmitter);
    void collect(int receiver, const std::vector<int>& active);

    double d_sample_rate;
    int d_delay;
    fft d_fft;
    int d_edge;                  // bins run from -edge to edge, a little past half the rate
    matrix<cf32> d_tx, d_rx;     // (antenna, bin)
    matrix<cf32> d_links;        // (pair, bin)
    matrix<cf32> d_sent, d_tail; // (antenna, bin), (antenna, sample)
    std::vector<cf32> d_sum, d_term;
};

} // namespace gr::tddcal::core
