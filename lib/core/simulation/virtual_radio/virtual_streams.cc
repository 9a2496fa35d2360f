// SPDX-License-Identifier: GPL-3.0-or-later
#include "virtual_streams.h"

#include <cmath>

namespace gr::tddcal::core
{
namespace
{
constexpr double nominal_tx_gain_db = 10, nominal_rx_gain_db = 20;
constexpr std::int64_t overflow_restart_delay_ns = 50'000'000; // UHD's OVERRUN_RESTART_DELAY
constexpr std::int64_t agc_step_interval = 1000;               // samples between its 6 dB steps

/// A Kaiser-windowed sinc that advances by `fraction` samples. With 33 taps and this beta, its
/// error is under -80 dB up to 0.4 of the sample rate.
std::vector<float> design_fractional_delay(double fraction)
{
    constexpr double beta = 9;
    constexpr int reach = virtual_rx_stream::filter_reach;
    std::vector<float> taps;
    for (int tap = -reach; tap <= reach; ++tap) {
        const double x = tap - fraction;
        const double window =
            std::cyl_bessel_i(0, beta * std::sqrt(1 - x * x / ((reach + 1) * (reach + 1)))) /
            std::cyl_bessel_i(0, beta);
        taps.push_back(static_cast<float>(x == 0 ? 1 : window * std::sin(M_PI * x) / (M_PI * x)));
    }
    return taps;
}

float convert_db_to_amplitude(double db) { return static_cast<float>(std::pow(10, db / 20)); }
} // namespace

float compute_tx_amplitude(const chain_settings& chain)
{
    return convert_db_to_amplitude(chain.gain_db - nominal_tx_gain_db);
}

float compute_rx_amplitude(const chain_settings& chain)
{
    return convert_db_to_amplitude(chain.gain_db - nominal_rx_gain_db);
}

virtual_rx_stream::virtual_rx_stream(virtual_device& owner,
                                     std::vector<std::size_t> channel_indices)
    : device(owner), channels(std::move(channel_indices))
{
}

void virtual_rx_stream::start_at(std::int64_t time_ns)
{
    stop();
    const double rate = device.rx.sample_rate;
    const sample_position start = convert_from_ns(time_ns, rate);
    d_position = d_end = start.index - device.get_sample_offset(rate);
    d_fraction = start.fraction;
    d_taps = design_fractional_delay(d_fraction);
    d_is_active = true;
    for (const std::size_t channel : channels) {
        chain_settings& chain = device.rx.chains[channel];
        chain.stream_phase =
            device_time::of_sample(start.index, rate, start.fraction).oscillator(chain.dsp_hz);
    }
}

void virtual_rx_stream::stop()
{
    d_is_active = d_has_overflowed = false;
    d_fifo.clear();
    d_read_count = 0;
    d_position = d_end;
}

void virtual_rx_stream::overflow()
{
    start_at(device.get_time_ns() + overflow_restart_delay_ns);
    d_has_overflowed = true;
}

void virtual_rx_stream::filter_channel(const cf32* in, const chain_settings& chain, int count,
                                       cf32* out) const
{
    constexpr float negligible_tap = 1e-9F; // all but one are, without a fraction
    for (int tap = -filter_reach; tap <= filter_reach; ++tap)
        if (const float weight = d_taps[tap + filter_reach]; std::abs(weight) > negligible_tap)
            for (int n = 0; n < count; ++n)
                out[n] += weight * in[n + tap];
    const cf32 gain = compute_rx_amplitude(chain) * chain.stream_phase;
    for (int n = 0; n < count; ++n) {
        const bool is_attenuated = chain.is_agc_on && (d_end + n) / agc_step_interval % 2 == 1;
        const cf32 x = out[n] * (is_attenuated ? gain / 2.0F : gain);
        out[n] = {std::clamp(x.real(), -1.0F, 1.0F), std::clamp(x.imag(), -1.0F, 1.0F)};
    }
}

void virtual_rx_stream::sample_air(const air_block& air)
{
    if (!d_is_active || d_end >= air.end - filter_reach)
        return;
    if (d_end < air.start + filter_reach) // the air began after this stream's start time
        d_position = d_end = air.start + filter_reach;
    const auto count = static_cast<int>(air.end - filter_reach - d_end);
    auto& block = d_fifo.emplace_back(static_cast<int>(channels.size()), count);
    for (int row = 0; row < block.rows(); ++row)
        filter_channel(air.antennas[channels[row]] + (d_end - air.start),
                       device.rx.chains[channels[row]], count, block.row(row));
    d_end += count;
}

std::int64_t virtual_rx_stream::get_next_time_ns() const
{
    const double rate = device.rx.sample_rate;
    return convert_to_ns({d_position + device.get_sample_offset(rate), d_fraction}, rate);
}

int virtual_rx_stream::read(cf32* const* out, int max_count)
{
    int total = 0;
    while (total < max_count && !d_fifo.empty()) {
        const matrix<cf32>& block = d_fifo.front();
        const int count = std::min(max_count - total, block.cols() - d_read_count);
        for (int row = 0; row < block.rows(); ++row)
            std::copy_n(block.row(row) + d_read_count, count, out[row] + total);
        total += count;
        if ((d_read_count += count) == block.cols()) {
            d_fifo.pop_front();
            d_read_count = 0;
        }
    }
    d_position += total;
    return total;
}

} // namespace gr::tddcal::core
