// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/radio_setup.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Publishes a saved calibration on `estimate` when the flowgraph starts.
class calibration_source : public message_block
{
public:
    using sptr = std::shared_ptr<calibration_source>;

    /// Throws if the file is unreadable, invalid, or made for another `setup`. Without `follow` the
    /// block then ends. With it, `reload` reads the file again, and the messages of a Signal
    /// Stacker on `observation`, or any on `invalidate`, withdraw a calibration that no longer
    /// holds.
    static sptr make(const std::string& file, const core::radio_setup& setup = {},
                     bool follow = false);

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
