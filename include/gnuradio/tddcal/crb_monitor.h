// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Judges each `estimate`, and publishes it on `report` with its errors and its bound.
class crb_monitor : public message_block
{
public:
    using sptr = std::shared_ptr<crb_monitor>;

    /// `alarm` gets a message when the alarm begins, and again each `holdoff` seconds at most while
    /// it lasts, so that it may ask for a round without keeping the transmitters on.
    static sptr make(const core::monitor_options& options = {}, double holdoff = 1);

    /// These are thread-safe.
    virtual void set_max_phase_error_deg(double degrees) = 0;
    virtual void set_max_misfit_db(double decibels) = 0;
    virtual std::optional<core::report> latest() const = 0;

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
