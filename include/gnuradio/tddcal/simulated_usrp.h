// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sync_block.h>
#include <gnuradio/tddcal/simulation_controls.h>

namespace gr::tddcal
{

struct usrp_options {
    double carrier = 3.5e9;
    double dsp_offset = 0; ///< carrier minus LO in Hz; that oscillator restarts with each burst
    double start_time = 1; ///< the device's seconds when the source starts
    int latency = 24;      ///< samples between a burst's time and the time it is received
    int settling = 32;     ///< samples over which a transmitter turns on
};

/// A rack of USRPs with one antenna on each TX/RX port, which sinks and one source share. Device
/// time advances as the source gives samples, and never faster than the wall clock.
class simulated_usrp : public simulation_controls
{
public:
    using sptr = std::shared_ptr<simulated_usrp>;
    static sptr make(const core::coupling& links, const core::simulator_options& options,
                     const usrp_options& device = {});

    /// The source loses samples on every channel, and tags the stream again.
    virtual void overflow(std::size_t samples) = 0;

    /// The next packets of this antenna's sink arrive too late.
    virtual void make_late(int antenna, int packets) = 0;

    /// The source tags the new carrier. Add phase jumps as faults to model what else a retune does.
    virtual void retune(double carrier) = 0;

    virtual std::uint64_t late_packets() const = 0;

protected:
    using simulation_controls::simulation_controls;
};

/// Obeys tags as gr-uhd's sink does: on input 0 only, in their exact types, with a length tag that
/// turns tx_sob and tx_eob off. All its antennas are deaf while it sends, even zeros. It reports
/// burst_ack, time_error and underflow on "async_msgs".
class simulated_usrp_sink : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<simulated_usrp_sink>;
    static sptr make(const simulated_usrp::sptr& rack, const std::vector<int>& antennas,
                     const std::string& length_tag = "packet_len");
};

/// Every antenna's receiver, with rx_time, rx_rate and rx_freq tags. Unlike a radio, it ends when
/// every sink has ended and has been played.
class simulated_usrp_source : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<simulated_usrp_source>;
    static sptr make(const simulated_usrp::sptr& rack);
};

} // namespace gr::tddcal
