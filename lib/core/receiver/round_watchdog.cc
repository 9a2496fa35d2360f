// SPDX-License-Identifier: GPL-3.0-or-later
#include "round_watchdog.h"

#include <fmt/format.h>

#include <cmath>

namespace gr::tddcal::core
{
namespace
{
/// An overflow costs one round, or two if it falls across their boundary.
constexpr int max_missed_count = 3;

/// Two requests in quick succession give two rounds one period apart.
constexpr int min_periodic_count = 3;

/// Without a period, a single measurement is often a train of rounds, and silence follows it.
constexpr int min_back_to_back_count = 32;
} // namespace

round_watchdog::round_watchdog(const schedule& plan)
    : d_period_s(static_cast<double>(plan.period_length()) / plan.sample_rate()),
      d_tolerance_s(plan.airtime() / 2),
      d_min_periodic_count(plan.options().period > 0 ? min_periodic_count : min_back_to_back_count)
{
}

void round_watchdog::add_event(round_event event, event_log& log)
{
    const round_stamp stamp = event.stamp;
    if (event.kind == round_event::stale) {
        d_drop_count = 0;
        d_last_round_s = d_last_accepted_s = std::nullopt;
    }
    if (event.kind == round_event::stale || event.kind == round_event::notice)
        return log.add(std::move(event));

    check_time(stamp, log);
    const bool is_on_period =
        d_last_round_s && std::abs(stamp.seconds - *d_last_round_s - d_period_s) < d_tolerance_s;
    if (d_periodic_count < d_min_periodic_count)
        d_periodic_count = is_on_period ? d_periodic_count + 1 : 1;
    d_last_round_s = stamp.seconds;
    if (event.kind == round_event::accepted) {
        d_drop_count = 0;
        d_last_accepted_s = stamp.seconds;
        d_timeout_s = (max_missed_count + 0.5) * d_period_s;
        return log.add(std::move(event));
    }
    const std::uint64_t multiple = ++d_drop_count / max_missed_count;
    const bool is_due = d_drop_count % max_missed_count == 0 && (multiple & (multiple - 1)) == 0;
    round_event notice{round_event::notice, "rounds_dropped", {}, stamp, {}, {}};
    if (is_due) {
        notice.levels = event.levels;
        notice.text = fmt::format("the last {} rounds were dropped (limit {}): {}", d_drop_count,
                                  max_missed_count - 1, event.text);
    }
    log.add(std::move(event));
    if (is_due)
        log.add(std::move(notice));
}

void round_watchdog::check_time(const round_stamp& now, event_log& log)
{
    if (!d_last_accepted_s || d_periodic_count < d_min_periodic_count ||
        d_drop_count >= max_missed_count)
        return;
    double elapsed_s = 0;
    for (; now.seconds > *d_last_accepted_s + d_timeout_s; d_timeout_s *= 2)
        elapsed_s = d_timeout_s;
    if (elapsed_s > 0)
        log.add(
            {round_event::notice,
             "overdue",
             fmt::format("no round was accepted for {:.3g} s, although they came every {:.3g} s "
                         "(limit {} periods); check the transmitters",
                         elapsed_s, d_period_s, max_missed_count),
             {now.index, now.epoch, *d_last_accepted_s + elapsed_s, now.unix_time},
             {},
             {}});
}

} // namespace gr::tddcal::core
