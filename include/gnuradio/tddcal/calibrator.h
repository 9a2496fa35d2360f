// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Turns each `observation` into an `estimate`. Whenever its core::calibration_session withdraws
/// or marks the calibration, it publishes the last estimate again.
class calibrator : public message_block
{
public:
    using sptr = std::shared_ptr<calibrator>;

    /// With `track`, rounds are combined. With `live`, it solves only the newest of the rounds that
    /// wait, and counts the rest; without, it holds up the sender and loses none. With `expire`,
    /// periodic rounds that stop mark the calibration as outdated.
    static sptr make(const core::solver_options& options = {}, bool track = true, bool live = false,
                     bool expire = true);

    /// The last estimate that it published, if any. Thread-safe.
    virtual std::optional<core::estimate> latest() const = 0;

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
