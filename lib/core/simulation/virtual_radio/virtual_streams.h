// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../tx_burst_queue.h"
#include "virtual_device.h"

#include <utility>

namespace gr::tddcal::core
{

/// Samples that the air has delivered to a device's receivers.
struct air_block {
    const cf32* const* antennas; ///< per channel of the device; index 0 is air sample `start`
    std::int64_t start, end;
};

/// A receive streamer: it samples the air from its start time on, into a FIFO.
class virtual_rx_stream
{
public:
    /// Samples that the fractional delay filter reads on either side of its output.
    static constexpr int filter_reach = 16;

    virtual_rx_stream(virtual_device& owner, std::vector<std::size_t> channel_indices);

    virtual_device& device;
    const std::vector<std::size_t> channels;

    /// Restarts the digital oscillators at that device time, and empties the FIFO.
    void start_at(std::int64_t time_ns);
    void stop();
    bool is_active() const { return d_is_active; }

    /// Loses the FIFO, and restarts a little later, as UHD does.
    void overflow();
    bool take_overflow() { return std::exchange(d_has_overflowed, false); }

    void sample_air(const air_block& air);

    std::int64_t get_available_count() const { return d_end - d_position; }
    std::int64_t get_next_time_ns() const;

    /// Returns how many samples it wrote to each channel of `out`.
    int read(cf32* const* out, int max_count);

private:
    void filter_channel(const cf32* in, const chain_settings& chain, int count, cf32* out) const;

    bool d_is_active = false, d_has_overflowed = false;
    std::int64_t d_position = 0, d_end = 0; // air samples: the next to read, and the next to filter
    double d_fraction = 0;
    std::vector<float> d_taps;
    std::deque<matrix<cf32>> d_fifo;
    int d_read_count = 0; // of the FIFO's first block
};

/// A transmit streamer.
struct virtual_tx_stream {
    virtual_device& device;
    const std::vector<std::size_t> channels;
    tx_burst_queue queue = {};
    std::deque<std::pair<tx_event, std::int64_t>> events = {}; ///< with device times in ns
};

/// The amplitude gains of chains. The array's SNR and level hold at 10 dB and 20 dB.
float compute_tx_amplitude(const chain_settings& chain);
float compute_rx_amplitude(const chain_settings& chain);

} // namespace gr::tddcal::core
