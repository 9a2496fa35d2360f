// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/merger.h>

#include "band.h"
#include "receiver/sync/slip_tracker.h"
#include "receiver/validation/round_validation.h"
#include "refuse.h"
#include "round_watchdog.h"

#include <gnuradio/tddcal/core/calibration_session.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <list>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{
constexpr std::size_t waiting_bytes = std::size_t{256} << 20;
constexpr double max_phase_drift = 0.3; // radians over a round, as within one stacker
constexpr std::size_t max_waiting_count = 1024, min_waiting_count = 4;

struct waiting_round {
    std::vector<round_part> parts;
    std::vector<bool> covered; // per antenna
    double since = 0;
    std::int64_t start() const { return parts.front().start; }
};

void check_part(const schedule& plan, const round_part& part)
{
    const observation& round = part.round;
    const std::size_t antennas = plan.antennas();
    if (!(round.layout == plan.layout()) || round.frequencies != plan.frequencies() ||
        round.rows != plan.options().subcarriers ||
        round.y.size() != round.rows * antennas * plan.layout().slots())
        refuse("a part was made with another schedule; give every host the same one");
    if (round.noise_var.size() != antennas || round.unseen_var.size() != antennas ||
        round.delay.size() != antennas ||
        (!round.ambiguous_slip_s.empty() && round.ambiguous_slip_s.size() != antennas) ||
        part.receivers.empty() || std::abs(static_cast<double>(part.start)) > 2e18)
        refuse("a part lacks its receivers, start or noise; feed the merge from Signal Stackers");
    for (const int antenna : part.receivers)
        if (antenna < 0 || antenna >= plan.antennas())
            refuse("a part names receiver {}; the schedule has 0 to {}", antenna, antennas - 1);
}

matrix<double> link_snr(const observation& round)
{
    matrix<double> snr(round.layout.antennas(), round.layout.slots());
    const cf32* y = round.y.data();
    for (int row = 0; row < round.rows; ++row)
        for (std::size_t link = 0; link < snr.size(); ++link)
            snr.data()[link] += std::norm(*y++);
    for (int antenna = 0; antenna < snr.rows(); ++antenna)
        for (int slot = 0; slot < snr.cols(); ++slot)
            snr(antenna, slot) =
                std::max(0.0, snr(antenna, slot) / (round.rows * round.noise_var[antenna]) - 1);
    return snr;
}

/// Copies a part's receivers into the whole, and refers their phases to the same sample.
void add_part(const schedule& plan, const round_part& part, round_part& whole)
{
    const observation& from = part.round;
    observation& to = whole.round;
    const std::size_t slots = plan.layout().slots(), stride = slots * plan.antennas();
    const double elapsed_s = static_cast<double>(part.start - whole.start) / plan.sample_rate();
    const cf32 rotation(std::polar(1.0, -2 * M_PI * from.common_offset_hz * elapsed_s));
    for (const int antenna : part.receivers) {
        for (std::size_t at = antenna * slots; at < to.y.size(); at += stride)
            std::transform(&from.y[at], &from.y[at] + slots, &to.y[at],
                           [rotation](cf32 value) { return value * rotation; });
        if (!from.ambiguous_slip_s.empty()) {
            to.ambiguous_slip_s.resize(plan.antennas());
            to.ambiguous_slip_s[antenna] = from.ambiguous_slip_s[antenna];
        }
        delay_receiver(plan, to.y.data(), antenna, static_cast<double>(part.start - whole.start));
        to.noise_var[antenna] = from.noise_var[antenna];
        to.delay[antenna] = from.delay[antenna] - elapsed_s;
    }
    for (int antenna = 0; antenna < plan.antennas(); ++antenna)
        to.unseen_var[antenna] = std::max(to.unseen_var[antenna], from.unseen_var[antenna]);
    to.lasting_var = std::max(to.lasting_var, from.lasting_var);
    to.left_out.insert(to.left_out.end(), from.left_out.begin(), from.left_out.end());
    to.warnings.insert(to.warnings.end(), from.warnings.begin(), from.warnings.end());
    if (!to.setup.carrier)
        to.setup.carrier = from.setup.carrier;
}

} // namespace

class merger::engine
{
public:
    engine(const schedule& plan, double timeout)
        : d_plan(plan), d_timeout(timeout), d_slips(plan), d_watchdog(plan),
          d_epochs(plan.antennas())
    {
    }

    event_log log;

    void push(round_part part, double now)
    {
        check_part(d_plan, part);
        follow_epoch(part);
        const auto same_round = [&](std::int64_t start) {
            return std::abs(start - part.start) < d_plan.round_length() / 2;
        };
        auto round = std::find_if(d_waiting.begin(), d_waiting.end(),
                                  [&](const auto& held) { return same_round(held.start()); });
        const auto closed = std::find_if(d_closed.begin(), d_closed.end(),
                                         [&](const auto& past) { return same_round(past.first); });
        const bool late = closed != d_closed.end() && !closed->second;
        if (closed != d_closed.end() ||
            (round != d_waiting.end() &&
             std::any_of(part.receivers.begin(), part.receivers.end(),
                         [&](int antenna) { return round->covered[antenna]; })))
            return log.add(
                {round_event::dropped,
                 late ? "late_part" : "repeated_part",
                 fmt::format("the part with receivers {} came {}", fmt::join(part.receivers, ", "),
                             late ? "after its round was given up" : "twice"),
                 d_stamp,
                 {},
                 {}});

        if (round == d_waiting.end())
            round = d_waiting.insert(round, {{}, std::vector<bool>(d_plan.antennas()), now});
        for (const int antenna : part.receivers)
            round->covered[antenna] = true;
        const std::size_t bytes = part.round.y.size() * sizeof(cf32);
        round->parts.push_back(std::move(part));
        ++d_parts_held;
        if (!std::count(round->covered.begin(), round->covered.end(), false))
            close(round, true);
        while (!d_waiting.empty() &&
               (now - d_waiting.front().since > d_timeout || d_waiting.size() > max_waiting_count ||
                (d_waiting.size() > min_waiting_count && d_parts_held * bytes > waiting_bytes)))
            close(d_waiting.begin(), false);
    }

    void flush()
    {
        while (!d_waiting.empty())
            close(d_waiting.begin(), false);
    }

    void add_status(const round_event& event)
    {
        if (event.kind == round_event::stale)
            return start_epoch("invalidated", event.text);
        if (event.kind == round_event::dropped)
            d_slips.get_ledger().note_damaged_round();
        if (withdraws_calibration(event)) // a late part must not bring back an earlier round
            for (auto round = d_waiting.begin(); round != d_waiting.end();)
                if (const auto current = round++;
                    current->parts.front().round.stamp.seconds < event.stamp.seconds)
                    close(current, false);
        if (affects_calibration(event))
            log.add(event);
    }

    void start_epoch(const char* reason, const std::string& why)
    {
        d_waiting.clear();
        d_closed.clear();
        d_parts_held = 0;
        d_slips = slip_tracker(d_plan);
        ++d_stamp.epoch;
        report(round_event::stale, reason, why);
    }

private:
    void report(round_event::outcome kind, const char* reason, const std::string& text)
    {
        d_watchdog.add_event({kind, reason, text, d_stamp, {}, {}}, log);
    }

    void follow_epoch(const round_part& part)
    {
        const std::uint64_t epoch = part.round.stamp.epoch;
        auto& known = d_epochs[part.receivers.front()];
        if (known && known != epoch)
            start_epoch("restarted",
                        fmt::format("the host with receiver {} was restarted or retuned",
                                    part.receivers.front()));
        known = epoch;
        d_stamp.epoch = std::max(d_stamp.epoch, epoch);
    }

    void close(std::list<waiting_round>::iterator round, bool complete)
    {
        d_closed.emplace_front(round->start(), complete);
        d_closed.resize(std::min(d_closed.size(), max_waiting_count));
        d_parts_held -= round->parts.size();
        d_stamp.seconds = round->parts.front().round.stamp.seconds;
        if (complete) {
            join(round->parts);
        } else {
            std::vector<int> missing;
            for (int antenna = 0; antenna < d_plan.antennas(); ++antenna)
                if (!round->covered[antenna])
                    missing.push_back(antenna);
            report(round_event::dropped, "missing_part",
                   fmt::format("no part came from receivers {}; check that their host runs, and "
                               "that all hosts share one time",
                               fmt::join(missing, ", ")));
        }
        ++d_stamp.index;
        d_waiting.erase(round);
    }

    void join(std::vector<round_part>& parts)
    {
        // The result must not depend on which part came first.
        std::sort(parts.begin(), parts.end(),
                  [](const auto& a, const auto& b) { return a.receivers < b.receivers; });
        round_part whole = std::move(parts.front());
        observation& round = whole.round;
        for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
            if (const auto why = setup_mismatch(round.setup, part->round.setup); !why.empty())
                return report(round_event::dropped, "tuned_apart", "the hosts differ: " + why);
            const double offset_hz =
                std::abs(part->round.common_offset_hz - round.common_offset_hz);
            const double drift = 2 * M_PI * offset_hz * d_plan.airtime();
            if (drift > max_phase_drift) {
                validation_result rejection;
                reject_offset(fmt::format("the host with receiver {}", part->receivers.front()),
                              offset_hz, offset_hz * max_phase_drift / drift, rejection);
                return report(round_event::dropped, rejection.reason.c_str(), rejection.text);
            }
            add_part(d_plan, *part, whole);
            for (const int antenna : part->receivers) // each host has removed its own drift
                round.unseen_var[antenna] += drift * drift;
        }
        const auto served_elsewhere = [](const finding& item) {
            return item.what == cause::missing_link && item.slot < 0;
        };
        round.left_out.erase(
            std::remove_if(round.left_out.begin(), round.left_out.end(), served_elsewhere),
            round.left_out.end());
        whole.receivers.resize(d_plan.antennas());
        std::iota(whole.receivers.begin(), whole.receivers.end(), 0);
        d_stamp.seconds = round.stamp.seconds;
        d_stamp.unix_time = round.stamp.unix_time;
        round.stamp = d_stamp;

        // A whole host can slip against the others, which no stacker sees.
        const auto timing = d_slips.correct(round, link_snr(round), whole.receivers);
        if (!timing.reason.empty())
            return report(round_event::dropped, timing.reason.c_str(), timing.text);
        for (const auto& slip : timing.slips)
            log.add(slip_notice(slip, d_stamp));
        d_watchdog.add_event({round_event::accepted, "accepted", "", d_stamp, {}, std::move(whole)},
                             log);
    }

    schedule d_plan;
    double d_timeout;
    slip_tracker d_slips;
    round_watchdog d_watchdog;
    std::vector<std::optional<std::uint64_t>> d_epochs; // of each host, at its first receiver
    std::list<waiting_round> d_waiting;                 // in order of arrival
    std::deque<std::pair<std::int64_t, bool>> d_closed; // start, and whether it was complete
    std::size_t d_parts_held = 0;
    round_stamp d_stamp;
};

merger::merger(const schedule& plan, double timeout)
    : d_engine(std::make_unique<engine>(plan, timeout))
{
    if (!(timeout > 0))
        refuse("timeout is {}; give the seconds that a round may wait for its parts", timeout);
}

merger::merger(merger&&) noexcept = default;
merger& merger::operator=(merger&&) noexcept = default;
merger::~merger() = default;

void merger::push(round_part part, double now) { d_engine->push(std::move(part), now); }
void merger::invalidate(const std::string& why) { d_engine->start_epoch("invalidated", why); }
void merger::add_status(const round_event& event) { d_engine->add_status(event); }
void merger::flush() { d_engine->flush(); }
event_log& merger::events() { return d_engine->log; }

} // namespace gr::tddcal::core
