// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/schedule.h>

#include <optional>

namespace gr::tddcal::core
{

/// Zeros after a burst's last pilot sample, which carry it through the radio's filters.
inline constexpr int burst_tail = 32;

/// A stretch of a round during which one sink transmits.
struct burst {
    int sink;
    std::int64_t start, length; ///< samples from the start of the round, with the pad and the tail
};

/// A round's bursts in time order. sinks[i] lists the antennas that one radio sink drives: they are
/// keyed together, so they must be of one group. `pad` zeros let a transmitter settle. Throws
/// std::invalid_argument with the reason and the remedy.
std::vector<burst> plan_bursts(const schedule& plan, const std::vector<std::vector<int>>& sinks,
                               int pad);

/// When rx_time tags are not trusted, in streams and in files alike.
struct time_tag_rules {
    /// Sources whose first times are further apart share no clock, and are taken to start together.
    static constexpr double max_start_offset_s = 10;

    /// A forward jump scores 1. Past this score without a good round, all times are ignored.
    static constexpr int max_jump_score = 64;
    static constexpr int backward_jump_score = 24;
};

/// A time in samples: `index` is the nearest sample, and `fraction` is from -0.5 to 0.5.
struct sample_position {
    std::int64_t index = 0;
    double fraction = 0;
};

/// A time on a radio's clock, split so that GPS time keeps its precision.
struct device_time {
    std::uint64_t seconds = 0;
    double fraction = 0;

    /// The time of sample + sample_fraction, or 0 if that is negative.
    static device_time of_sample(std::int64_t sample, double sample_rate,
                                 double sample_fraction = 0);
    std::int64_t sample(double sample_rate) const; ///< the nearest

    /// Empty if the time is not finite, or is beyond 1e18 samples.
    std::optional<sample_position> to_position(double sample_rate) const;

    /// The phase that an oscillator which never restarted would have now.
    cf32 oscillator(double frequency) const;
};

} // namespace gr::tddcal::core
