// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/link_modem.h>

#include "fft.h"
#include "pilot_detection.h"

namespace gr::tddcal::core
{

modulated_slot modulate_slot(const link_format& link, direction slot,
                             const std::vector<matrix<cf32>>& bursts)
{
    const int size = link.fft_size(), prefix = link.options().cyclic_prefix;
    modulated_slot result{{static_cast<int>(bursts.size()), link.get_slot_length(slot)}};
    matrix<cf32>& samples = result.samples;
    fft transform(size);
    for (int channel = 0; channel < samples.rows(); ++channel) {
        check_burst(link, slot, bursts[channel]);
        cf32* out = samples.row(channel) + link.guard_length();
        for (int symbol = 0; symbol < bursts[channel].rows(); ++symbol) {
            link.insert_carriers(bursts[channel].row(symbol), transform.input());
            std::rotate(transform.input(), transform.input() + size / 2, transform.input() + size);
            const cf32* body = transform.backward();
            out = std::copy_n(body, size, std::copy_n(body + size - prefix, prefix, out));
        }
    }
    double peak_power = 0;
    for (std::size_t index = 0; index < samples.size(); ++index)
        peak_power = std::max(peak_power, std::norm(cf64(samples.data()[index])));
    if (peak_power > 1) {
        result.scale = (1 - std::numeric_limits<float>::epsilon()) / std::sqrt(peak_power);
        std::for_each_n(samples.data(), samples.size(),
                        [&](cf32& sample) { sample *= static_cast<float>(result.scale); });
    }
    return result;
}

slot_demodulator::slot_demodulator(link_format link, direction slot)
    : d_link(std::move(link)), d_slot(slot), d_offset(d_link.get_slot_start(slot)),
      d_start(d_offset), d_samples(slot == direction::uplink ? d_link.antennas() : d_link.users(),
                                   d_link.get_slot_length(slot)),
      d_channels(d_samples.rows())
{
}

void slot_demodulator::select_slot(std::int64_t earliest)
{
    const std::int64_t period = d_link.plan().period_length();
    d_start = d_offset + (earliest - d_offset + period - 1) / period * period;
    for (channel_state& state : d_channels)
        state.filled = 0;
}

void slot_demodulator::set_time(int channel, std::int64_t sample, double fraction)
{
    channel_state& state = d_channels.at(channel);
    const bool is_set_back = sample < state.time;
    state.time = sample;
    state.fraction = fraction;
    if (is_set_back)
        select_slot(sample);
}

std::size_t slot_demodulator::push(int channel, const cf32* samples, std::size_t count)
{
    channel_state& state = d_channels.at(channel);
    if (state.filled == d_samples.cols())
        return 0;
    if (state.time > d_start + state.filled) // part of the slot was lost
        select_slot(state.time);
    const auto skipped = std::min<std::size_t>(count, d_start + state.filled - state.time);
    const auto copied = std::min<std::size_t>(count - skipped, d_samples.cols() - state.filled);
    std::copy_n(samples + skipped, copied, d_samples.row(channel) + state.filled);
    state.filled += static_cast<int>(copied);
    state.time += static_cast<std::int64_t>(skipped + copied);
    return skipped + copied;
}

/// Returns the index at which the first symbol's cyclic prefix starts.
int slot_demodulator::find_timing(int first_channel, int end_channel) const
{
    const int size = d_link.fft_size(), prefix = d_link.options().cyclic_prefix;
    const int earliest = d_link.guard_length() - size / 2;
    std::vector<cf64> products(size + prefix);
    for (int channel = first_channel; channel < end_channel; ++channel)
        for (int symbol = 0; symbol < d_link.get_symbol_count(d_slot); ++symbol) {
            const cf32* in = d_samples.row(channel) + earliest + symbol * d_link.symbol_length();
            for (int index = 0; index < size + prefix; ++index)
                products[index] += in[index] * std::conj(in[index + size]);
        }
    cf64 correlation = 0;
    std::pair<double, int> best{0, size / 2};
    for (int index = 0; index < size + prefix; ++index) {
        correlation += products[index] - (index < prefix ? 0 : products[index - prefix]);
        if (index + 1 >= prefix && std::norm(correlation) > best.first)
            best = {std::norm(correlation), index + 1 - prefix};
    }
    return earliest + best.second;
}

std::optional<std::vector<matrix<cf32>>> slot_demodulator::take_bursts()
{
    for (const channel_state& state : d_channels)
        if (state.filled < d_samples.cols())
            return {};
    const int size = d_link.fft_size(), prefix = d_link.options().cyclic_prefix;
    const int advance = prefix / 2; // of the FFT window: room for earlier and later paths alike
    const auto& bins = d_link.options().carriers;
    std::vector<matrix<cf32>> bursts;
    fft transform(size);
    int timing = d_slot == direction::uplink ? find_timing(0, channels()) : 0;
    for (int channel = 0; channel < channels(); ++channel) {
        if (d_slot == direction::downlink)
            timing = find_timing(channel, channel + 1);
        const double delay = advance - d_channels[channel].fraction;
        std::vector<cf32> ramp(bins.size());
        for (std::size_t carrier = 0; carrier < bins.size(); ++carrier)
            ramp[carrier] = std::polar(1.0 / size, 2 * M_PI * bins[carrier] * delay / size);
        auto& burst = bursts.emplace_back(d_link.get_symbol_count(d_slot), d_link.carrier_count());
        const cf32* in = d_samples.row(channel) + timing + prefix - advance;
        for (int symbol = 0; symbol < burst.rows(); ++symbol, in += d_link.symbol_length()) {
            std::copy_n(in, size, transform.input());
            const cf32* spectrum = transform.forward();
            for (int carrier = 0; carrier < burst.cols(); ++carrier)
                burst(symbol, carrier) = spectrum[(bins[carrier] + size) % size] * ramp[carrier];
        }
    }
    select_slot(d_start + 1);
    return bursts;
}

} // namespace gr::tddcal::core
