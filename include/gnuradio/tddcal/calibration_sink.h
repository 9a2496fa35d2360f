// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Stores the newest usable `estimate` in a file. One with an alarm never replaces one without.
class calibration_sink : public message_block
{
public:
    using sptr = std::shared_ptr<calibration_sink>;

    /// Throws at once if the file could not be written.
    static sptr make(const std::string& file);

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
