// SPDX-License-Identifier: GPL-3.0-or-later
// One round as it was received, before it is validated.
#pragma once

#include <gnuradio/tddcal/core/finding.h>
#include <gnuradio/tddcal/core/schedule.h>

#include <algorithm>

namespace gr::tddcal::core
{

/// Where the bursts of a round arrive: at start + segment.start + receiver[c] + group[g].
struct alignment {
    std::int64_t start = 0;
    std::vector<std::int64_t> receiver; ///< per channel
    std::vector<int> group;

    std::int64_t arrival(int channel, const segment& part) const
    {
        return start + part.start + receiver[channel] + (part.group < 0 ? 0 : group[part.group]);
    }
};

/// What one channel received in one segment. Powers are those of an entry of Y.
struct link_reading {
    bool listened = false; ///< false in a receiver's own slots, where all else is zero
    bool finite = true;
    bool noisy = false; ///< the floor is significantly above that of the silent slot
    bool clipped = false;
    float peak = 0;          ///< the largest I or Q
    double power = 0;        ///< signal and noise
    double noise = 0;        ///< the floor if noisy, or else the silent slot's noise
    double floor = 0;        ///< what lies at delays that no multipath component should have
    double silent_floor = 0; ///< the floor of the silent slot, on the same scale
    double excess = 0;       ///< the least by which the floor is above that of the silent slot
    double tap = 0;          ///< the strongest delay, on the scale of the floor
    int lag = 0;             ///< that delay, against the alignment
    double imbalance = 0;    ///< signal times the gain change between the halves of the burst
    cf64 rotation;           ///< signal times the phasor between them

    bool is_detected() const { return tap > 20 * floor; }
    bool is_strong() const
    {
        return tap > 200 * floor;
    } ///< too strong to fade into noise by chance
    /// Whether both halves hold the burst: they correlate as if their gains were within 12 dB.
    bool is_complete() const { return is_detected() && std::abs(rotation) > 0.6 * (power - floor); }
    double signal() const { return std::max(power - noise, 0.0); }
};

/// How a check slot differs from the pilot slot that it repeats, at one receiver.
struct copy_change {
    int channel = 0;
    int check = 0; ///< which of the check slots
    int early_segment = 0, late_segment = 0;
    double elapsed = 0; ///< samples between the copies

    /// How far the copies differ beyond a gain and a phase, in deviations of the noise.
    double mismatch = 0;

    bool measured = false;                ///< both copies were detected, so the rest holds
    bool clipped = false;                 ///< so the gain is not valid
    double phase = 0, gain = 0;           ///< radians and nepers
    double variance = 0;                  ///< of either
    double delay = 0, delay_variance = 0; ///< samples
};

struct reception {
    std::vector<int> receivers;          ///< the antenna on each channel
    matrix<link_reading> links;          ///< (channel, segment)
    std::vector<double> noise_var, peak; ///< per channel
    std::vector<double> image; ///< per channel: I/Q image over signal power, on its strongest link

    /// Per channel and FFT bin: 1 for a subcarrier that is free of interference.
    matrix<float> mask;

    std::vector<copy_change> copies;

    int channels() const { return links.rows(); }
    int segments() const { return links.cols(); }
};

/// The validation of a round, which the checks fill in one after another.
struct validation_result {
    std::string reason, text; ///< empty while the round can be used
    std::vector<finding> left_out;
    std::vector<double> unseen_var;       ///< per antenna
    double drift = 0;                     ///< common phase to take out, in radians per sample
    std::vector<double> frequency_offset; ///< Hz, per channel

    /// Hz per channel and per segment, where the noise cannot explain them; otherwise 0.
    std::vector<double> rx_offset, tx_offset;

    enum health { undetected, weak, strong, damaged };
    std::vector<health> segment_health, channel_health;

    std::string damage_text; ///< the measurement of one damaged burst, with the remedy

    /// The largest contribution to unseen_var, and its cause and remedy.
    double instability_variance = 0;
    std::string instability_text;

    void note_instability(double variance, std::string description)
    {
        if (variance > instability_variance) {
            instability_variance = variance;
            instability_text = std::move(description);
        }
    }

    /// Rejects the round for a cause that explains whatever else the checks found.
    void set_root_cause(const char* name, std::string why)
    {
        reason = name;
        text = std::move(why);
    }

    bool usable() const { return reason.empty(); }
    void reject(const char* name, std::string why)
    {
        if (usable()) {
            reason = name;
            text = std::move(why);
        }
    }
};

} // namespace gr::tddcal::core
