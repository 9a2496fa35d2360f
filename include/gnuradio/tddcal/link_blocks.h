// SPDX-License-Identifier: GPL-3.0-or-later
// The blocks of a TDD link. Their vectors are those of core::link_format, and a burst starts at an
// item that has the length tag on input 0. With an empty `length_tag`, bursts follow each other.
#pragma once

#include <gnuradio/tddcal/core/link_format.h>
#include <gnuradio/tddcal/core/precoder.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Turns one uplink burst of vectors per antenna into a PDU on "channel": complex values as
/// [user][carrier][antenna], with "error_var" per antenna and "snr_db" per user.
class uplink_estimator : public message_block
{
public:
    using sptr = std::shared_ptr<uplink_estimator>;
    static sptr make(const core::link_format& link, const std::string& length_tag = "packet_len");

protected:
    using message_block::message_block;
};

/// Precodes one stream of vectors per user into one per antenna, from the latest "channel" and
/// "estimate". The output is zero while it lacks either. New weights start with a burst, and their
/// core::interference_prediction goes out on "prediction". Input 0's tags go to every output.
class precoder : public message_block
{
public:
    using sptr = std::shared_ptr<precoder>;

    /// A calibration that was not made with `setup` is refused.
    static sptr make(const core::link_format& link, const core::precoder_options& options = {},
                     const core::radio_setup& setup = {},
                     const std::string& length_tag = "packet_len");

    /// With false it precodes as if f were 1, for comparison. Thread-safe.
    virtual void set_use_calibration(bool is_used) = 0;

protected:
    using message_block::message_block;
};

/// Equalises one downlink burst of vectors per user, and publishes a PDU per user on "symbols".
class downlink_receiver : public message_block
{
public:
    using sptr = std::shared_ptr<downlink_receiver>;

    /// With `expect_test_symbols`, EVM and bit errors are against the link's test symbols.
    static sptr make(const core::link_format& link, bool expect_test_symbols = false,
                     const std::string& length_tag = "packet_len");

protected:
    using message_block::message_block;
};

struct slot_timing {
    bool is_timed = false; ///< bursts with tx_time that follow "time"; otherwise continuous streams
    double lead = 0.2;     ///< a timed burst leaves between half this and this many seconds early
};

/// OFDM-modulates one burst per period into its slot. For the downlink it takes vectors, and its
/// outputs go to the Pilot Scheduler's traffic inputs. For the uplink it has no inputs, and sends
/// the users' pilots.
class slot_modulator : public message_block
{
public:
    using sptr = std::shared_ptr<slot_modulator>;
    static sptr make(const core::link_format& link, core::direction slot,
                     const slot_timing& timing = {}, const std::string& length_tag = "packet_len");

protected:
    using message_block::message_block;
};

/// Gives one tagged burst of vectors per period: of the antennas' streams for the uplink, or of the
/// users' for the downlink. It follows rx_time tags.
class slot_demodulator : public message_block
{
public:
    using sptr = std::shared_ptr<slot_demodulator>;
    static sptr make(const core::link_format& link, core::direction slot,
                     const std::string& length_tag = "packet_len");

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
