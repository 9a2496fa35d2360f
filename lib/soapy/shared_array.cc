// SPDX-License-Identifier: GPL-3.0-or-later
#include "shared_array.h"

#include "refuse.h"
#include "thread_monitor.h"

#include <gnuradio/tddcal/core/calibration_file.h>

#include <SoapySDR/Logger.hpp>

#include <cmath>

namespace gr::tddcal::soapy
{
namespace
{
using seconds = std::chrono::duration<double>;

constexpr double step_s = 0.002;
constexpr int min_step_length = 16, max_step_length = 16384; // samples
constexpr double monitor_interval_s = 0.008; // a time message takes three of these to reach a sink
constexpr int awaited_backlog_steps = 5;     // of unread samples, at which the clock waits
constexpr double rx_buffer_s = 0.5;          // beyond which a stream overflows
constexpr seconds stream_timeout(1);         // after which the clock no longer waits for a stream

double get_unix_time()
{
    return seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void log_error(const std::exception& error)
{
    SoapySDR::log(SOAPY_SDR_ERROR, fmt::format("tddcal virtual radio: {}", error.what()));
}
} // namespace

std::shared_ptr<shared_array> shared_array::get_instance()
{
    static std::mutex mutex;
    static std::weak_ptr<shared_array> instance;
    const std::lock_guard guard(mutex);
    auto array = instance.lock();
    if (!array)
        instance = array = std::make_shared<shared_array>();
    return array;
}

// The external PPS starts on the host's seconds, as a GPS receiver's does.
shared_array::shared_array()
    : d_air_time(1 + std::fmod(get_unix_time(), 1)), d_thread([this] { run(); })
{
}

shared_array::~shared_array()
{
    {
        const std::lock_guard guard(d_mutex);
        d_is_ending = true;
    }
    notify();
    d_thread.join();
}

shared_array::lock_type shared_array::lock()
{
    lock_type result(d_mutex);
    follow_host_clock();
    return result;
}

void shared_array::follow_host_clock()
{
    if (d_air)
        return;
    const auto now = clock::now();
    d_air_time += seconds(now - std::exchange(d_idle_since, now)).count();
    for (core::virtual_device& device : d_devices)
        device.advance_to(d_air_time);
}

core::virtual_device& shared_array::add_device(const device_arguments& arguments)
{
    const int serial = arguments.device.serial;
    if (d_air)
        core::refuse("serial={} cannot join the array while it streams; open every device first",
                     serial);
    const auto following = std::find_if(d_devices.begin(), d_devices.end(), [&](const auto& other) {
        return other.options.serial >= serial;
    });
    if (following != d_devices.end() && following->options.serial == serial)
        core::refuse("serial={} is already open with other arguments; give a source and its sinks "
                     "the same arguments, and each device a serial of its own",
                     serial);
    SoapySDR::Kwargs keys = d_array_keys;
    for (const auto& [key, value] : arguments.array_keys)
        if (keys.try_emplace(key, value).first->second != value)
            core::refuse("{} is '{}', but another device of the array gave '{}'", key, value,
                         keys[key]);
    d_arguments = parse_array_arguments(keys);
    if (!d_arguments.event_file.empty() && !d_event_log.is_open())
        d_event_log.open(d_arguments.event_file);
    auto& device = *d_devices.emplace(following, arguments.device, d_air_time);
    d_array_keys = keys;
    return device;
}

void shared_array::remove_device(const core::virtual_device& device)
{
    stop_air(); // the other devices' streams continue in a new one
    streams.remove_if([&](const stream_state& stream) { return &stream.get_device() == &device; });
    d_devices.remove_if([&](const core::virtual_device& other) { return &other == &device; });
    d_arguments.truth_file.clear(); // it describes the whole array
}

std::optional<double> shared_array::get_elapsed_s() const
{
    return d_air ? std::optional(d_air->get_elapsed_s()) : std::nullopt;
}

bool shared_array::wait_until(lock_type& lock, long timeout_us,
                              const std::function<bool()>& is_ready)
{
    const seconds timeout(static_cast<double>(timeout_us) * 1e-6);
    const long double air_deadline = d_air_time + timeout.count();
    if (!d_changed.wait_for(lock, timeout, is_ready) && timeout_us > 0)
        d_changed.wait_for(lock, stream_timeout,
                           [&] { return is_ready() || !d_air || d_air_time >= air_deadline; });
    return is_ready();
}

void shared_array::overflow(stream_state& stream)
{
    stream.rx->overflow();
    log_event(stream.get_device(), "overflow", "");
    save_truth();
}

void shared_array::save_truth()
{
    try {
        if (d_air && !d_arguments.truth_file.empty())
            core::save_calibration(d_arguments.truth_file, d_air->compute_truth());
    } catch (const std::exception& error) {
        log_error(error);
    }
}

void shared_array::log_event(const core::virtual_device& device, const char* event,
                             const std::string& detail)
{
    if (d_event_log.is_open())
        d_event_log << fmt::format("{:.6f} {} {} {}\n", get_unix_time(), device.options.serial,
                                   event, detail)
                    << std::flush;
}

bool shared_array::is_streaming() const
{
    return std::any_of(streams.begin(), streams.end(), [](const stream_state& stream) {
        return stream.rx ? stream.rx->is_active() : stream.tx->queue.get_sample_count() > 0;
    });
}

void shared_array::start_air()
{
    follow_host_clock();
    std::vector<core::virtual_device*> devices;
    for (core::virtual_device& device : d_devices)
        devices.push_back(&device);
    const auto receiver = std::find_if(streams.begin(), streams.end(), [](const auto& stream) {
        return stream.rx && stream.rx->is_active();
    });
    d_air.emplace(devices, d_arguments.air, receiver == streams.end() ? nullptr : &*receiver->rx,
                  d_air_time);
    save_truth();
}

void shared_array::stop_air()
{
    if (!d_air)
        return;
    save_truth();
    d_air.reset();
    d_idle_since = clock::now();
}

bool shared_array::is_behind(const stream_state& stream, int step_length) const
{
    if (stream.rx)
        return stream.rx->get_available_count() > awaited_backlog_steps * step_length;
    return stream.expects_samples && stream.tx->queue.get_sample_count() < step_length;
}

void shared_array::step_air(int step_length)
{
    std::vector<core::virtual_tx_stream*> transmitters;
    std::vector<core::virtual_rx_stream*> receivers;
    for (stream_state& stream : streams) {
        if (stream.tx) {
            transmitters.push_back(&*stream.tx);
            continue;
        }
        receivers.push_back(&*stream.rx);
        if (stream.rx->get_available_count() >
            std::max<double>(rx_buffer_s * d_air->get_sample_rate(),
                             2 * awaited_backlog_steps * step_length))
            overflow(stream);
    }
    d_air->step(step_length, transmitters, receivers,
                [this](const auto&... event) { log_event(event...); });
    d_air_time = d_air->get_air_time();
    streams.remove_if([](const stream_state& stream) {
        return stream.is_closed && (stream.rx || stream.tx->queue.get_sample_count() == 0);
    });
}

void shared_array::run()
{
    lock_type lock(d_mutex);
    clock::time_point due;
    long double monitored_time = 0;
    while (!d_is_ending) {
        if (!is_streaming() || d_has_failed) {
            stop_air();
            d_has_failed = d_has_failed && is_streaming();
            d_changed.wait(lock);
        } else if (!d_air) {
            try {
                start_air();
            } catch (const std::exception& error) {
                log_error(error);
                d_has_failed = true;
            }
        } else if (clock::now() < due) {
            d_changed.wait_until(lock, due);
        } else if (d_air_time - monitored_time >= monitor_interval_s) {
            monitored_time = d_air_time;
            lock.unlock();
            wait_for_runnable_threads();
            lock.lock();
        } else {
            const double rate = d_air->get_sample_rate();
            const int length =
                std::clamp(static_cast<int>(step_s * rate), min_step_length, max_step_length);
            const auto blocks_clock = [&](const stream_state& stream) {
                return stream.is_awaited && is_behind(stream, length);
            };
            const auto can_step = [&] {
                return d_is_ending || std::none_of(streams.begin(), streams.end(), blocks_clock);
            };
            if (!can_step()) {
                if (!d_changed.wait_for(lock, stream_timeout, can_step))
                    for (stream_state& stream : streams)
                        stream.is_awaited = stream.is_awaited && !blocks_clock(stream);
                continue;
            }
            step_air(length);
            notify();
            // Time that a slow machine loses is not made up.
            const auto duration =
                std::chrono::duration_cast<clock::duration>(seconds(length / rate));
            due = std::max(due, clock::now() - duration) + duration;
        }
    }
}

} // namespace gr::tddcal::soapy
