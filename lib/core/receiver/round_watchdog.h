// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/stacker.h>

namespace gr::tddcal::core
{

/// Reports when rounds keep being dropped, or periodic rounds stop. Rounds count as periodic once
/// they have been seen to be, so a single round or one on demand never becomes overdue.
class round_watchdog
{
public:
    explicit round_watchdog(const schedule& plan);

    /// Adds `event` to `log`, with any notice that is due before or after it.
    void add_event(round_event event, event_log& log);

    /// \param now The stream time before which no further round can start.
    void check_time(const round_stamp& now, event_log& log);

private:
    double d_period_s, d_tolerance_s;
    int d_min_periodic_count;
    int d_periodic_count = 0; // successive rounds at the schedule's period
    std::uint64_t d_drop_count = 0;
    std::optional<double> d_last_round_s, d_last_accepted_s;
    double d_timeout_s = 0; // doubles with each notice
};

} // namespace gr::tddcal::core
