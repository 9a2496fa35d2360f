// SPDX-License-Identifier: GPL-3.0-or-later
#include "usrp_rack.h"

#include "../core/refuse.h"

#include <gnuradio/tddcal/core/bursts.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::tddcal
{
namespace
{
constexpr std::int64_t sink_memory = 65536; // samples, after which a sink makes its sender wait
constexpr std::int64_t run_out = 32768;     // samples received after the last burst
} // namespace

simulated_usrp::sptr simulated_usrp::make(const core::coupling& links,
                                          const core::simulator_options& options,
                                          const usrp_options& device)
{
    return std::make_shared<usrp_rack>(links, options, device);
}

usrp_rack::usrp_rack(const core::coupling& links, const core::simulator_options& options,
                     const usrp_options& device)
    : simulated_usrp(links, options), d_device(device), d_sink_of(links.antennas(), -1),
      d_now(std::llround(device.start_time * options.sample_rate)),
      d_next_received(d_now + device.latency), d_air(links.antennas(), step),
      d_keyed(links.antennas(), step)
{
    if (!(device.start_time >= 0 && device.start_time * options.sample_rate < 0x1p61) ||
        device.latency < 0 || device.settling < 0 || !std::isfinite(device.dsp_offset))
        core::refuse("start_time ({}), latency ({}) and settling ({}) must not be negative, and "
                     "they and dsp_offset ({}) must be finite",
                     device.start_time, device.latency, device.settling, device.dsp_offset);
}

std::shared_ptr<usrp_rack> usrp_rack::behind(const simulated_usrp::sptr& rack)
{
    auto device = std::dynamic_pointer_cast<usrp_rack>(rack);
    if (!device)
        core::refuse("the block needs a Simulated USRP to belong to");
    return device;
}

int usrp_rack::attach(const std::vector<int>& antennas)
{
    const std::lock_guard lock(d_lock);
    auto sink_of = d_sink_of;
    for (const int antenna : antennas) {
        if (antenna < 0 || antenna >= this->antennas() || sink_of[antenna] >= 0)
            core::refuse("a sink names antenna {}; give each of 0 to {} to one sink only", antenna,
                         this->antennas() - 1);
        sink_of[antenna] = static_cast<int>(d_sinks.size());
    }
    if (antennas.empty())
        core::refuse("a sink needs at least one antenna");
    d_sink_of = sink_of;
    d_sinks.emplace_back().antennas = antennas;
    return static_cast<int>(d_sinks.size()) - 1;
}

void usrp_rack::start(int sink, listener report)
{
    const std::lock_guard lock(d_lock);
    d_sinks[sink].report = std::move(report);
    d_sinks[sink].stopped = false;
    d_retag = true;
}

void usrp_rack::stop(int sink)
{
    const std::lock_guard lock(d_lock);
    d_sinks[sink].report = nullptr;
    d_sinks[sink].stopped = true;
}

bool usrp_rack::wait_for_room(int sink)
{
    std::unique_lock lock(d_lock);
    return d_room.wait_for(lock, std::chrono::milliseconds(20),
                           [&] { return d_sinks[sink].queue.get_sample_count() < sink_memory; });
}

void usrp_rack::send(int sink, packet data)
{
    const std::lock_guard lock(d_lock);
    d_sinks[sink].queue.push(std::move(data));
}

void usrp_rack::overflow(std::size_t samples)
{
    const std::lock_guard lock(d_lock);
    d_to_lose += samples;
    d_retag = true;
}

void usrp_rack::make_late(int antenna, int packets)
{
    const std::lock_guard lock(d_lock);
    if (antenna < 0 || antenna >= antennas() || d_sink_of[antenna] < 0)
        core::refuse("antenna {} has no sink", antenna);
    d_sinks[d_sink_of[antenna]].queue.force_late(packets);
}

void usrp_rack::retune(double carrier)
{
    const std::lock_guard lock(d_lock);
    d_device.carrier = carrier;
    d_retag = true;
}

void usrp_rack::radiate(const transmitter& sink, const core::tx_run& run)
{
    // Against an oscillator that ran on, one that restarted is behind by its phase at the restart.
    const gr_complex restart =
        std::conj(core::device_time::of_sample(run.burst_start, sample_rate())
                      .oscillator(d_device.dsp_offset));
    const std::int64_t offset = run.time - d_now;
    for (int channel = 0; channel < static_cast<int>(sink.antennas.size()); ++channel) {
        run.render(channel, restart, d_device.settling, d_air.row(sink.antennas[channel]) + offset);
        std::fill_n(d_keyed.row(sink.antennas[channel]) + offset, run.count, 1);
    }
    d_last_sent = std::max(d_last_sent, run.time + run.count);
}

void usrp_rack::play(transmitter& sink, int count)
{
    sink.queue.play(
        d_now, count, [&](const core::tx_run& run) { radiate(sink, run); },
        [&](core::tx_event event, std::int64_t time) {
            if (event == core::tx_event::time_error)
                ++d_late;
            if (sink.report)
                sink.report(core::get_event_name(event), time);
        });
}

usrp_rack::reception usrp_rack::receive(gr_complex* const* out, int count)
{
    count = std::min(count, step);
    std::unique_lock lock(d_lock);
    std::vector<const gr_complex*> air;
    std::vector<const std::uint8_t*> keyed;
    for (int antenna = 0; antenna < antennas(); ++antenna) {
        air.push_back(std::fill_n(d_air.row(antenna), count, 0) - count);
        keyed.push_back(std::fill_n(d_keyed.row(antenna), count, 0) - count);
    }
    for (transmitter& sink : d_sinks)
        play(sink, count);
    d_now += count;
    d_room.notify_all();

    reception result;
    result.ended = !d_sinks.empty() && d_next_received > d_last_sent + run_out &&
                   std::all_of(d_sinks.begin(), d_sinks.end(), [](const transmitter& sink) {
                       return sink.stopped && sink.queue.get_sample_count() == 0;
                   });
    lock.unlock(); // the sinks must not wait for the slow part
    std::size_t ready = 0;
    {
        const std::lock_guard array_lock(d_array_lock);
        d_array.write(air.data(), count, keyed.data());
        ready = std::min<std::size_t>(d_array.available(), count);
    }
    lock.lock();
    const bool losing = d_to_lose > 0;
    if (losing) {
        ready = std::min(ready, d_to_lose);
        d_to_lose -= ready;
    } else if (ready > 0 && std::exchange(d_retag, false))
        result.time = d_next_received;
    result.count = losing ? 0 : static_cast<int>(ready);
    result.carrier = d_device.carrier;
    d_next_received += static_cast<std::int64_t>(ready);
    const std::lock_guard array_lock(d_array_lock);
    d_array.read(out, ready);
    return result;
}

} // namespace gr::tddcal
