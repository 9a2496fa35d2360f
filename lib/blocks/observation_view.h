// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/messages.h>

namespace gr::tddcal::messages
{

/// An observation whose samples stay in its message, which must outlive it.
struct observation_view {
    core::observation_info info;
    const core::cf32* y;
    int rows;
};

/// Throws as read_observation() does.
observation_view view_observation(const pmt::pmt_t& message);

} // namespace gr::tddcal::messages
