// SPDX-License-Identifier: GPL-3.0-or-later
#include "round_validation.h"

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{
constexpr double max_distortion = 1e-2; // power, against the burst's own
constexpr double max_imbalance = 0.05;
constexpr double max_check_imbalance = 0.5; // a quarter of what an empty half gives
constexpr double min_jamming_ratio = 1e-3;

// With so low a crest factor, a compressing amplifier's gain error has about this many times the
// power of its distortion.
constexpr double gain_error_per_distortion = 16;

validation_result::health classify_health(const link_reading& link)
{
    if (link.is_strong())
        return validation_result::strong;
    return link.is_detected() ? validation_result::weak : validation_result::undetected;
}

/// What a transmitter does to its burst reaches every receiver, so the cleanest link bounds it.
double common_distortion(const reception& received, int index)
{
    double least = std::numeric_limits<double>::infinity();
    bool is_significant = false;
    for (int channel = 0; channel < received.channels(); ++channel) {
        const link_reading& link = received.links(channel, index);
        if (link.is_detected() && !link.clipped && link.excess < least * link.power) {
            least = link.excess / link.power;
            is_significant = link.noisy;
        }
    }
    return is_significant ? least : 0;
}

/// The gain change between the halves of a burst, over all its receivers.
robust::average measure_imbalance(const schedule& plan, const reception& received, int index)
{
    robust::average imbalance;
    for (int channel = 0; channel < received.channels(); ++channel) {
        const link_reading& link = received.links(channel, index);
        if (link.is_detected() && !link.clipped && link.signal() > 0)
            imbalance.add(link.imbalance / link.signal(), half_change_variance(plan, link));
    }
    return imbalance;
}

/// A gap of whole symbols leaves the check slots' timing intact, but empties one half of each.
void check_last_burst(const schedule& plan, const reception& received, validation_result& result)
{
    const robust::average imbalance = measure_imbalance(plan, received, received.segments() - 1);
    if (imbalance.beyond(max_check_imbalance))
        result.reject("check_failed",
                      fmt::format("the halves of the last check slot differ in gain by {:.0f}% "
                                  "(limit {:.0f}%): samples or a part of the burst were lost",
                                  100 * std::abs(imbalance.value()), 100 * max_check_imbalance));
}

/// Returns the burst's distortion.
double check_burst(const schedule& plan, const reception& received, int index,
                   validation_result& result)
{
    const segment& part = plan.segments()[index];
    const robust::average imbalance = measure_imbalance(plan, received, index);
    const double distortion = common_distortion(received, index);
    if (distortion > max_distortion || imbalance.beyond(max_imbalance)) {
        result.segment_health[index] = validation_result::damaged;
        result.damage_text =
            imbalance.beyond(max_imbalance)
                ? fmt::format("the halves of one differ in gain by {:.0f}% (limit {:.0f}%); turn "
                              "AGC off, or lengthen the guard",
                              100 * std::abs(imbalance.value()), 100 * max_imbalance)
                : fmt::format("one has {:.0f} dB of distortion (limit {:.0f} dB); lower the pilot "
                              "amplitude, or lengthen the guard and the cyclic prefix",
                              10 * std::log10(distortion), 10 * std::log10(max_distortion));
    } else {
        const double uneven = imbalance.beyond(0) ? robust::square(imbalance.value()) : 0;
        const double variance = (gain_error_per_distortion * distortion + uneven) /
                                plan.layout().pilots()[part.group].cols();
        add_group_variance(plan, part.group, variance, result);
        if (variance > result.instability_variance)
            result.note_instability(
                variance,
                fmt::format("The burst of {} is distorted by {:.0f} dB, as by compression "
                            "or a phase or gain step; lower the pilot amplitude.",
                            get_sender_name(plan, part), 10 * std::log10(distortion + uneven)));
    }
    return distortion;
}

/// A receiver that was aligned on a broken burst can be a whole symbol off. It then receives a part
/// of every burst, at the wrong phase, and the check slots agree with that.
void check_receiver(const schedule& plan, const reception& received, int channel,
                    validation_result& result)
{
    robust::average imbalance;
    std::vector<double> values;
    for (int index = 0; index < received.segments(); ++index) {
        const link_reading& link = received.links(channel, index);
        if (link.is_detected() && link.signal() > 0 &&
            result.segment_health[index] != validation_result::damaged)
            imbalance.add(values.emplace_back(link.imbalance / link.signal()),
                          half_change_variance(plan, link));
    }
    const auto uneven = std::count_if(values.begin(), values.end(), [&](double value) {
        return value * std::copysign(1, imbalance.value()) > max_imbalance;
    });
    if (imbalance.beyond(max_imbalance) && 3 * static_cast<std::size_t>(uneven) > 2 * values.size())
        result.reject("check_failed",
                      fmt::format("the halves of receiver {}'s bursts differ in gain by {:.0f}% "
                                  "(limit {:.0f}%): it lost samples, or its AGC is on",
                                  received.receivers[channel], 100 * std::abs(imbalance.value()),
                                  100 * max_imbalance));
}

/// A damaged slot is of no use. Nor is one that is missing from a group whose others arrived.
void leave_out_slots(const schedule& plan, validation_result& result)
{
    std::vector<bool> arrived(plan.layout().groups().size());
    for (int index = 0; index < plan.layout().slots(); ++index)
        if (result.segment_health[index] == validation_result::strong)
            arrived[plan.segments()[index].group] = true;

    int damaged = 0;
    for (int index = 0; index < plan.layout().slots(); ++index) {
        const segment& part = plan.segments()[index];
        const validation_result::health health = result.segment_health[index];
        damaged += health == validation_result::damaged;
        if (health == validation_result::damaged ||
            (health == validation_result::undetected && arrived[part.group]))
            result.left_out.push_back(
                {cause::missing_link, -1, part.slot, -1, -1,
                 fmt::format("The burst of {} in slot {} was cut short, distorted or lost.",
                             get_sender_name(plan, part), part.slot)});
    }
    if (2 * damaged >= plan.layout().slots())
        result.reject("distorted", fmt::format("{} of {} bursts are distorted or cut short: {}",
                                               damaged, plan.layout().slots(), result.damage_text));
}

void leave_out_links(const schedule& plan, const reception& received,
                     const std::vector<double>& distortion, validation_result& result)
{
    int links = 0, clipped = 0;
    for (int channel = 0; channel < received.channels(); ++channel) {
        std::vector<double> floors;
        for (int index = 0; index < received.segments(); ++index)
            if (received.links(channel, index).listened)
                floors.push_back(received.links(channel, index).floor);
        const double median_floor = robust::median(floors);
        const int antenna = received.receivers[channel];
        for (int index = 0; index < plan.layout().slots(); ++index) {
            const segment& part = plan.segments()[index];
            const link_reading& link = received.links(channel, index);
            const bool jammed = link.noisy && link.excess > min_jamming_ratio * link.power &&
                                link.floor > 3 * (median_floor + distortion[index] * link.power);
            links += link.listened;
            clipped += link.clipped;
            if (link.clipped || jammed)
                result.left_out.push_back(
                    {link.clipped ? cause::clipped_link : cause::jammed_link, antenna, part.slot,
                     -1, -1,
                     fmt::format("Receiver {} {} while {} transmitted.", antenna,
                                 link.clipped ? "clipped" : "was jammed",
                                 get_sender_name(plan, part))});
        }
    }
    if (clipped > 0 && 2 * clipped >= links)
        result.reject("clipped", fmt::format("{} of {} links clipped (limit: half); lower the "
                                             "pilot amplitude or the receive gain",
                                             clipped, links));
}

} // namespace

std::string get_sender_name(const schedule& plan, const segment& part)
{
    const auto& members = plan.layout().groups()[part.group];
    return members.size() == 1 ? fmt::format("antenna {}", members[0])
                               : fmt::format("group {}", part.group);
}

void add_group_variance(const schedule& plan, int group, double variance, validation_result& result)
{
    for (const int antenna : plan.layout().groups()[group])
        result.unseen_var[antenna] += variance;
}

void check_bursts(const schedule& plan, const reception& received, validation_result& result)
{
    for (int channel = 0; channel < received.channels(); ++channel)
        for (int index = 0; index < received.segments(); ++index) {
            const link_reading& link = received.links(channel, index);
            if (!link.finite)
                result.reject("not_finite",
                              fmt::format("receiver {} gave NaN or infinite samples; check the "
                                          "source and its sample format",
                                          received.receivers[channel]));
            for (auto* health : {&result.segment_health[index], &result.channel_health[channel]})
                *health = std::max(*health, classify_health(link));
        }
    if (*std::max_element(result.channel_health.begin(), result.channel_health.end()) ==
        validation_result::undetected)
        result.reject("unheard", "no antenna received another; check the wiring and the gains, and "
                                 "look for strong interference");

    // The pilot segments come first, one for each slot.
    std::vector<double> distortion(plan.layout().slots());
    for (int index = 0; index < plan.layout().slots(); ++index)
        distortion[index] = check_burst(plan, received, index, result);
    leave_out_links(plan, received, distortion, result);
    leave_out_slots(plan, result);
    for (int channel = 0; channel < received.channels(); ++channel)
        check_receiver(plan, received, channel, result);
    check_last_burst(plan, received, result);
}

validation_result validate_round(const schedule& plan, const reception& received)
{
    validation_result result;
    result.unseen_var.resize(plan.antennas());
    result.segment_health.resize(received.segments());
    result.channel_health.resize(received.channels());
    result.frequency_offset.assign(received.channels(), std::nan(""));
    result.rx_offset.resize(received.channels());
    result.tx_offset.resize(received.segments());
    check_bursts(plan, received, result);
    check_drift(plan, received, result);
    check_link_steps(plan, received, result);
    check_gain_control(plan, received, result);
    return result;
}

} // namespace gr::tddcal::core
