// SPDX-License-Identifier: GPL-3.0-or-later
#include "front_end.h"

#include "refuse.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

void impair(radio_impairments& radio, const fault& what)
{
    auto& [tx, rx] = radio;
    const double amplitude = std::pow(10, what.value / 20);
    const double radians = what.value * M_PI / 180;
    switch (what.kind) {
    case fault_kind::dead_transmitter:
        tx.dead = true;
        break;
    case fault_kind::deaf_receiver:
        rx.dead = true;
        break;
    case fault_kind::jammed_link:
        rx.jammers.push_back({amplitude, what.source});
        break;
    case fault_kind::tone:
        rx.tones.push_back({amplitude, what.frequency});
        break;
    case fault_kind::phase_jump:
        tx.gain *= std::polar(1.0, radians);
        break;
    case fault_kind::gain_jump:
        rx.gain *= amplitude;
        break;
    case fault_kind::drift:
        tx.offset_hz += what.value / 360;
        break;
    case fault_kind::clipping:
        rx.clip = what.value;
        break;
    case fault_kind::dc_offset:
        rx.dc = what.value;
        break;
    case fault_kind::frequency_offset:
        rx.offset_hz -= what.value;
        [[fallthrough]];
    case fault_kind::tx_frequency_offset:
        tx.offset_hz += what.value;
        break;
    case fault_kind::iq_image:
        tx.image = rx.image = amplitude;
        break;
    case fault_kind::compression:
        tx.saturation = what.value;
        break;
    case fault_kind::phase_noise:
        tx.phase_noise = rx.phase_noise = radians;
        tx.phase_noise_hz = rx.phase_noise_hz = what.frequency;
        break;
    }
}

} // namespace

std::vector<radio_impairments> impairments_of(const std::vector<fault>& faults, int antennas)
{
    std::vector<radio_impairments> radios(antennas);
    for (const fault& what : faults) {
        for (const int antenna : {what.antenna, what.source})
            if (antenna < -1 || antenna >= antennas)
                refuse("a fault names antenna {}; give 0 to {}, or -1 for all", antenna,
                       antennas - 1);
        for (int antenna = 0; antenna < antennas; ++antenna)
            if (what.antenna == antenna || what.antenna == -1)
                impair(radios[antenna], what);
    }
    return radios;
}

front_end::front_end(const simulator_options& options, int index, double pilot_rms)
    : d_sample_rate(options.sample_rate), d_pilot_rms(pilot_rms),
      d_noise({options.seed, draw::noise, index}), d_jammer({options.seed, draw::jammer, index}),
      d_phase_noise({options.seed, draw::phase_noise, index})
{
    random_stream random(options.seed, draw::angles, index);
    d_image_angle = random.phasor();
    d_dc_angle = random.phasor();
    d_wander = M_SQRT2 * random.gaussian().real();
}

void front_end::wait(double seconds, double offset_hz)
{
    d_oscillator *= std::polar(1.0, 2 * M_PI * offset_hz * seconds);
}

void front_end::mix(cf32* samples, std::size_t count)
{
    if (settings.offset_hz != 0 || settings.gain != 1.0 || d_oscillator != 1.0) {
        const cf64 step = std::polar(1.0, 2 * M_PI * settings.offset_hz / d_sample_rate);
        for (std::size_t n = 0; n < count; ++n, d_oscillator *= step)
            samples[n] *= cf32(settings.gain * d_oscillator);
    }
    if (settings.phase_noise == 0)
        return;
    // A locked synthesiser: white noise through one pole.
    const double pole = std::exp(-2 * M_PI * settings.phase_noise_hz / d_sample_rate);
    const double drive = std::sqrt(2 * (1 - pole * pole));
    for (std::size_t n = 0; n < count; ++n) {
        d_wander = pole * d_wander + drive * d_phase_noise.next().real();
        if (samples[n] != 0.0F)
            samples[n] *= std::polar(1.0F, static_cast<float>(settings.phase_noise * d_wander));
    }
}

void front_end::add_image(cf32* samples, std::size_t count) const
{
    const cf32 image(settings.image * d_image_angle);
    if (settings.image != 0)
        for (std::size_t n = 0; n < count; ++n)
            samples[n] += image * std::conj(samples[n]);
}

void front_end::transmit(cf32* samples, std::size_t count)
{
    if (settings.dead)
        std::fill_n(samples, count, 0);
    add_image(samples, count);
    if (settings.saturation != 0) // Rapp's amplifier, with smoothness 2
        for (std::size_t n = 0; n < count; ++n) {
            const double drive =
                std::norm(samples[n]) / (settings.saturation * settings.saturation);
            samples[n] /= static_cast<float>(std::sqrt(std::sqrt(1 + drive * drive)));
        }
    mix(samples, count);
}

void front_end::receive(cf32* samples, std::size_t count, int antenna,
                        const std::vector<std::vector<std::uint8_t>>& keyed)
{
    for (const auto& tone : settings.tones) {
        const double turns = tone.frequency / d_sample_rate;
        for (std::size_t n = 0; n < count; ++n)
            samples[n] += cf32(
                std::polar(tone.amplitude * d_pilot_rms,
                           2 * M_PI * std::fmod(turns * static_cast<double>(d_position + n), 1)));
    }
    if (!settings.jammers.empty())
        for (std::size_t n = 0; n < count; ++n)
            for (const auto& jammer : settings.jammers)
                if (keyed[jammer.source][n] != 0)
                    samples[n] +=
                        static_cast<float>(jammer.amplitude * d_pilot_rms) * d_jammer.next();
    d_position += count;

    const auto own = keyed[antenna].begin();
    if (settings.dead || std::count(own, own + static_cast<std::ptrdiff_t>(count), 0) !=
                             static_cast<std::ptrdiff_t>(count))
        for (std::size_t n = 0; n < count; ++n)
            if (settings.dead || keyed[antenna][n] != 0)
                samples[n] = 0;
    mix(samples, count);
    if (settings.noise_rms != 0)
        d_noise.add(samples, count, static_cast<float>(settings.noise_rms));
    add_image(samples, count);
    if (settings.dc != 0)
        std::for_each_n(samples, count,
                        [dc = cf32(settings.dc * d_dc_angle)](cf32& x) { x += dc; });
    if (const auto clip = static_cast<float>(settings.clip); clip != 0)
        std::for_each_n(samples, count, [clip](cf32& x) {
            x = {std::clamp(x.real(), -clip, clip), std::clamp(x.imag(), -clip, clip)};
        });
}

} // namespace gr::tddcal::core
