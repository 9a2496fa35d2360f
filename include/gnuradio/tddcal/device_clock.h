// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sync_block.h>

namespace gr::tddcal
{

/// Follows a radio's clock through the rx_time tags of one received stream, and publishes it on
/// "time" as a (seconds, fraction) tuple, up to once a millisecond. It is apart from the Pilot
/// Scheduler so that a transmitter that waits never holds up the receiver.
///
/// A jump of the time means that the stream restarted, and with it the radio's digital oscillator.
/// It then publishes the reason on "restart", for the Signal Stacker's "invalidate" port.
class device_clock : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<device_clock>;
    static sptr make(double sample_rate);
};

} // namespace gr::tddcal
