// SPDX-License-Identifier: GPL-3.0-or-later
#include "device.h"

#include "refuse.h"

#include <SoapySDR/Formats.hpp>

namespace gr::tddcal::soapy
{
namespace
{
constexpr size_t mtu = 8192;                    // samples
constexpr std::int64_t min_tx_capacity = 32768; // two of the air's longest steps
constexpr int start_skew = 1777; // samples between separate devices that have no common trigger
constexpr long first_packet_latency_us = 10'000;
constexpr const char* queue_argument = "bufferLength"; // LimeSuite's name

stream_state& get_state(SoapySDR::Stream* handle)
{
    return *reinterpret_cast<stream_state*>(handle);
}
} // namespace

bool device::is_failing(const char* kind) const
{
    return d_failure.kind == kind && d_array->get_elapsed_s().value_or(0) >= d_failure.time_s;
}

bool device::take_failure(const char* kind)
{
    const bool is_due = is_failing(kind);
    if (is_due)
        d_failure = {};
    return is_due;
}

void device::hang_if_failing(const char* kind, shared_array::lock_type& lock) const
{
    if (!is_failing(kind))
        return;
    lock.unlock();
    for (;;)
        std::this_thread::sleep_for(std::chrono::hours(1));
}

device::names device::getStreamFormats(int /*direction*/, size_t /*channel*/) const
{
    return {SOAPY_SDR_CF32};
}

std::string device::getNativeStreamFormat(int /*direction*/, size_t /*channel*/,
                                          double& full_scale) const
{
    full_scale = 1;
    return SOAPY_SDR_CF32;
}

SoapySDR::ArgInfoList device::getStreamArgsInfo(int /*direction*/, size_t /*channel*/) const
{
    SoapySDR::ArgInfo info;
    info.key = queue_argument;
    info.type = SoapySDR::ArgInfo::INT;
    info.units = "samples";
    return SoapySDR::ArgInfoList(d_radio.model.has_queue_argument ? 1 : 0, info);
}

device::stream* device::setupStream(int direction, const std::string& format,
                                    const std::vector<size_t>& channels, const kwargs& args)
{
    auto lock = d_array->lock();
    hang_if_failing("hang_start", lock);
    if (is_failing("start"))
        throw std::runtime_error("the virtual radio failed to make a stream (fail=start)");
    if (format != SOAPY_SDR_CF32)
        core::refuse("the stream format is {}; the virtual radio has only CF32", format);
    const std::vector<size_t> indices = channels.empty() ? std::vector<size_t>{0} : channels;
    for (const size_t channel : indices)
        get_chain(direction, channel);
    const auto is_open_transmitter = [&](const stream_state& other) {
        return other.tx && !other.is_closed && &other.get_device() == &d_radio;
    };
    if (direction == SOAPY_SDR_TX && d_radio.model.has_single_tx_stream &&
        std::any_of(d_array->streams.begin(), d_array->streams.end(), is_open_transmitter))
        core::refuse("a {} has one transmit stream; give all its channels to one sink",
                     d_radio.model.hardware_key);
    d_radio.prepare_stream(static_cast<int>(indices.size()));

    std::int64_t capacity = d_radio.options.tx_queue_length.value_or(d_radio.model.tx_queue_length);
    if (d_radio.model.has_queue_argument && args.count(queue_argument) != 0)
        capacity = std::stoll(args.at(queue_argument));
    stream_state& state = d_array->streams.emplace_back();
    state.tx_capacity = std::max(capacity, min_tx_capacity);
    if (direction == SOAPY_SDR_TX)
        state.tx.emplace(core::virtual_tx_stream{d_radio, indices});
    else
        state.rx.emplace(d_radio, indices);
    return reinterpret_cast<stream*>(&state);
}

void device::closeStream(stream* handle)
{
    deactivateStream(handle, 0, 0);
    const auto lock = d_array->lock();
    get_state(handle).is_closed = true;
}

size_t device::getStreamMTU(stream* /*handle*/) const { return mtu; }

int device::activateStream(stream* handle, int flags, long long time_ns, size_t count)
{
    const auto lock = d_array->lock();
    stream_state& state = get_state(handle);
    if (count != 0) // finite acquisitions
        return SOAPY_SDR_NOT_SUPPORTED;
    if (state.rx) {
        const long long now_ns = d_radio.get_time_ns();
        const long long start_ns =
            (flags & SOAPY_SDR_HAS_TIME) != 0 ? std::max(time_ns, now_ns) : now_ns;
        state.rx->start_at(start_ns);
        state.first_read_delay_us = (start_ns - now_ns) / 1000 + first_packet_latency_us;
        d_array->save_truth();
    } else if (!std::exchange(state.expects_samples, true) && d_radio.model.time_sources.empty() &&
               d_radio.options.serial > 0) {
        const auto rows = static_cast<int>(state.tx->channels.size());
        state.tx->queue.push({{}, false, {rows, start_skew * d_radio.options.serial}});
    }
    state.is_awaited = true;
    d_array->notify();
    return 0;
}

int device::deactivateStream(stream* handle, int /*flags*/, long long /*time_ns*/)
{
    auto lock = d_array->lock();
    stream_state& state = get_state(handle);
    if (state.rx) {
        d_array->save_truth();
        state.rx->stop();
    } else if (d_radio.model.drops_queue_on_stop) {
        state.tx->queue.clear();
    }
    state.expects_samples = false;
    d_array->notify();
    if (state.rx)
        hang_if_failing("hang_stop", lock);
    return 0;
}

int device::readStream(stream* handle, void* const* buffers, size_t count, int& flags,
                       long long& time_ns, long timeout_us)
{
    auto lock = d_array->lock();
    stream_state& state = get_state(handle);
    flags = 0;
    hang_if_failing("hang_read", lock);
    if (is_failing("read"))
        throw std::runtime_error("the virtual radio failed to receive (fail=read)");
    if (state.rx->is_active() && take_failure("overflow"))
        d_array->overflow(state);
    if (state.rx->take_overflow())
        return SOAPY_SDR_OVERFLOW;
    // On a radio the first read races with a timed start. Here it always loses a close race.
    const bool is_early = timeout_us < std::exchange(state.first_read_delay_us, 0);
    const bool is_stalled = is_early || is_failing("stall");
    state.is_awaited = !is_stalled;
    if (!d_array->wait_until(lock, timeout_us,
                             [&] { return !is_stalled && state.rx->get_available_count() > 0; })) {
        state.is_awaited = false;
        return d_array->has_failed() && state.rx->is_active() ? SOAPY_SDR_STREAM_ERROR
                                                              : SOAPY_SDR_TIMEOUT;
    }
    if (d_radio.model.has_hardware_time) {
        flags = SOAPY_SDR_HAS_TIME;
        time_ns = state.rx->get_next_time_ns();
    }
    const int read_count = state.rx->read(reinterpret_cast<core::cf32* const*>(buffers),
                                          static_cast<int>(std::min(count, mtu)));
    d_array->notify();
    return read_count;
}

int device::writeStream(stream* handle, const void* const* buffers, size_t count, int& flags,
                        long long time_ns, long timeout_us)
{
    auto lock = d_array->lock();
    stream_state& state = get_state(handle);
    core::tx_burst_queue& queue = state.tx->queue;
    hang_if_failing("hang_write", lock);
    if (is_failing("write"))
        throw std::runtime_error("the virtual radio failed to transmit (fail=write)");
    if (!d_array->wait_until(lock, timeout_us,
                             [&] { return queue.get_sample_count() < state.tx_capacity; }))
        return SOAPY_SDR_TIMEOUT;
    if (take_failure("late"))
        queue.force_late(1);

    const auto length = static_cast<int>(std::min(count, mtu));
    core::tx_packet packet;
    packet.ends_burst = (flags & SOAPY_SDR_END_BURST) != 0 && count <= mtu;
    if ((flags & SOAPY_SDR_HAS_TIME) != 0 && d_radio.model.has_hardware_time)
        packet.time = core::convert_from_ns(time_ns, d_radio.tx.sample_rate).index;
    packet.samples =
        core::matrix<core::cf32>::unfilled(static_cast<int>(state.tx->channels.size()), length);
    for (int row = 0; row < packet.samples.rows(); ++row)
        std::copy_n(static_cast<const core::cf32*>(buffers[row]), length, packet.samples.row(row));
    state.expects_samples = !packet.ends_burst;
    state.is_awaited = true;
    if (length > 0)
        queue.push(std::move(packet));
    d_array->notify();
    return length;
}

int device::readStreamStatus(stream* handle, size_t& channel_mask, int& flags, long long& time_ns,
                             long timeout_us)
{
    stream_state& state = get_state(handle);
    auto lock = d_array->lock();
    if (!state.tx)
        return SOAPY_SDR_NOT_SUPPORTED;
    auto& events = state.tx->events;
    if (events.empty()) { // it polls, so that each step of the air need not wake it
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::microseconds(timeout_us));
        lock.lock();
    }
    if (events.empty())
        return SOAPY_SDR_TIMEOUT;
    const core::tx_event event = events.front().first;
    time_ns = events.front().second;
    events.pop_front();
    channel_mask = 1;
    flags = SOAPY_SDR_HAS_TIME | (event == core::tx_event::burst_ack ? SOAPY_SDR_END_BURST : 0);
    if (event == core::tx_event::burst_ack)
        return 0;
    return event == core::tx_event::time_error ? SOAPY_SDR_TIME_ERROR : SOAPY_SDR_UNDERFLOW;
}

} // namespace gr::tddcal::soapy
