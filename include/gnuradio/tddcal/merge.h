// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/schedule.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Joins the parts on `observation` that the Signal Stackers of several hosts make of each round.
class merge : public message_block
{
public:
    using sptr = std::shared_ptr<merge>;

    /// `connections` is how many blocks feed it: a finite run ends when they all have.
    static sptr make(const core::schedule& plan, int connections = 2, double timeout = 5);

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
