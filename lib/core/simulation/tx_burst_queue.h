// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

namespace gr::tddcal::core
{

struct tx_packet {
    std::optional<std::int64_t> time; ///< without one, it is sent as soon as possible
    bool ends_burst = false;
    matrix<cf32> samples; ///< (channel, sample)
};

enum class tx_event { burst_ack, time_error, underflow };

/// The event's name on gr-uhd's async_msgs port.
const char* get_event_name(tx_event event);

/// Consecutive samples of one packet, as they are transmitted.
struct tx_run {
    const tx_packet& packet;
    int packet_offset, count;
    std::int64_t time, burst_start;

    /// Writes one channel times `gain`, with a linear ramp over a burst's first `settling` samples.
    void render(int channel, cf32 gain, int settling, cf32* out) const;
};

/// A radio's transmit FIFO, with UHD's rules for timed packets. Times are device sample numbers.
class tx_burst_queue
{
public:
    void push(tx_packet packet);
    void clear();
    std::int64_t get_sample_count() const { return d_sample_count; }

    /// Makes the next `packet_count` packets late, whatever their times.
    void force_late(int packet_count) { d_forced_late_count = packet_count; }

    /// Transmits what is due during [start, start + count).
    void play(std::int64_t start, int count, const std::function<void(const tx_run&)>& on_run,
              const std::function<void(tx_event, std::int64_t time)>& on_event);

private:
    void pop_packet();

    std::deque<tx_packet> d_packets;
    std::int64_t d_sample_count = 0;
    int d_played_count = 0; // of the first packet
    int d_forced_late_count = 0;
    std::optional<std::int64_t> d_burst_start;
};

} // namespace gr::tddcal::core
