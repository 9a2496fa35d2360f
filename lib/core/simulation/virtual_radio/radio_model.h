// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gr::tddcal::core
{

struct value_range {
    double minimum = 0, maximum = 0;
    double step = 0; ///< 0 for continuous

    /// Clips `value` and rounds it to a step, as drivers do without an error.
    double coerce(double value) const;
};

/// The transmit or the receive side of a model.
struct direction_model {
    value_range gain_db;
    double initial_gain_db = 0;
    std::vector<std::string> ports{"TX/RX"};
    std::string initial_port = "TX/RX";
    std::string connected_port = "TX/RX"; ///< where the virtual antenna is
};

/// The behaviour of one kind of radio, from the source of its driver.
struct radio_model {
    std::string name;
    std::string hardware_key; ///< UHD's mboard_id
    int default_channel_count = 2, max_channel_count = 2;
    direction_model tx, rx;
    value_range lo_hz;
    value_range sample_rate;
    double master_clock_hz = 0; ///< the rate is this over an integer; 0 for any rate
    double oscillator_ppm = 2;  ///< the largest error without an external reference
    std::vector<std::string> clock_sources{"internal", "external"};
    std::vector<std::string> time_sources{"internal", "external"}; ///< empty without a PPS input
    std::int64_t tx_queue_length = 65536;                          ///< samples

    bool has_automatic_master_clock = false; ///< it follows the rate and the channel count
    bool has_single_reference_input = false; ///< for either 10 MHz or PPS
    bool has_single_tx_stream = false;
    bool has_hardware_time = true;
    bool has_agc = true, is_agc_initially_on = false;
    bool has_automatic_dc_removal = true;
    bool has_separate_ports = false; ///< so an antenna needs a duplexer
    bool has_queue_argument = false; ///< the stream argument bufferLength
    bool drops_queue_on_stop = false;
};

/// Throws std::invalid_argument, with the known names, if there is no such model.
const radio_model& find_radio_model(const std::string& name);

} // namespace gr::tddcal::core
