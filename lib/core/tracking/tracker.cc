// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/tracker.h>

#include "bias.h"
#include "combination.h"
#include "estimation/parallel.h"
#include "estimation/statistics.h"
#include "gauge.h"
#include "jump_findings.h"
#include "model/error_floor.h"

#include <gnuradio/tddcal/core/validation.h>

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

/// Each round forgets this share of the past, so that drift too slow to be seen stays small.
constexpr double forgetting = 1.0 / 128;

/// The weight of a round in the running mean of the changes, by which drift is seen.
constexpr float drift_weight = 0.1F;

/// How often noise alone makes any chain count as drifting, per round.
constexpr double drift_false_alarm_rate = 1e-3;

} // namespace

struct tracker::state {
    explicit state(const estimate& first)
        : latest(first), stamp(first.stamp), setup(first.setup), drift_noise(first.antennas()),
          has_jumped(first.antennas()), is_drifting(first.antennas())
    {
        drift.parts = {first.rows(), 2 * first.antennas(), 0};
    }

    bool continues(const estimate& now) const
    {
        return latest.rows() == now.rows() && latest.antennas() == now.antennas() &&
               stamp.epoch == now.stamp.epoch && latest.frequencies == now.frequencies &&
               setup_mismatch(setup, now.setup).empty();
    }

    estimate add(const estimate& round)
    {
        const statement now(round);
        chain_changes changes = compare_chains(latest, now);
        const std::vector<double> kept = memory(now, changes, rounds_since(round.stamp));
        const std::vector<int> changed_rows = restart_changed_rows(changes, latest, now);
        const auto remembered =
            std::count_if(kept.begin(), kept.end(), [](double share) { return share > 0; });
        const int rounds = remembered > 1 ? latest.rounds + 1 : 1;
        latest = combine(latest, now, changes, kept);
        stamp = round.stamp;
        setup = round.setup;

        // A row that holds only its past stays marked as not converged.
        estimate result = round;
        latest.write(result, with_bias(latest, now));
        result.rounds = latest.rounds = rounds;
        result.evidence = latest.evidence;
        // Smoothing can carry the past of their neighbours back into the rows that changed.
        for (const int k : changed_rows)
            for (int j = 0; j < result.antennas(); ++j)
                result.std(k, j) =
                    std::max(result.std(k, j), std::abs(result.f(k, j) - round.f(k, j)));
        // A chain that moved within this round has moved away from the earlier rounds as well.
        raise_error_floor(result, now.evidence->unseen);
        std::vector<double> drift_variance = measure_drift(now, changes);
        add_jump_findings(changes, has_jumped, result);
        add_drift_finding(drift_variance, result);
        const double of_reference = drift_variance[latest.reference];
        for (double& value : drift_variance)
            value += of_reference;
        raise_error_floor(result, drift_variance);
        has_jumped = changes.jumped;
        return result;
    }

    /// A chain that changed by more than noise explains may be drifting, and then moves as far
    /// before the next round. Only a first, reported jump between rounds is taken as complete.
    /// Returns, per antenna, the variance that this adds to the chain's log gain.
    std::vector<double> measure_drift(const statement& now, const chain_changes& changes) const
    {
        std::vector<double> variance(has_jumped.size());
        for (int j = 0; j < latest.antennas(); ++j) {
            if (!changes.jumped[j] && !is_drifting[j])
                continue;
            double power = 0;
            cf64 sum = 0;
            for (int k = 0; k < latest.rows(); ++k) {
                power += std::norm(changes.change(k, j));
                sum += changes.change(k, j);
            }
            power /= latest.rows();
            if (!changes.jumped[j]) // the common factor took up to half of the change
                variance[j] = std::norm(2.0 * sum / static_cast<double>(latest.rows()));
            else if (has_jumped[j] || now.unseen(j) > 0 || power <= std::norm(min_reported_change))
                variance[j] = power;
        }
        return variance;
    }

    /// The share of each chain's past information that still holds. A change beyond what noise
    /// explains, now or on average, is taken as error of the past.
    std::vector<double> memory(const statement& now, const chain_changes& changes, double age)
    {
        const int antennas = now.antennas();
        each_column(now.rows(), antennas, [&](int j) {
            along(0, now.rows(),
                  [mean = drift[j], change = changes.change[j],
                   goes_on = changes.jumped[j] ? 0.0F : 1.0F](int k) {
                      mean.set(k, goes_on * (mean[k] + drift_weight * (change[k] - mean[k])));
                  });
        });
        const auto sudden = changes.surprise(changes.change), steady = changes.surprise(drift);
        const double aged = std::pow(1 - forgetting, age);

        // Each chain has two tests, whose statistics are exponential under noise.
        const double drift_level = std::log(2 * antennas / drift_false_alarm_rate);

        std::vector<double> kept(antennas);
        for (int j = 0; j < antennas; ++j) {
            drift_noise[j] = changes.jumped[j] ? 0
                                               : std::pow(1 - drift_weight, 2) * drift_noise[j] +
                                                     std::pow(drift_weight, 2);
            double old_share = 0, rows = 0;
            for (int k = 0; k < now.rows(); k += 1 + now.rows() / 32)
                if (std::isfinite(changes.variance(k, j))) {
                    old_share += latest.chain(k, j) / changes.variance(k, j);
                    ++rows;
                }
            is_drifting[j] = false;
            if (changes.jumped[j] || rows == 0)
                continue;
            const double looks = independent_errors(now, j);
            is_drifting[j] =
                std::max(sudden[j].shared, steady[j].shared / drift_noise[j]) * looks > drift_level;
            const double excess = std::max(
                {0.0, sudden[j].each - 1.2 * chance_level(looks, 3e-3),
                 steady[j].each - drift_noise[j] * chance_level(looks, 1e-2),
                 sudden[j].shared - 6.5 / looks, steady[j].shared - drift_noise[j] * 4.5 / looks});
            kept[j] = aged / (1 + excess * rows / old_share);
        }
        return kept;
    }

    /// A long pause counts as the rounds that would have filled it.
    double rounds_since(const round_stamp& now)
    {
        const double pause = now.seconds - stamp.seconds;
        const double rounds = pause > 0 && usual_pause > 0 ? std::max(1.0, pause / usual_pause) : 1;
        usual_pause =
            pause > 0 ? (usual_pause > 0 ? std::min(pause, 2 * usual_pause) : pause) : usual_pause;
        return rounds;
    }

    statement latest;
    round_stamp stamp;
    radio_setup setup;
    complex_columns<float> drift;          // running mean of the changes
    std::vector<double> drift_noise;       // its variance, over that of one change
    std::vector<std::uint8_t> has_jumped;  // per antenna, in the last round
    std::vector<std::uint8_t> is_drifting; // per antenna, in this round
    double usual_pause = 0;                // seconds
};

tracker::tracker(int threads) : d_threads(std::max(threads, 0)) {}
tracker::tracker(tracker&&) noexcept = default;
tracker& tracker::operator=(tracker&&) noexcept = default;
tracker::~tracker() = default;

void tracker::reset() { d_state.reset(); }

estimate tracker::update(const estimate& round)
{
    if (!round.valid())
        return round;
    check_shapes(round);
    std::optional<estimate> pinned;
    if (round.evidence && round.evidence->constraint != "fcc")
        pinned = pin_reference(round);
    else if (!round.evidence && !is_reference_pinned(round))
        return round; // its constraint was not saved, so no result could be stated under it
    const estimate& input = pinned ? *pinned : round;
    if (!d_state || !d_state->continues(input)) {
        d_state = std::make_unique<state>(input);
        return round;
    }
    estimate tracked = on_threads(d_threads, [&] { return d_state->add(input); });
    if (pinned)
        return restore_constraint(std::move(tracked), round, *pinned);
    return tracked;
}

} // namespace gr::tddcal::core
