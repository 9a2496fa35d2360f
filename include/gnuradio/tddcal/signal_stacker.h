// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/stacker.h>
#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

/// Finds rounds in one stream per receiver. It publishes each good one on `observation`, and what
/// became of every one on `status`. Any message on `invalidate` starts a new epoch.
class signal_stacker : public message_block
{
public:
    using sptr = std::shared_ptr<signal_stacker>;

    /// Throws std::invalid_argument for bad options. Each run takes its epoch from the wall clock.
    static sptr make(const core::schedule& plan, const core::stacker_options& options = {});

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
