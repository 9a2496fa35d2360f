// SPDX-License-Identifier: GPL-3.0-or-later
#include "fft.h"
#include "filter_design.h"
#include "refuse.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <deque>

namespace gr::tddcal::core
{
namespace
{

int transform_size(int antennas, int delay)
{
    if (antennas < 2 || antennas > max_antennas)
        refuse("the stream has {} antennas; 2 to {} are supported", antennas, max_antennas);
    if (delay < 0 || delay > max_fft_size / 8)
        refuse("the delay is {} samples; it must be from 0 to {}", delay, max_fft_size / 8);
    int size = 256;
    while (size < 8 * delay)
        size *= 2;
    return size;
}

} // namespace

// Overlap-save keeps only past input, so new filters hold at once and leave no transient.
struct stream_corrector::state {
    state(int antennas, side where_, int delay_)
        : where(where_), delay(delay_), transform(transform_size(antennas, delay)),
          inverse(transform.size()), past(antennas, 2 * delay), peak(transform.size()),
          power(transform.size())
    {
    }

    void filter(int antenna, const cf32* in, cf32* out, int count);
    void limit(cf32* const* out, std::size_t first, int count);

    side where;
    int delay;
    fft transform, inverse;
    matrix<cf32> past;    // (antenna, sample)
    matrix<cf32> spectra; // (antenna, bin); empty without a calibration
    std::vector<std::uint8_t> muted = std::vector<std::uint8_t>(past.rows());
    double gain = 1;
    std::uint64_t limited = 0;
    std::int64_t position = 0;                                  // of the next output sample
    std::deque<std::pair<std::int64_t, std::int64_t>> bypassed; // [first, end) of output samples
    std::vector<float> peak, power;
};

void stream_corrector::state::filter(int antenna, const cf32* in, cf32* out, int count)
{
    const int memory = past.cols();
    cf32* window = transform.input();
    std::fill(std::copy_n(in, count, std::copy_n(past.row(antenna), memory, window)),
              window + transform.size(), 0);
    std::copy_n(window + count, memory, past.row(antenna));
    if (muted[antenna] != 0)
        std::fill_n(out, count, 0);
    else if (spectra.empty())
        std::copy_n(window + delay, count, out);
    else {
        volk_32fc_x2_multiply_32fc(inverse.input(), transform.forward(), spectra.row(antenna),
                                   transform.size());
        std::copy_n(inverse.backward() + memory, count, out);
    }
    for (const auto& [first, end] : bypassed) {
        const auto from = std::clamp<std::int64_t>(first - position, 0, count),
                   to = std::clamp<std::int64_t>(end - position, from, count);
        std::copy(window + delay + from, window + delay + to, out + from);
    }
}

void stream_corrector::state::limit(cf32* const* out, std::size_t first, int count)
{
    std::fill_n(peak.begin(), count, 0);
    for (int antenna = 0; antenna < past.rows(); ++antenna) {
        volk_32fc_magnitude_squared_32f(power.data(), out[antenna] + first, count);
        for (int n = 0; n < count; ++n) // a NaN counts as infinite
            peak[n] = std::max(peak[n], power[n] < INFINITY ? power[n] : INFINITY);
    }
    constexpr float ceiling = 1 - 4e-7F; // under 1 even after rounding
    for (int n = 0; n < count; ++n) {
        if (peak[n] <= ceiling)
            continue;
        limited += peak[n] > 1 / ceiling ? 1 : 0;
        const float scale = ceiling / std::sqrt(peak[n]);
        for (int antenna = 0; antenna < past.rows(); ++antenna)
            out[antenna][first + n] = scale > 0 ? out[antenna][first + n] * scale : 0;
    }
}

stream_corrector::stream_corrector(int antennas, side where, int delay)
    : d_state(std::make_unique<state>(antennas, where, delay))
{
}

stream_corrector::stream_corrector(stream_corrector&&) noexcept = default;
stream_corrector& stream_corrector::operator=(stream_corrector&&) noexcept = default;
stream_corrector::~stream_corrector() = default;

int stream_corrector::antennas() const { return d_state->past.rows(); }
int stream_corrector::delay() const { return d_state->delay; }
double stream_corrector::gain() const { return d_state->gain; }
std::uint64_t stream_corrector::limited() const { return d_state->limited; }

void stream_corrector::load(const estimate& calibration, const radio_setup& stream)
{
    require_applicable(calibration, stream);
    if (calibration.antennas() != antennas())
        refuse("the calibration has {} antennas, but the stream has {}", calibration.antennas(),
               antennas());
    const auto rate = stream.sample_rate ? stream.sample_rate : calibration.setup.sample_rate;
    if (!rate && !calibration.frequencies.empty())
        refuse("neither the calibration nor the stream has a sample rate; give one");
    estimate at_stream_rate = calibration;
    at_stream_rate.setup.sample_rate = rate;
    const weights taps = design_filters(at_stream_rate, d_state->where, rate.value_or(1), delay());

    fft& transform = d_state->transform;
    matrix<cf32> spectra(antennas(), transform.size());
    for (int antenna = 0; antenna < antennas(); ++antenna) {
        std::fill_n(transform.input(), transform.size(), 0);
        std::transform(taps.values.row(antenna), taps.values.row(antenna + 1), transform.input(),
                       [&](cf32 tap) { return tap / static_cast<float>(transform.size()); });
        std::copy_n(transform.forward(), transform.size(), spectra.row(antenna));
        d_state->muted[antenna] = calibration.usable[antenna] == 0 ? 1 : 0;
    }
    d_state->spectra = std::move(spectra);
    d_state->gain = taps.gain;
}

void stream_corrector::unload(bool mute)
{
    d_state->spectra = {};
    d_state->muted.assign(antennas(), mute ? 1 : 0);
    d_state->gain = 1;
}

void stream_corrector::bypass(std::int64_t count)
{
    const std::int64_t first = d_state->position + delay();
    d_state->bypassed.emplace_back(first, first + count);
}

void stream_corrector::process(const cf32* const* in, cf32* const* out, std::size_t count)
{
    const std::size_t block = d_state->transform.size() - 2 * delay();
    for (std::size_t done = 0; done < count; done += block) {
        const int run = static_cast<int>(std::min(block, count - done));
        for (int antenna = 0; antenna < antennas(); ++antenna)
            d_state->filter(antenna, in[antenna] + done, out[antenna] + done, run);
        if (d_state->where == side::transmit)
            d_state->limit(out, done, run);
        d_state->position += run;
        while (!d_state->bypassed.empty() && d_state->bypassed.front().second <= d_state->position)
            d_state->bypassed.pop_front();
    }
}

} // namespace gr::tddcal::core
