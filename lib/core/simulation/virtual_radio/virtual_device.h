// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "radio_model.h"

#include <gnuradio/tddcal/core/bursts.h>

namespace gr::tddcal::core
{

struct virtual_device_options {
    std::string model = "generic";
    int serial = 0;                   ///< orders the devices of an array
    std::optional<int> channel_count; ///< default: the model's
    std::optional<bool> is_duplexed;  ///< it receives while it transmits; default: the model's
    bool has_reference_cable = true, has_pps_cable = true;
    std::optional<double> start_fraction; ///< of a sample, in its time; default: from `serial`
    std::optional<double> master_clock_hz;
    std::optional<std::int64_t> tx_queue_length;
};

/// One transmit or receive chain.
struct chain_settings {
    double gain_db = 0;
    double lo_hz = 1e9;
    double dsp_hz = 0; ///< the carrier minus the LO; this oscillator restarts with each stream
    double bandwidth_hz = 0;
    std::string port;
    bool is_agc_on = false, is_dc_removal_on = false;
    cf32 stream_phase = 1; ///< what the last restart of the oscillator added to the chain

    double get_carrier() const { return lo_hz + dsp_hz; }
};

/// One direction of a device.
struct direction_settings {
    const direction_model& model;
    std::vector<chain_settings> chains;
    double sample_rate = 1e6;

    void set_port(std::size_t channel, const std::string& port);
};

/// The settings and the clock of one virtual radio. "Air time" is the true time in seconds, and the
/// external PPS comes at its integers. Invalid settings throw std::invalid_argument.
class virtual_device
{
public:
    virtual_device(const virtual_device_options& options, long double air_time);

    const radio_model& model;
    const virtual_device_options options;
    direction_settings tx, rx;

    int get_channel_count() const { return static_cast<int>(rx.chains.size()); }
    bool is_duplexed() const { return options.is_duplexed.value_or(model.has_separate_ports); }

    void set_sample_rate(direction_settings& direction, double sample_rate);
    double get_master_clock() const { return d_master_clock_hz; }
    void pin_master_clock(double frequency_hz);

    /// A B2xx chooses its master clock again when it makes a streamer.
    void prepare_stream(int channel_count);

    const std::string& get_clock_source() const { return d_clock_source; }
    const std::string& get_time_source() const { return d_time_source; }
    void set_clock_source(const std::string& name);
    void set_time_source(const std::string& name);
    bool is_reference_locked() const;

    /// The relative frequency error of its oscillator; 0 if locked.
    double get_oscillator_error() const;

    /// Moves the clock on, and latches or sets the time at each PPS edge on the way.
    void advance_to(long double air_time);

    /// The device's sample number minus the air's.
    std::int64_t get_sample_offset(double sample_rate) const;

    std::int64_t get_time_ns() const;
    std::int64_t get_last_pps_time_ns() const;
    void set_time_ns(std::int64_t time_ns);
    void set_next_pps_time_ns(std::int64_t time_ns);

private:
    void select_master_clock(double sample_rate, int channel_count);
    void change_master_clock(double frequency_hz);
    void check_reference_inputs(const std::string& clock, const std::string& time) const;

    /// A number in [0, 1) that differs between devices, and is 0 for serial 0.
    double get_unit_variation() const;

    long double d_air_time;
    long double d_time_offset_s; // device time minus air time
    long double d_last_pps_time_s = 0;
    std::optional<long double> d_next_pps_time_s;
    double d_master_clock_hz;
    bool d_is_master_clock_automatic;
    std::string d_clock_source = "internal", d_time_source = "internal";
};

/// Conversions between SoapySDR's nanoseconds and samples.
std::int64_t convert_to_ns(sample_position position, double sample_rate);
sample_position convert_from_ns(std::int64_t time_ns, double sample_rate);

} // namespace gr::tddcal::core
