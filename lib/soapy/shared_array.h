// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arguments.h"

#include <condition_variable>
#include <fstream>
#include <list>
#include <mutex>
#include <thread>

namespace gr::tddcal::soapy
{

/// What a SoapySDR stream handle points to. It has either `rx` or `tx`.
struct stream_state {
    std::optional<core::virtual_rx_stream> rx;
    std::optional<core::virtual_tx_stream> tx;
    std::int64_t tx_capacity = 0; ///< samples
    long first_read_delay_us = 0; ///< a first read with a shorter timeout gets no samples
    bool is_closed = false;       ///< it is deleted once its queue has been transmitted
    bool expects_samples = false; ///< the writer is inside a burst or a continuous stream
    bool is_awaited = true;       ///< false while the clock does not wait for its reader or writer

    core::virtual_device& get_device() const { return rx ? rx->device : tx->device; }
};

/// All virtual devices of the process, and the thread that runs their air.
///
/// While nothing streams, time follows the host's clock. While something does, it runs no faster
/// than that, and it waits for readers, writers and threads that are merely short of a core. It
/// does not wait for a reader that was given a timeout, so a flowgraph that sleeps falls behind.
class shared_array
{
public:
    using lock_type = std::unique_lock<std::mutex>;

    static std::shared_ptr<shared_array> get_instance();
    shared_array();
    ~shared_array();

    /// Brings the devices' clocks up to date. Every method below, and every access to a device or
    /// a stream, needs this lock.
    lock_type lock();

    core::virtual_device& add_device(const device_arguments& arguments);
    void remove_device(const core::virtual_device& device);
    std::list<stream_state> streams;

    /// Seconds of air time since streaming began; empty while nothing streams.
    std::optional<double> get_elapsed_s() const;

    /// Whether the air could not be built. The cause has been logged.
    bool has_failed() const { return d_has_failed; }

    /// Call it after changing a stream.
    void notify() { d_changed.notify_all(); }

    /// Waits until `is_ready`, or until `timeout_us` has passed on both the air's clock and the
    /// host's. Returns is_ready().
    bool wait_until(lock_type& lock, long timeout_us, const std::function<bool()>& is_ready);

    void overflow(stream_state& stream);
    void save_truth();

private:
    using clock = std::chrono::steady_clock;

    void run();
    void follow_host_clock();
    bool is_streaming() const;
    void start_air();
    void stop_air();
    bool is_behind(const stream_state& stream, int step_length) const;
    void step_air(int step_length);
    void log_event(const core::virtual_device& device, const char* event,
                   const std::string& detail);

    std::mutex d_mutex;
    std::condition_variable d_changed;
    std::list<core::virtual_device> d_devices;
    SoapySDR::Kwargs d_array_keys;
    array_arguments d_arguments;
    std::ofstream d_event_log;
    std::optional<core::virtual_air> d_air;
    long double d_air_time;
    clock::time_point d_idle_since = clock::now(); // when d_air_time held
    bool d_has_failed = false, d_is_ending = false;
    std::thread d_thread;
};

} // namespace gr::tddcal::soapy
