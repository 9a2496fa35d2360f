// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sync_block.h>
#include <gnuradio/tddcal/core/correction.h>

namespace gr::tddcal
{

struct apply_options {
    core::side side = core::side::transmit;
    core::radio_setup setup;        ///< of the data; a calibration made otherwise is refused
    bool mute_uncalibrated = false; ///< otherwise data pass unchanged while there is no calibration
    bool use_time = true;           ///< false ignores rx_time, as the Signal Stacker's option does
};

/// Applies the latest calibration on "estimate" to a data path. All antennas switch on one item,
/// which gets a "calibrated" tag. A stale calibration, a retune in any input's tags or any message
/// on "invalidate" withdraws the one in use.
class apply_calibration : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<apply_calibration>;

    /// Samples, which come out `delay` late with their tags.
    static sptr make_stream(int antennas, const apply_options& options,
                            int delay = core::stream_corrector::default_delay);

    /// One vector per OFDM symbol and antenna, whose elements are at these baseband Hz.
    static sptr make_vectors(int antennas, const std::vector<double>& frequencies,
                             const apply_options& options);

    /// PDUs on "pdus" that hold one or more arrays of (frequencies, antennas).
    static sptr make_pdus(int antennas, const std::vector<double>& frequencies,
                          const apply_options& options);

    /// Throws std::invalid_argument for a calibration that is unusable, or is for another setup or
    /// antenna count. One that does not fit the data's band or the filters is logged and counted
    /// by refused(), as a message is.
    virtual void set_calibration(const core::estimate& calibration) = 0;
    virtual void invalidate() = 0;

    virtual bool calibrated() const = 0;
    virtual int delay() const = 0;
    virtual double gain() const = 0;           ///< common to all antennas; 1 on the receive side
    virtual std::uint64_t limited() const = 0; ///< samples that were scaled down to full scale
    virtual std::uint64_t refused() const = 0; ///< messages that were not used
};

} // namespace gr::tddcal
