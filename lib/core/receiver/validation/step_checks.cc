// SPDX-License-Identifier: GPL-3.0-or-later
// Changes of single chains within a round: gain control, and steps that only a few links show.
#include "round_validation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace gr::tddcal::core
{
namespace
{
constexpr double db_per_neper = 20 / M_LN10;

/// Nepers. An AGC that follows the half-power check slots gives 0.35; smaller changes widen std.
constexpr double max_gain_change = 0.2;

/// Radians between the halves of a burst. A larger rotation itself lowers the burst's gain by 0.1.
constexpr double max_burst_rotation = 0.9;

/// The noise floor is measured to 12% on the default schedule, so this is 9 sigma.
constexpr double max_floor_ratio = 3;

/// Above 50 dB SNR, the silent slot shows the ringing of bursts rather than noise.
constexpr double min_relative_floor = 1e-5;

/// Whether both copies are complete and have the same timing, so that no samples were lost.
bool is_comparable(const schedule& plan, const link_reading& early, const link_reading& late)
{
    const auto is_complete = [&](const link_reading& link) {
        return link.is_complete() &&
               !(has_phase(plan, link) && std::abs(std::arg(link.rotation)) > max_burst_rotation);
    };
    return is_complete(early) && is_complete(late) && std::abs(early.lag - late.lag) <= 1;
}

bool has_uneven_gain(const schedule& plan, const link_reading& link)
{
    robust::average imbalance;
    imbalance.add(link.imbalance / link.power, half_change_variance(plan, link));
    return imbalance.beyond(max_gain_change / 2);
}

/// An AGC that treats both copies alike still lowers the noise during a burst.
void check_noise_floor(const reception& received, int channel, validation_result& result)
{
    double ratio = 0;
    for (int index = 0; index < received.segments(); ++index)
        if (const link_reading& link = received.links(channel, index);
            link.is_strong() && !link.clipped &&
            link.silent_floor > min_relative_floor * link.power)
            ratio = std::max(ratio, link.silent_floor /
                                        std::max(link.floor, min_relative_floor * link.power));
    if (ratio <= max_floor_ratio)
        return;
    const double variance = robust::square(std::log(ratio) / 2);
    result.unseen_var[received.receivers[channel]] += variance;
    result.note_instability(
        variance,
        fmt::format("Receiver {}'s noise is {:.1f} dB lower during a burst than in the silent "
                    "slot (limit {:.1f} dB); turn AGC off, or look for interference.",
                    received.receivers[channel], 10 * std::log10(ratio),
                    10 * std::log10(max_floor_ratio)));
}

/// A change of one link's log gain: nepers in the real part, and radians in the imaginary part.
struct link_step {
    int channel, segment;
    cf64 change;
    double variance; ///< of each part
};

/// Raises the error at both ends of each link whose step exceeds noise and the typical step.
void inflate_outlier_variances(const schedule& plan, const reception& received,
                               const std::vector<link_step>& steps, validation_result& result)
{
    std::vector<double> powers(steps.size());
    std::transform(steps.begin(), steps.end(), powers.begin(), [](const link_step& step) {
        return std::max(std::norm(step.change) - 2 * step.variance, 0.0);
    });
    const double scatter = 2.2 * robust::median(powers); // a chi-square's mean over its median
    for (const link_step& step : steps) {
        const double power = std::norm(step.change);
        if (!(power > robust::square(robust::sigma_threshold) * (2 * step.variance + scatter)))
            continue;
        const segment& part = plan.segments()[step.segment];
        const int receiver = received.receivers[step.channel];
        for (const int antenna : plan.layout().groups()[part.group])
            result.unseen_var[antenna] = std::max(result.unseen_var[antenna], power);
        result.unseen_var[receiver] = std::max(result.unseen_var[receiver], power);
        const bool is_gain = std::abs(step.change.real()) > std::abs(step.change.imag());
        result.note_instability(
            power,
            fmt::format("The link from {} to receiver {} moved by {} within the round, from {}.",
                        get_sender_name(plan, part), receiver,
                        is_gain ? fmt::format("{:.1f} dB", step.change.real() * db_per_neper)
                                : fmt::format("{:.1f} degrees", step.change.imag() * 180 / M_PI),
                        is_gain ? "a gain step or a burst that was cut short; turn AGC off, and "
                                  "check the transmitter for underflows"
                                : "a phase step or a frequency offset; check the reference clock"));
    }
}
} // namespace

void check_gain_control(const schedule& plan, const reception& received, validation_result& result)
{
    std::set<int> receivers, groups;
    int compared_count = 0, changed_count = 0, changed_segment = 0;
    double largest_change = 0;
    bool is_uneven = false;
    for (const copy_change& copy : received.copies) {
        const link_reading &early = received.links(copy.channel, copy.early_segment),
                           &late = received.links(copy.channel, copy.late_segment);
        if (!is_comparable(plan, early, late) || early.clipped || late.clipped)
            continue;
        ++compared_count;
        // The strongest tap needs no noise level, which an AGC falsifies. If it moved to the next
        // lag, the two were about equal.
        robust::average change;
        change.add(std::log(late.tap / early.tap) / 2,
                   (early.floor / early.tap + late.floor / late.tap) / 2);
        if (!change.beyond(max_gain_change))
            continue;
        ++changed_count;
        is_uneven |= has_uneven_gain(plan, early) || has_uneven_gain(plan, late);
        changed_segment = copy.late_segment;
        receivers.insert(received.receivers[copy.channel]);
        groups.insert(plan.segments()[copy.late_segment].group);
        if (std::abs(change.value()) > std::abs(largest_change))
            largest_change = change.value();
    }
    const bool is_cut_short = groups.size() == 1 && is_uneven; // check_bursts() names that
    if (changed_count < 2 || is_cut_short || result.reason == "clipped" ||
        result.reason == "not_finite") {
        for (int channel = 0; compared_count > 0 && channel < received.channels(); ++channel)
            check_noise_floor(received, channel, result);
        return;
    }
    const bool is_transmitter = groups.size() == 1 && receivers.size() > 1;
    result.set_root_cause(
        "gain_unstable",
        fmt::format("the gain of {} changed by up to {:.1f} dB within the round (limit {:.1f} dB); "
                    "keep the gains fixed and turn AGC off{}",
                    is_transmitter
                        ? get_sender_name(plan, plan.segments()[changed_segment]) + "'s transmitter"
                        : fmt::format("receiver {}", fmt::join(receivers, ", ")),
                    largest_change * db_per_neper, max_gain_change * db_per_neper,
                    largest_change > 0 ? ", or lower the pilot amplitude if an amplifier saturates "
                                         "or a converter overflows"
                                       : ""));
}

void check_link_steps(const schedule& plan, const reception& received, validation_result& result)
{
    std::vector<link_step> steps;
    for (const copy_change& copy : received.copies)
        if (copy.measured)
            steps.push_back({copy.channel,
                             copy.late_segment,
                             {copy.clipped ? 0 : copy.gain,
                              robust::wrapped(copy.phase - result.drift * copy.elapsed)},
                             copy.variance});
    inflate_outlier_variances(plan, received, steps, result);

    steps.clear();
    for (int channel = 0; channel < received.channels(); ++channel)
        for (int index = 0; index < received.segments(); ++index)
            if (const link_reading& link = received.links(channel, index);
                has_phase(plan, link) && result.segment_health[index] != validation_result::damaged)
                steps.push_back({channel,
                                 index,
                                 {link.imbalance / link.signal(), std::arg(link.rotation)},
                                 bound_half_change_variance(plan, link)});
    inflate_outlier_variances(plan, received, steps, result);
}

} // namespace gr::tddcal::core
