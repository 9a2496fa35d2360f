// SPDX-License-Identifier: GPL-3.0-or-later
#include "tx_burst_queue.h"

#include <array>
#include <utility>

namespace gr::tddcal::core
{

const char* get_event_name(tx_event event)
{
    constexpr std::array names{"burst_ack", "time_error", "underflow"};
    return names.at(static_cast<std::size_t>(event));
}

void tx_run::render(int channel, cf32 gain, int settling, cf32* out) const
{
    const cf32* in = packet.samples.row(channel) + packet_offset;
    std::transform(in, in + count, out, [gain](cf32 x) { return x * gain; });
    for (std::int64_t n = 0, age = time - burst_start; n < count && age < settling; ++n, ++age)
        out[n] *= static_cast<float>(age) / static_cast<float>(settling);
}

void tx_burst_queue::push(tx_packet packet)
{
    d_sample_count += packet.samples.cols();
    d_packets.push_back(std::move(packet));
}

void tx_burst_queue::clear() { *this = {}; }

void tx_burst_queue::pop_packet()
{
    d_sample_count -= d_packets.front().samples.cols() - std::exchange(d_played_count, 0);
    d_packets.pop_front();
}

void tx_burst_queue::play(std::int64_t start, int count,
                          const std::function<void(const tx_run&)>& on_run,
                          const std::function<void(tx_event, std::int64_t)>& on_event)
{
    const std::int64_t end = start + count;
    for (std::int64_t now = start; now < end;) {
        const std::int64_t due = d_packets.empty()    ? end
                                 : d_played_count > 0 ? now
                                                      : d_packets.front().time.value_or(now);
        if (due > now) {
            if (std::exchange(d_burst_start, {}))
                on_event(tx_event::underflow, now);
            now = due;
        } else if (due < now || (d_played_count == 0 && d_forced_late_count > 0)) {
            // Each packet has its own time, so the rest of a late burst may still be sent.
            d_forced_late_count = std::max(d_forced_late_count - 1, 0);
            d_burst_start.reset();
            on_event(tx_event::time_error, now);
            pop_packet();
        } else {
            const tx_packet& packet = d_packets.front();
            const int length =
                std::min(static_cast<int>(end - now), packet.samples.cols() - d_played_count);
            d_burst_start = d_burst_start.value_or(now);
            on_run({packet, d_played_count, length, now, *d_burst_start});
            now += length;
            d_sample_count -= length;
            if ((d_played_count += length) < packet.samples.cols())
                continue;
            if (packet.ends_burst) {
                d_burst_start.reset();
                on_event(tx_event::burst_ack, now);
            }
            pop_packet();
        }
    }
}

} // namespace gr::tddcal::core
