// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/tddcal/core/schedule.h>

#include <optional>

namespace gr::tddcal
{

/// How timed bursts are handed to UHD sinks.
struct burst_options {
    /// The antennas of each sink; empty for one sink per group. Antennas that are left out belong
    /// to another host. The outputs are the antennas that are listed, in ascending order.
    std::vector<std::vector<int>> sinks;
    double lead = 0.1; ///< a burst leaves between half this and this many seconds before its time
    int pad = 128;     ///< zeros in which a transmitter settles
    std::string length_tag = "packet_len"; ///< the sinks' key; empty for tx_sob and tx_eob
    std::vector<double> dsp_offset; ///< carrier minus LO in Hz: none, one for all, or one per sink
};

struct pilot_options {
    std::string repeat = "periodic";    ///< or "once", or "message"; a message always adds a round
    std::uint64_t rounds = 0;           ///< after which the streams end; 0 for never
    std::optional<burst_options> timed; ///< without it, the streams are continuous
};

/// Sends a schedule's pilots, one stream per antenna. The optional inputs carry the user's traffic,
/// which goes out between rounds.
///
/// Any message on "trigger" asks for a round. Timed bursts follow the device time on "time", which
/// a Device Clock supplies.
class pilot_scheduler : virtual public gr::block
{
public:
    using sptr = std::shared_ptr<pilot_scheduler>;

    /// Throws std::invalid_argument, for example if antennas of two groups share a sink.
    static sptr make(const core::schedule& plan, const pilot_options& options = {});

    virtual void trigger() = 0;

    /// Multiplies the pilots from the next round on: from 0 up to what reaches full scale.
    virtual void set_scale(double scale) = 0;

    /// Once `round_count` rounds have been sent, only a trigger starts another. Unlike
    /// pilot_options::rounds it does not end the streams, so a driver keeps its queue. 0 is no
    /// limit.
    virtual void limit_periodic_rounds(std::uint64_t round_count) = 0;

    /// Replaces burst_options::dsp_offset. Call it after tuning, before the flowgraph starts.
    virtual void set_dsp_offset(const std::vector<double>& offsets_hz) = 0;

    virtual std::uint64_t rounds_sent() const = 0;
    virtual std::uint64_t rounds_skipped() const = 0;  ///< that would have been late
    virtual std::uint64_t traffic_dropped() const = 0; ///< bursts: late, untagged or on a round
};

} // namespace gr::tddcal
