// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_session.h>

#include "model/error_floor.h"
#include "refuse.h"

#include <gnuradio/tddcal/core/correction.h>
#include <gnuradio/tddcal/core/validation.h>

#include <set>

namespace gr::tddcal::core
{
namespace
{
/// The step that also rejects a round when it falls within one: 0.3 rad or neper.
constexpr double max_step_variance = 0.3 * 0.3;

/// Corrected pilots give f = 1 within the error of the correction. No change of real chains brings
/// every antenna 17 dB closer to 1 at once.
constexpr double feedback_distance_ratio = 0.02;

/// More rounds than a flowgraph's buffers hold. If f stays 1 for longer, after the calibration was
/// withdrawn, it is the array's true value.
constexpr int max_feedback_round_count = 16;

/// The means of |f - 1|^2 and of std^2 over the usable entries.
std::pair<double, double> compute_distance_from_unity(const estimate& calibration)
{
    constexpr int sampled_row_count = 16;
    double distance = 0, variance = 0, count = 0;
    for (int row = 0; row < calibration.rows(); row += 1 + calibration.rows() / sampled_row_count)
        for (int antenna = 0; antenna < calibration.antennas(); ++antenna)
            if (calibration.converged[row] && calibration.usable[antenna]) {
                distance += std::norm(calibration.f(row, antenna) - 1.0);
                variance += std::norm(calibration.std(row, antenna));
                ++count;
            }
    return count > 0 ? std::pair(distance / count, variance / count) : std::pair(0.0, 0.0);
}

/// Carries the cause to the monitor and the display while no round has been solved.
estimate make_invalid_estimate(const round_event& event)
{
    const int antenna_count = std::max<int>(2, event.levels.peak.size());
    estimate result;
    result.f = {1, antenna_count};
    result.std = {1, antenna_count, HUGE_VAL};
    result.converged.resize(1);
    result.usable.resize(antenna_count);
    result.rounds = 0;
    result.invalid_reason = event.text;
    return result;
}
} // namespace

bool withdraws_calibration(const round_event& event)
{
    // These show a change of the chains, where the other reasons show damage to one round.
    static const std::set<std::string> reasons{
        "no_shared_reference", "phase_unstable",    "gain_unstable",
        "channel_order",       "duplicate_channel", "spectrum_inverted",
        "start_skew",          "wrong_rate",        "tuned_apart"};
    return event.kind == round_event::stale ||
           (event.kind == round_event::dropped &&
            (reasons.count(event.reason) > 0 || event.step_variance > max_step_variance));
}

bool affects_calibration(const round_event& event)
{
    // A tagged gap, an end of the stream or the network explains these in full.
    static const std::set<std::string> harmless_reasons{"lost_samples", "late_part",
                                                        "repeated_part"};
    if (event.kind == round_event::dropped)
        return harmless_reasons.count(event.reason) == 0 || event.step_variance > 0;
    return event.kind == round_event::stale || event.reason == "overdue" ||
           event.reason == "rounds_dropped";
}

calibration_session::calibration_session(session_options options)
    : d_options(std::move(options)), d_tracker(d_options.solver.threads)
{
    const solver_options& solver = d_options.solver;
    const auto& names = method_names();
    if (!std::count(names.begin(), names.end(), solver.method))
        refuse("unknown method '{}'; choose one of {}", solver.method, fmt::join(names, ", "));
    if (solver.reference < 0 || solver.threads < 0)
        refuse("reference is {} and threads is {}; neither may be negative", solver.reference,
               solver.threads);
}

estimate calibration_session::add_round(const cf32* y, int row_count, const observation_info& info)
{
    const std::size_t slip_count = info.ambiguous_slip_s.size();
    if (slip_count > 0 && static_cast<int>(slip_count) != info.layout.antennas())
        refuse("ambiguous_slip_s has {} entries; give none, or one for each of the {} antennas",
               slip_count, info.layout.antennas());
    estimate round = calibrate(y, row_count, info, d_options.solver);
    add_estimate(round);
    apply_majority_alignment(info.ambiguous_slip_s);
    return round;
}

void calibration_session::add_estimate(const estimate& round)
{
    if (std::exchange(d_epoch, round.stamp.epoch) != round.stamp.epoch) {
        d_round_count_by_slip.clear();
        d_distance_from_unity = 0;
    }
    d_last_damage.clear();
    if (std::string reason = get_unusable_reason(round); !reason.empty()) {
        d_calibration = round;
        d_calibration->invalid_reason = std::move(reason);
    } else if (d_options.detect_feedback && is_feedback(round)) {
        withdraw("f became 1 on every antenna, so the pilots pass through Apply Calibration; take "
                 "the Signal Stacker's streams before it, and add the pilots after it");
    } else {
        d_calibration = d_options.track ? d_tracker.update(round) : round;
    }
}

bool calibration_session::is_feedback(const estimate& round)
{
    const auto [distance, variance] = compute_distance_from_unity(round);
    if (distance < feedback_distance_ratio * d_distance_from_unity &&
        ++d_feedback_round_count <= max_feedback_round_count)
        return true;
    // The next round cannot come that much closer to 1 by noise.
    d_distance_from_unity = feedback_distance_ratio * distance > variance ? distance : 0;
    d_feedback_round_count = 0;
    return false;
}

/// The stacker refers every round to the alignment of the first. The result is moved to the
/// alignment that most rounds had.
void calibration_session::apply_majority_alignment(const std::vector<double>& slip_s)
{
    ++d_round_count_by_slip[slip_s];
    const auto majority = // a tie goes to the first key, which is the empty one: no slip
        std::max_element(d_round_count_by_slip.begin(), d_round_count_by_slip.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
    if (has_valid_calibration() &&
        static_cast<int>(majority->first.size()) == d_calibration->antennas())
        add_delays(*d_calibration, majority->first);
}

bool calibration_session::add_status(const round_event& event)
{
    if (!affects_calibration(event))
        return false;
    const double step_percent = 100 * std::sqrt(event.step_variance);
    if (withdraws_calibration(event))
        return withdraw(event.step_variance > max_step_variance
                            ? fmt::format("a link's phase or gain stepped by {:.0f}% (limit "
                                          "{:.0f}%) after the last good round; {}",
                                          step_percent, 100 * std::sqrt(max_step_variance),
                                          event.text)
                            : event.text);
    if (event.kind == round_event::dropped) {
        if (event.reason != "lost_samples")
            d_last_damage = event.text;
        if (event.step_variance == 0 || !has_valid_calibration())
            return false;
        raise_error_floor(*d_calibration,
                          std::vector<double>(d_calibration->antennas(), event.step_variance));
        d_calibration->findings.push_back(
            {cause::unstable_chain, -1, -1, -1, -1,
             fmt::format("A link's phase or gain stepped by {:.1f}% after the last good round.",
                         step_percent)});
        return true;
    }
    if (event.reason == "overdue" && !d_options.expire)
        return false;
    if (!d_calibration || d_calibration->rounds == 0)
        d_calibration = make_invalid_estimate(event);
    mark_outdated(event.text);
    return true; // also for an invalid calibration, so that the monitor repeats its alarm
}

bool calibration_session::withdraw(const std::string& reason)
{
    d_tracker.reset();
    if (d_calibration)
        d_calibration->invalid_reason = "stale: " + reason;
    return d_calibration.has_value();
}

bool calibration_session::finish()
{
    const std::string damage = std::exchange(d_last_damage, {});
    return !damage.empty() && mark_outdated("the last round was dropped: " + damage);
}

bool calibration_session::mark_outdated(const std::string& text)
{
    if (!has_valid_calibration())
        return false;
    std::vector<finding>& findings = d_calibration->findings;
    findings.erase(std::remove_if(findings.begin(), findings.end(),
                                  [](const finding& item) { return item.what == cause::outdated; }),
                   findings.end());
    findings.push_back({cause::outdated, -1, -1, -1, -1,
                        fmt::format("The calibration may be out of date: {}.", text)});
    return true;
}

} // namespace gr::tddcal::core
