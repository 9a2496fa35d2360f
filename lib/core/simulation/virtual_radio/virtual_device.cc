// SPDX-License-Identifier: GPL-3.0-or-later
#include "virtual_device.h"

#include "refuse.h"

#include <cmath>
#include <utility>

namespace gr::tddcal::core
{
namespace
{
constexpr std::int64_t ns_per_second = 1'000'000'000;
constexpr double ad9361_max_clock_hz = 61.44e6; // shared among the channels of a streamer
constexpr double golden_ratio_fraction = 0.6180339887498949; // its multiples fill [0, 1) evenly
constexpr double power_up_spread_s = 100; // between the clocks of devices that were never set
constexpr double relock_spread_s = 0.3;   // between devices, in the time that a new clock takes

void check_choice(const char* setting, const std::string& name,
                  const std::vector<std::string>& choices)
{
    if (std::find(choices.begin(), choices.end(), name) == choices.end())
        refuse("the {} is '{}'; this radio has [{}]", setting, name, fmt::join(choices, ", "));
}

direction_settings make_direction(const radio_model& model, const direction_model& direction,
                                  const virtual_device_options& options)
{
    const int count = options.channel_count.value_or(model.default_channel_count);
    if (count < 1 || count > model.max_channel_count)
        refuse("channels is {}; model {} has 1 to {}", count, model.name, model.max_channel_count);
    chain_settings chain;
    chain.gain_db = direction.initial_gain_db;
    chain.port = direction.initial_port;
    chain.is_agc_on = model.is_agc_initially_on && &direction == &model.rx;
    return {direction, std::vector(count, chain)};
}
} // namespace

void direction_settings::set_port(std::size_t channel, const std::string& port)
{
    check_choice("antenna port", port, model.ports);
    chains.at(channel).port = port;
}

virtual_device::virtual_device(const virtual_device_options& device_options, long double air_time)
    : model(find_radio_model(device_options.model)), options(device_options),
      tx(make_direction(model, model.tx, options)), rx(make_direction(model, model.rx, options)),
      d_air_time(air_time), d_time_offset_s(1 + power_up_spread_s * get_unit_variation()),
      d_master_clock_hz(options.master_clock_hz.value_or(model.master_clock_hz)),
      d_is_master_clock_automatic(model.has_automatic_master_clock && !options.master_clock_hz)
{
}

double virtual_device::get_unit_variation() const
{
    return std::fmod(options.serial * golden_ratio_fraction, 1);
}

void virtual_device::set_sample_rate(direction_settings& direction, double sample_rate)
{
    sample_rate = model.sample_rate.coerce(sample_rate);
    select_master_clock(sample_rate, 1);
    if (d_master_clock_hz > 0)
        sample_rate =
            d_master_clock_hz / std::max(1.0, std::round(d_master_clock_hz / sample_rate));
    direction.sample_rate = sample_rate;
}

void virtual_device::prepare_stream(int channel_count)
{
    select_master_clock(rx.sample_rate, channel_count);
    if (model.has_automatic_master_clock && d_master_clock_hz * channel_count > ad9361_max_clock_hz)
        refuse("the master clock rate is {} Hz; {} channels allow at most {} Hz", d_master_clock_hz,
               channel_count, ad9361_max_clock_hz / channel_count);
}

/// As ad936x_manager::get_auto_tick_rate: the largest power of two times the rate, but not twice.
void virtual_device::select_master_clock(double sample_rate, int channel_count)
{
    if (!d_is_master_clock_automatic)
        return;
    const double multiplier =
        std::exp2(std::floor(std::log2(ad9361_max_clock_hz / channel_count / sample_rate)));
    change_master_clock(sample_rate * (multiplier <= 2 ? 1 : multiplier));
}

void virtual_device::pin_master_clock(double frequency_hz)
{
    if (!model.has_automatic_master_clock)
        return;
    if (!(frequency_hz > 0 && frequency_hz <= ad9361_max_clock_hz))
        refuse("the master clock rate is {} Hz; it must be positive and at most {} Hz",
               frequency_hz, ad9361_max_clock_hz);
    d_is_master_clock_automatic = false;
    change_master_clock(frequency_hz);
}

/// The tick counter keeps its count, so the time is rescaled.
void virtual_device::change_master_clock(double frequency_hz)
{
    if (frequency_hz == d_master_clock_hz)
        return;
    const double scale = std::exchange(d_master_clock_hz, frequency_hz) / frequency_hz;
    d_time_offset_s = (d_air_time + d_time_offset_s) * scale - d_air_time +
                      relock_spread_s * get_unit_variation();
}

void virtual_device::check_reference_inputs(const std::string& clock, const std::string& time) const
{
    if (model.has_single_reference_input && clock == "external" && time == "external")
        refuse("external reference cannot be both a clock source and a time source");
}

void virtual_device::set_clock_source(const std::string& name)
{
    check_choice("clock source", name, model.clock_sources);
    check_reference_inputs(name, d_time_source);
    d_clock_source = name;
}

void virtual_device::set_time_source(const std::string& name)
{
    check_choice("time source", name, model.time_sources);
    check_reference_inputs(d_clock_source, name);
    d_time_source = name;
}

bool virtual_device::is_reference_locked() const
{
    return (d_clock_source != "internal" || d_time_source == "sfp0") && options.has_reference_cable;
}

double virtual_device::get_oscillator_error() const
{
    return is_reference_locked() ? 0 : model.oscillator_ppm * 1e-6 * (1 - 2 * get_unit_variation());
}

void virtual_device::advance_to(long double air_time)
{
    const bool is_external = d_time_source == "external" || d_time_source == "sfp0";
    const long double pps_phase = is_external ? 0 : (1 + get_unit_variation()) / 2;
    const long double first_edge = std::floor(d_air_time - pps_phase) + 1 + pps_phase;
    d_air_time = air_time;
    if (first_edge > air_time || d_time_source == "none" || (is_external && !options.has_pps_cable))
        return;
    if (const auto time = std::exchange(d_next_pps_time_s, {}))
        d_time_offset_s = *time - first_edge;
    d_last_pps_time_s = first_edge + std::floor(air_time - first_edge) + d_time_offset_s;
}

std::int64_t virtual_device::get_sample_offset(double sample_rate) const
{
    return std::llround(d_time_offset_s * sample_rate);
}

std::int64_t virtual_device::get_time_ns() const
{
    return convert_to_ns(
        {std::llround(d_air_time * rx.sample_rate) + get_sample_offset(rx.sample_rate),
         options.start_fraction.value_or(get_unit_variation())},
        rx.sample_rate);
}

std::int64_t virtual_device::get_last_pps_time_ns() const
{
    return std::llround(d_last_pps_time_s * ns_per_second);
}

void virtual_device::set_time_ns(std::int64_t time_ns)
{
    d_time_offset_s = static_cast<long double>(time_ns) / ns_per_second - d_air_time;
}

void virtual_device::set_next_pps_time_ns(std::int64_t time_ns)
{
    d_next_pps_time_s = static_cast<long double>(time_ns) / ns_per_second;
}

std::int64_t convert_to_ns(sample_position position, double sample_rate)
{
    const auto time = device_time::of_sample(position.index, sample_rate, position.fraction);
    return static_cast<std::int64_t>(time.seconds) * ns_per_second +
           std::llround(time.fraction * ns_per_second);
}

sample_position convert_from_ns(std::int64_t time_ns, double sample_rate)
{
    time_ns = std::max<std::int64_t>(time_ns, 0);
    const device_time time{static_cast<std::uint64_t>(time_ns / ns_per_second),
                           static_cast<double>(time_ns % ns_per_second) / ns_per_second};
    return time.to_position(sample_rate).value_or(sample_position());
}

} // namespace gr::tddcal::core
