// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/finding.h>
#include <gnuradio/tddcal/core/grouping.h>
#include <gnuradio/tddcal/core/radio_setup.h>

#include <cstdint>
#include <utility>

namespace gr::tddcal::core
{

/// Where a round belongs among the others.
struct round_stamp {
    std::uint64_t index = 0;
    std::uint64_t epoch = 0; ///< changes with a retune, rate change, restart or invalidation
    double seconds = 0;      ///< start of the round on the stream's clock
    double unix_time = 0;    ///< wall-clock time of the capture; 0 where unknown
};

/// Calls visit(name, member) for each member of a stamp, by its name in files and messages.
inline constexpr auto stamp_members = [](auto& stamp, auto&& visit) {
    visit("index", stamp.index);
    visit("epoch", stamp.epoch);
    visit("seconds", stamp.seconds);
    visit("unix_time", stamp.unix_time);
};

/// Everything known about one round of pilots except its samples.
struct observation_info {
    explicit observation_info(grouping layout_) : layout(std::move(layout_)) {}

    grouping layout;
    std::vector<double> frequencies; ///< baseband Hz, one per row; empty for unrelated rows
    std::vector<double> noise_var;   ///< of an entry of Y: one, one per receiver, or none
    std::vector<finding> left_out;   ///< entries (antenna, slot) to ignore; -1 stands for all

    /// Per antenna, the variance of the relative error in f that leaves no residual, such as phase
    /// noise between slots. It adds to the error bars. Empty for none.
    std::vector<double> unseen_var;
    double lasting_var = 0; ///< the same, for errors that every round repeats, such as I/Q images

    /// Per antenna, roughly the transmit less the receive delay in seconds. Evenly spaced rows
    /// cannot tell it from delays that differ by 1 / spacing. Empty if unknown.
    std::vector<double> delay;

    std::vector<finding> warnings; ///< about the streams; copied to the estimate's findings

    /// Per antenna, the delay in seconds that was applied to its receiver to undo changes of
    /// alignment between rounds, where either alignment may be the true one. Empty for none.
    std::vector<double> ambiguous_slip_s;

    /// The frequency offset common to all links that was removed, from the round's start on.
    double common_offset_hz = 0;

    radio_setup setup;
    round_stamp stamp;
};

/// One stacked round. Any per-channel time alignment has been put back as a phase ramp.
struct observation : observation_info {
    using observation_info::observation_info;

    int rows = 0;
    std::vector<cf32> y; ///< [row][receiver][slot]
};

} // namespace gr::tddcal::core
