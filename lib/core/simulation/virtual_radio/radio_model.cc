// SPDX-License-Identifier: GPL-3.0-or-later
#include "radio_model.h"

#include "refuse.h"

#include <gnuradio/tddcal/core/types.h>

#include <cmath>

namespace gr::tddcal::core
{
namespace
{

radio_model make_generic()
{
    radio_model model;
    model.name = model.hardware_key = "generic";
    model.max_channel_count = max_antennas;
    model.tx.gain_db = model.rx.gain_db = {0, 60, 0.5};
    model.lo_hz = {1e6, 100e9, 0};
    model.sample_rate = {1e3, 500e6, 0};
    model.time_sources.emplace_back("sfp0"); // White Rabbit, as on an N3xx
    return model;
}

/// With UBX-160 daughterboards. More than two channels stand for several boards.
radio_model make_x310()
{
    radio_model model = make_generic();
    model.name = "x310";
    model.hardware_key = "X310";
    model.tx.gain_db = model.rx.gain_db = {0, 31.5, 0.5};
    model.rx.ports = {"TX/RX", "RX2"};
    model.rx.initial_port = "RX2";
    model.lo_hz = {10e6, 6e9, 50e6 / 4095}; // a fractional-N synthesiser with a 12-bit modulus
    model.master_clock_hz = 200e6;
    model.sample_rate = {200e6 / 1024, 200e6, 0};
    model.oscillator_ppm = 2.5;
    model.time_sources = {"internal", "external"};
    model.has_agc = false;
    return model;
}

/// An X310 but for the ports of UHD's zbx_constants.hpp, the gains and the channel count.
radio_model make_x410()
{
    radio_model model = make_x310();
    model.name = model.hardware_key = "x410";
    model.default_channel_count = 4;
    model.tx = {{0, 60, 1}, 0, {"TX/RX0", "CAL_LOOPBACK"}, "TX/RX0", "TX/RX0"};
    model.rx = {{0, 60, 1}, 0, {"TX/RX0", "RX1", "CAL_LOOPBACK", "TERMINATION"}, "RX1", "TX/RX0"};
    return model;
}

/// UHD's b200_impl.cpp and ad9361_device.cpp.
radio_model make_b2xx(const char* name, const char* hardware_key, int channel_count)
{
    radio_model model = make_x310();
    model.name = name;
    model.hardware_key = hardware_key;
    model.default_channel_count = model.max_channel_count = channel_count;
    model.tx.gain_db = {0, 89.75, 0.25};
    model.rx.gain_db = {0, 76, 1};
    model.lo_hz = {50e6, 6e9, 80e6 / 8388593 / 2}; // the AD9361's modulus, at 3 to 6 GHz
    model.master_clock_hz = 16e6;
    model.sample_rate = {31250, 61.44e6, 0};
    model.oscillator_ppm = 2;
    model.time_sources = {"none", "internal", "external"};
    model.has_automatic_master_clock = model.has_single_tx_stream = model.has_agc = true;
    model.has_single_reference_input = model.name == "b200mini";
    return model;
}

radio_model make_full_duplex(const char* name, const char* hardware_key)
{
    radio_model model = make_generic();
    model.name = name;
    model.hardware_key = hardware_key;
    model.max_channel_count = 2;
    model.sample_rate = {520834, 61.44e6, 0};
    model.time_sources = {};
    model.has_single_tx_stream = model.has_separate_ports = model.drops_queue_on_stop = true;
    model.has_automatic_dc_removal = false;
    return model;
}

/// LimeSuite's lms7_device.cpp and Streamer.cpp.
radio_model make_limesdr()
{
    radio_model model = make_full_duplex("limesdr", "LimeSDR-USB");
    model.tx = {{-12, 64, 1}, 55, {"NONE", "BAND1", "BAND2"}, "BAND1", "BAND1"};
    model.rx = {{-12, 61, 1}, 32, {"NONE", "LNAH", "LNAL", "LNAW"}, "LNAL", "LNAH"};
    model.lo_hz = {30e6, 3.8e9, 0};
    model.sample_rate.minimum = 100e3;
    model.oscillator_ppm = 0.25;
    model.tx_queue_length = 4194304;
    model.has_queue_argument = model.has_automatic_dc_removal = true;
    model.has_agc = false;
    return model;
}

/// The bladeRF 2.0 micro, through SoapyBladeRF.
radio_model make_bladerf()
{
    radio_model model = make_full_duplex("bladerf", "bladerf2");
    model.tx = {{-23, 66, 1}, 60, {"TX"}, "TX", "TX"};
    model.rx = {{-15, 60, 1}, 60, {"RX"}, "RX", "RX"};
    model.lo_hz = {70e6, 6e9, 0};
    model.clock_sources = {"internal", "ref_in"};
    model.tx_queue_length = 32 * 4096;
    model.is_agc_initially_on = true;
    return model;
}

/// SoapyPlutoSDR.
radio_model make_pluto()
{
    radio_model model = make_full_duplex("pluto", "ADALM-PLUTO");
    model.default_channel_count = model.max_channel_count = 1;
    model.tx = {{0, 89, 0.25}, 79, {"A"}, "A", "A"};
    model.rx = {{0, 73, 1}, 71, {"A_BALANCED"}, "A_BALANCED", "A_BALANCED"};
    model.lo_hz = {70e6, 6e9, 0};
    model.oscillator_ppm = 25;
    model.clock_sources = {};
    model.has_hardware_time = false;
    model.is_agc_initially_on = true;
    return model;
}

} // namespace

double value_range::coerce(double value) const
{
    return std::clamp(step > 0 ? std::round(value / step) * step : value, minimum, maximum);
}

const radio_model& find_radio_model(const std::string& name)
{
    static const std::vector<radio_model> models{make_generic(),
                                                 make_x310(),
                                                 make_x410(),
                                                 make_b2xx("b200", "B200", 1),
                                                 make_b2xx("b200mini", "B200mini", 1),
                                                 make_b2xx("b210", "B210", 2),
                                                 make_limesdr(),
                                                 make_bladerf(),
                                                 make_pluto()};
    std::vector<std::string> names;
    for (const radio_model& model : models)
        if (names.emplace_back(model.name) == name)
            return model;
    refuse("model is '{}'; it must be one of {}", name, fmt::join(names, ", "));
}

} // namespace gr::tddcal::core
