// SPDX-License-Identifier: GPL-3.0-or-later
#include "virtual_air.h"

#include <fmt/format.h>

#include <cmath>

namespace gr::tddcal::core
{
namespace
{
// As in the simulated USRP's defaults.
constexpr int loopback_latency = 24; // samples from a burst's time to its reception
constexpr int tx_settling = 32;      // samples over which a transmitter turns on

constexpr int history_length = 2 * virtual_rx_stream::filter_reach;
constexpr double carrier_rounding_hz = 1e-3; // of LO plus DSP frequency, in doubles

int count_antennas(const std::vector<virtual_device*>& devices)
{
    int count = 0;
    for (const virtual_device* device : devices)
        count += device->get_channel_count();
    return count;
}

/// The simulator needs two antennas, so a lone channel gets a neighbour that no device drives.
schedule make_schedule(int antenna_count, const virtual_air_options& options, double sample_rate)
{
    schedule_options parameters =
        options.reference ? options.reference->options() : schedule_options();
    parameters.sample_rate = sample_rate;
    parameters.period = 0;
    parameters.check_slots = 0;
    return schedule(grouping::single(std::max(antenna_count, 2)), parameters);
}

simulator make_simulator(const schedule& plan, virtual_air_options options, double carrier_hz)
{
    options.simulation.match(plan);
    simulator result(coupling::named(options.coupling, plan.antennas(), plan.sample_rate(),
                                     carrier_hz, options.simulation.seed),
                     options.simulation);
    result.set_faults(options.faults); // throws now if one names no antenna
    result.set_faults({});
    return result;
}

/// Multiplies by an oscillator whose phase is 0 at air sample 0.
void shift_frequency(cf32* samples, int count, std::int64_t position, double offset_hz,
                     double sample_rate)
{
    if (std::abs(offset_hz) < carrier_rounding_hz)
        return;
    cf64 phasor = device_time::of_sample(position, sample_rate).oscillator(offset_hz);
    const cf64 increment = std::polar(1.0, 2 * M_PI * offset_hz / sample_rate);
    for (int n = 0; n < count; ++n, phasor *= increment)
        samples[n] *= cf32(phasor);
}

template <typename T>
std::vector<T*> get_rows(matrix<T>& values, int first_column = 0)
{
    std::vector<T*> rows(values.rows());
    for (int row = 0; row < values.rows(); ++row)
        rows[row] = values.row(row) + first_column;
    return rows;
}

const direction_settings& get_tuning(const std::vector<virtual_device*>& devices,
                                     const virtual_rx_stream* receiver)
{
    return receiver != nullptr ? receiver->device.rx : devices.front()->tx;
}
} // namespace

virtual_air::virtual_air(std::vector<virtual_device*> devices, const virtual_air_options& options,
                         const virtual_rx_stream* first_receiver, long double air_time)
    : d_devices(std::move(devices)), d_options(options),
      d_carrier_hz(get_tuning(d_devices, first_receiver)
                       .chains[first_receiver != nullptr ? first_receiver->channels.front() : 0]
                       .get_carrier()),
      d_schedule(make_schedule(count_antennas(d_devices), options,
                               get_tuning(d_devices, first_receiver).sample_rate)),
      d_simulator(make_simulator(d_schedule, options, d_carrier_hz)),
      d_start(std::llround(air_time * get_sample_rate())), d_tx_position(d_start),
      d_rx_position(d_start + loopback_latency), d_leakage(d_schedule.antennas()),
      d_received(d_schedule.antennas(), history_length)
{
}

long double virtual_air::get_air_time() const
{
    return static_cast<long double>(d_tx_position) / get_sample_rate();
}

double virtual_air::get_elapsed_s() const
{
    return static_cast<double>(d_tx_position - d_start) / get_sample_rate();
}

int virtual_air::get_first_antenna(const virtual_device& device) const
{
    return count_antennas(
        {d_devices.begin(), std::find(d_devices.begin(), d_devices.end(), &device)});
}

std::optional<double> virtual_air::get_carrier_offset(const virtual_device& device,
                                                      const direction_settings& direction,
                                                      std::size_t channel) const
{
    const chain_settings& chain = direction.chains[channel];
    const double error = device.get_oscillator_error() - d_devices.front()->get_oscillator_error();
    const double offset = chain.get_carrier() - d_carrier_hz + error * chain.get_carrier();
    if (chain.port != direction.model.connected_port ||
        direction.sample_rate != get_sample_rate() || std::abs(offset) > get_sample_rate() / 2)
        return {};
    return offset;
}

void virtual_air::radiate(virtual_tx_stream& stream, const tx_run& run, int offset)
{
    virtual_device& device = stream.device;
    for (std::size_t row = 0; row < stream.channels.size(); ++row) {
        const std::size_t channel = stream.channels[row];
        const int antenna = get_first_antenna(device) + static_cast<int>(channel);
        chain_settings& chain = device.tx.chains[channel];
        // The sender of a timed burst can cancel the restart of the oscillator, so the truth
        // includes that phase only for untimed streams.
        const cf32 restart_phase = std::conj(
            device_time::of_sample(run.burst_start, get_sample_rate()).oscillator(chain.dsp_hz));
        if (run.time == run.burst_start)
            chain.stream_phase = run.packet.time ? 1 : restart_phase;
        if (!device.is_duplexed())
            std::fill_n(d_keyed.row(antenna) + offset, run.count, 1);
        if (const auto carrier_offset = get_carrier_offset(device, device.tx, channel)) {
            cf32* out = d_transmitted.row(antenna) + offset;
            run.render(static_cast<int>(row), compute_tx_amplitude(chain) * restart_phase,
                       tx_settling, out);
            shift_frequency(out, run.count, d_tx_position + offset, *carrier_offset,
                            get_sample_rate());
        }
    }
}

void virtual_air::transmit(virtual_tx_stream& stream, const event_handler& on_event)
{
    constexpr std::size_t max_event_count = 1000; // nothing need ever read them
    const std::int64_t start = d_tx_position + stream.device.get_sample_offset(get_sample_rate());
    bool has_signal = false;
    stream.queue.play(
        start, d_transmitted.cols(),
        [&](const tx_run& run) {
            radiate(stream, run, static_cast<int>(run.time - start));
            for (int row = 0; row < run.packet.samples.rows() && !has_signal; ++row) {
                const cf32* first = run.packet.samples.row(row) + run.packet_offset;
                has_signal =
                    std::any_of(first, first + run.count, [](cf32 x) { return x != 0.0F; });
            }
        },
        [&](tx_event event, std::int64_t time) {
            if (stream.events.size() < max_event_count)
                stream.events.emplace_back(event, convert_to_ns({time, 0}, get_sample_rate()));
            if (event != tx_event::burst_ack)
                on_event(stream.device, get_event_name(event), "");
        });
    if (has_signal)
        on_event(stream.device, "transmit",
                 fmt::format("{}", stream.device.tx.chains[stream.channels.front()].gain_db));
}

/// A duplexer leaks as much of its own transmitter as a mean link carries.
void virtual_air::propagate()
{
    const int count = d_transmitted.cols();
    d_simulator.write(get_rows(d_transmitted).data(), count, get_rows(d_keyed).data());
    const auto ready_count = static_cast<int>(d_simulator.available());
    auto received = matrix<cf32>::unfilled(d_received.rows(), history_length + ready_count);
    d_simulator.read(get_rows(received, history_length).data(), ready_count);
    const auto leakage_gain = static_cast<float>(std::sqrt(d_simulator.link_power()));
    for (int antenna = 0; antenna < received.rows(); ++antenna) {
        std::copy_n(d_received.row(antenna) + d_received.cols() - history_length, history_length,
                    received.row(antenna));
        auto& leakage = d_leakage[antenna];
        for (int n = 0; n < count; ++n)
            leakage.push_back(d_keyed(antenna, n) != 0 ? 0
                                                       : leakage_gain * d_transmitted(antenna, n));
        for (int n = 0; n < ready_count; ++n)
            received(antenna, history_length + n) += leakage[n];
        leakage.erase(leakage.begin(), leakage.begin() + ready_count);
    }
    d_received = std::move(received);
}

void virtual_air::step(int count, const std::vector<virtual_tx_stream*>& transmitters,
                       const std::vector<virtual_rx_stream*>& receivers,
                       const event_handler& on_event)
{
    if (!d_has_faults && get_elapsed_s() >= d_options.fault_time_s) {
        d_simulator.set_faults(d_options.faults);
        d_has_faults = true;
    }
    d_transmitted = matrix<cf32>(d_schedule.antennas(), count);
    d_keyed = matrix<std::uint8_t>(d_schedule.antennas(), count);
    for (virtual_tx_stream* stream : transmitters)
        transmit(*stream, on_event);

    std::vector<std::optional<double>> rx_offsets;
    for (const virtual_device* device : d_devices)
        for (std::size_t channel = 0; channel < device->rx.chains.size(); ++channel)
            if (!rx_offsets.emplace_back(get_carrier_offset(*device, device->rx, channel))) {
                const int antenna = static_cast<int>(rx_offsets.size()) - 1;
                std::fill_n(d_keyed.row(antenna), count, 1); // it receives only noise
            }
    propagate();
    const int ready_count = d_received.cols() - history_length;
    for (int antenna = 0; antenna < static_cast<int>(rx_offsets.size()); ++antenna)
        shift_frequency(d_received.row(antenna) + history_length, ready_count, d_rx_position,
                        -rx_offsets[antenna].value_or(0), get_sample_rate());
    d_tx_position += count;
    d_rx_position += ready_count;

    const auto rows = get_rows(d_received);
    for (virtual_rx_stream* stream : receivers)
        stream->sample_air({&rows[get_first_antenna(stream->device)],
                            d_rx_position - d_received.cols(), d_rx_position});
    for (virtual_device* device : d_devices)
        device->advance_to(get_air_time());
}

estimate virtual_air::compute_truth() const
{
    estimate truth;
    truth.method = "truth";
    truth.frequencies = d_schedule.frequencies();
    truth.f = d_simulator.true_f(truth.frequencies);
    truth.std = matrix<double>(truth.rows(), truth.antennas());
    truth.converged.assign(truth.rows(), 1);
    truth.usable.assign(truth.antennas(), 1);
    truth.setup.carrier = d_carrier_hz;
    truth.setup.sample_rate = get_sample_rate();
    std::vector<cf64> ratios;
    for (const virtual_device* device : d_devices)
        for (int channel = 0; channel < device->get_channel_count(); ++channel) {
            const chain_settings &tx = device->tx.chains[channel], &rx = device->rx.chains[channel];
            ratios.emplace_back(compute_tx_amplitude(tx) * tx.stream_phase /
                                (compute_rx_amplitude(rx) * rx.stream_phase));
        }
    for (int row = 0; row < truth.rows(); ++row)
        for (int antenna = 1; antenna < static_cast<int>(ratios.size()); ++antenna)
            truth.f(row, antenna) *= ratios[antenna] / ratios.front();
    return truth;
}

} // namespace gr::tddcal::core
