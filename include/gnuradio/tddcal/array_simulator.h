// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/tddcal/simulation_controls.h>

namespace gr::tddcal
{

/// Stands in for an array of radios: one stream in per transmitter, one out per receiver. The
/// output lines up with the input, and is as long.
class array_simulator : virtual public gr::block, public simulation_controls
{
public:
    using sptr = std::shared_ptr<array_simulator>;

    /// Call options.match(schedule) first, so that the SNR is that of an entry of Y.
    static sptr make(const core::coupling& links, const core::simulator_options& options);

    /// Holds the streams to this many samples per second of wall time; 0 lets them run freely.
    virtual void set_throttle(double rate) = 0;

protected:
    using simulation_controls::simulation_controls;
};

} // namespace gr::tddcal
