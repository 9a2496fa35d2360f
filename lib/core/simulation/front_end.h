// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/simulator.h>

#include "random.h"

namespace gr::tddcal::core
{

/// What the faults do to one chain. Zero turns an effect off.
struct impairments {
    struct tone {
        double amplitude, frequency; // against the rms of a received pilot; Hz
    };
    struct jammer {
        double amplitude; // against the rms of a received pilot
        int source;
    };

    bool dead = false;
    cf64 gain = 1;
    double offset_hz = 0;
    double phase_noise = 0, phase_noise_hz = 0; // rms radians, bandwidth
    double image = 0, saturation = 0, clip = 0, dc = 0, noise_rms = 0;
    std::vector<tone> tones;
    std::vector<jammer> jammers;
};

struct radio_impairments {
    impairments tx, rx;
};

/// One entry per antenna. Throws std::invalid_argument if a fault names no antenna of the array.
std::vector<radio_impairments> impairments_of(const std::vector<fault>& faults, int antennas);

/// The part of a chain that is nonlinear or changes with time.
class front_end
{
public:
    front_end(const simulator_options& options, int index, double pilot_rms);

    void transmit(cf32* samples, std::size_t count);

    /// keyed[antenna] marks the samples during which that antenna transmits.
    void receive(cf32* samples, std::size_t count, int antenna,
                 const std::vector<std::vector<std::uint8_t>>& keyed);

    void wait(double seconds, double offset_hz);
    cf64 oscillator() const { return d_oscillator; }

    impairments settings;

private:
    void mix(cf32* samples, std::size_t count);
    void add_image(cf32* samples, std::size_t count) const;

    double d_sample_rate, d_pilot_rms;
    noise_stream d_noise, d_jammer, d_phase_noise;
    cf64 d_image_angle, d_dc_angle;
    cf64 d_oscillator = 1;
    double d_wander; // phase noise, with unit variance
    std::uint64_t d_position = 0;
};

} // namespace gr::tddcal::core
