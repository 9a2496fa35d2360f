// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "virtual_streams.h"

#include <gnuradio/tddcal/core/estimate.h>
#include <gnuradio/tddcal/core/simulator.h>

namespace gr::tddcal::core
{

struct virtual_air_options {
    std::string coupling = "rayleigh";
    simulator_options simulation;      ///< the rate, and what relates samples to Y, are ignored
    std::optional<schedule> reference; ///< to which the SNR and the truth refer; or the default
    std::vector<fault> faults;
    double fault_time_s = 0; ///< after the start of streaming
};

/// Joins virtual devices through the simulator while they stream. Their channels are its antennas,
/// in order. The first receiver's rate and carrier are those of the air. It is not thread-safe.
class virtual_air
{
public:
    using event_handler =
        std::function<void(const virtual_device&, const char* event, const std::string& detail)>;

    /// Throws std::invalid_argument if the options do not fit the devices.
    virtual_air(std::vector<virtual_device*> devices, const virtual_air_options& options,
                const virtual_rx_stream* first_receiver, long double air_time);

    double get_sample_rate() const { return d_schedule.sample_rate(); }
    long double get_air_time() const;
    double get_elapsed_s() const;

    /// Runs the streams and the devices' clocks for `count` samples.
    void step(int count, const std::vector<virtual_tx_stream*>& transmitters,
              const std::vector<virtual_rx_stream*>& receivers, const event_handler& on_event);

    /// The true f of the streams as they are now, in device time.
    estimate compute_truth() const;

private:
    int get_first_antenna(const virtual_device& device) const;

    /// The chain's carrier minus the air's; empty if the chain exchanges no signal with the air.
    std::optional<double> get_carrier_offset(const virtual_device& device,
                                             const direction_settings& direction,
                                             std::size_t channel) const;
    void transmit(virtual_tx_stream& stream, const event_handler& on_event);
    void radiate(virtual_tx_stream& stream, const tx_run& run, int offset);
    void propagate();

    std::vector<virtual_device*> d_devices;
    virtual_air_options d_options;
    double d_carrier_hz;
    schedule d_schedule;
    simulator d_simulator;
    const std::int64_t d_start;
    std::int64_t d_tx_position, d_rx_position; // air samples
    bool d_has_faults = false;
    matrix<cf32> d_transmitted;
    matrix<std::uint8_t> d_keyed;
    std::vector<std::vector<cf32>> d_leakage; // per antenna, from d_rx_position on
    matrix<cf32> d_received;                  // ends at d_rx_position
};

} // namespace gr::tddcal::core
