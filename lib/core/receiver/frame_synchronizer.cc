// SPDX-License-Identifier: GPL-3.0-or-later
#include "frame_synchronizer.h"

#include "receiver/sync/acquisition.h"
#include "receiver/validation/carrier_check.h"

#include <gnuradio/tddcal/core/calibration_session.h>

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{
constexpr std::int64_t earliest_position = std::numeric_limits<std::int64_t>::min() / 2;
constexpr int rounds_between_retries = 16; // of a channel that detects no burst at its alignment
constexpr int centring_passes = 3;
constexpr std::int64_t max_default_skew = 32768; // samples; bounds the buffers

/// In subcarrier spacings: the accuracy of a link's offset from the search.
constexpr double coarse_offset_tolerance = 0.02;

/// In subcarrier spacings. Inter-carrier interference is then under -75 dB, and the check slots
/// remove the phase drift.
constexpr double min_corrected_offset = 1e-4;
} // namespace

frame_synchronizer::frame_synchronizer(const schedule& plan, const stacker_options& options)
    : d_plan(plan),
      d_max_skew(options.max_skew > 0
                     ? options.max_skew
                     : static_cast<int>(std::min(plan.round_length() / 2, max_default_skew))),
      d_expects_skew(options.max_skew > 0), d_detector(plan),
      d_demodulator(plan, options.receivers, options.full_scale), d_builder(plan), d_slips(plan),
      d_skews(plan, d_max_skew), d_wiring(plan)
{
    rewind();
}

void frame_synchronizer::rewind()
{
    d_stage = stage::searching;
    d_cursor = d_used_until = d_next_cfo_check = earliest_position;
    d_last.reset();
    d_expected.reset();
    d_last_dropped.reset();
}

void frame_synchronizer::reset_after(change what)
{
    rewind();
    d_history = {};
    d_skews.reset();
    if (what == change::tuning)
        d_slips.retuned();
    if (what == change::chains)
        d_slips.drop_reference();
    if (what == change::streams)
        d_slips = slip_tracker(d_plan);
    d_group_delays.reset();
}

std::vector<round_event> frame_synchronizer::advance(channel_list& channels,
                                                     const std::vector<double>& fractions,
                                                     bool ending)
{
    d_fractions = fractions;
    for (;;) {
        const auto [slowest, fastest] =
            std::minmax_element(channels.begin(), channels.end(),
                                [](const auto& a, const auto& b) { return a.end() < b.end(); });
        if (d_stage == stage::searching) {
            for (const sample_buffer& channel : channels) // no round survives a gap
                d_cursor = channel.next_sample(d_cursor);
            if (ending && d_cursor >= fastest->end())
                break;
        }
        if (!step(channels, ending ? -earliest_position : slowest->end()))
            break;
    }
    for (sample_buffer& channel : channels)
        channel.discard_before(std::max(get_earliest_start(), d_used_until) - d_max_skew -
                               d_detector.reach());
    return std::exchange(d_events, {});
}

std::int64_t frame_synchronizer::get_earliest_start() const
{
    return d_stage == stage::searching ? d_cursor - d_plan.round_length() : d_where.start;
}

/// Returns false if it must wait for more samples.
bool frame_synchronizer::step(channel_list& channels, std::int64_t available)
{
    if (d_stage == stage::searching) {
        if (d_expected && *d_expected <= d_cursor) {
            d_where.start = *std::exchange(d_expected, {});
            d_is_detected = false;
            d_stage = stage::tracking;
        } else if (available < d_cursor + d_detector.reach()) {
            return false;
        } else {
            search(channels);
        }
    } else if (d_stage == stage::tracking) {
        d_where.receiver.assign(channels.size(), 0);
        d_where.group = *d_group_delays;
        if (available < d_where.start + d_plan.round_length() - d_plan.options().guard +
                            *std::max_element(d_where.group.begin(), d_where.group.end()))
            return false;
        track(channels);
    } else {
        if (available < d_where.start + d_plan.round_length() + d_max_skew + d_detector.reach() +
                            centring_passes * d_plan.options().fft_size)
            return false;
        acquire(channels);
    }
    return true;
}

void frame_synchronizer::search(const channel_list& channels)
{
    const auto burst = d_detector.search(channels, 0, static_cast<int>(channels.size()), d_cursor);
    d_cursor += d_detector.span();
    if (!burst)
        return check_integer_cfo();
    const segment& part = d_plan.segments()[burst->segment];
    if (d_last && std::abs(burst->round_start + part.start -
                           d_last->arrival(burst->channel, part)) < d_plan.options().fft_size)
        return;
    d_where.group = d_group_delays.value_or(std::vector<int>(d_plan.layout().groups().size()));
    d_where.start = burst->round_start - d_where.group[part.group];
    if (d_where.start + d_plan.round_length() / 2 < d_used_until)
        return;
    d_is_detected = true;
    d_stage = d_group_delays ? stage::tracking : stage::acquiring;
}

/// Radios that are a subcarrier or more apart give no rounds at all, and the user must learn why.
void frame_synchronizer::check_integer_cfo()
{
    if (d_cursor < d_next_cfo_check || !d_detector.has_unmatched_burst())
        return;
    const auto hertz = d_detector.estimate_unmatched_offset();
    d_next_cfo_check = d_cursor + (hertz ? d_plan.round_length() : 4 * d_detector.span());
    if (!hertz)
        return;
    validation_result validation;
    reject_offset("a transmitter", *hertz, d_plan.sample_rate() / d_plan.options().fft_size / 2,
                  validation);
    d_events.push_back({round_event::dropped,
                        validation.reason,
                        validation.text,
                        {0, 0, static_cast<double>(d_cursor) / d_plan.sample_rate(), 0},
                        {},
                        {}});
}

/// Tries the delays of the last good round, which nearly always still hold.
void frame_synchronizer::track(channel_list& channels)
{
    const reception& received = receive(channels, d_where);
    validation_result validation = validate_round(d_plan, received);
    const auto undetected_count =
        std::count(validation.channel_health.begin(), validation.channel_health.end(),
                   validation_result::undetected);
    if (!d_is_detected && undetected_count == received.channels()) {
        d_stage = stage::searching;
        return;
    }
    alignment centred = d_where;
    const bool off_centre =
        centre_windows(d_plan, received, centred) > std::max(d_plan.options().cyclic_prefix / 8, 4);
    const bool has_offset = measure_common_offset(d_plan, received)
                                .beyond(min_corrected_offset / d_plan.options().fft_size);
    if (!validation.usable() || off_centre || has_offset ||
        d_wiring.have_levels_changed(received) || d_skews.suspects_stray_bursts(validation) ||
        d_history.has_chain_failed(validation) ||
        (undetected_count > 0 && ++d_rounds_since_acquired > rounds_between_retries))
        d_stage = stage::acquiring;
    else
        conclude(channels, received, validation);
}

void frame_synchronizer::acquire(channel_list& channels)
{
    d_rounds_since_acquired = 0;
    d_where.receiver.resize(channels.size());
    align_receivers(d_plan, d_detector, channels, d_max_skew, d_where);
    const alignment initial_alignment = d_where;
    const reception* received = &receive(channels, d_where);
    const double removed_offset = d_demodulator.get_frequency_offset();
    const carrier_check carriers(d_plan, d_detector, channels, d_where, *received, removed_offset);
    validation_result carrier_fault;
    const double common_offset = carriers.get_common_offset().value_or(removed_offset);
    if (!carriers.diagnose(carrier_fault) &&
        std::abs(common_offset - removed_offset) * d_plan.options().fft_size >
            coarse_offset_tolerance) {
        d_demodulator.set_frequency_offset(common_offset);
        received = &receive(channels, d_where);
    }
    for (int pass = 0; pass < centring_passes; ++pass) {
        alignment centred = d_where;
        if (centre_windows(d_plan, *received, centred) <= d_plan.options().cyclic_prefix / 32)
            break;
        d_where = std::move(centred);
        received = &receive(channels, d_where);
    }
    if (carrier_fault.usable() && correct_common_offset(*received))
        received = &receive(channels, d_where);
    validation_result validation = validate_round(d_plan, *received);
    if (!carrier_fault.usable())
        validation.set_root_cause(carrier_fault.reason.c_str(), carrier_fault.text);
    else
        d_skews.search_missing_chains(d_detector, channels, d_where, *received, validation);
    conclude(channels, *received, validation);
    if (validation.usable())
        return;
    d_demodulator.set_frequency_offset(removed_offset); // a damaged round does not measure it
    if (!d_slips.has_reference() && carrier_fault.usable())
        set_reference_from_opening(channels, initial_alignment);
}

/// Returns whether the offset that the demodulator removes has changed.
bool frame_synchronizer::correct_common_offset(const reception& received)
{
    const robust::average residual = measure_common_offset(d_plan, received);
    const double removed = d_demodulator.get_frequency_offset();
    const bool is_offset =
        residual.beyond(min_corrected_offset / d_plan.options().fft_size, -removed);
    d_demodulator.set_frequency_offset(is_offset ? removed + residual.value() : 0);
    return d_demodulator.get_frequency_offset() != removed;
}

/// The complete bursts of an incomplete round still show whether the chains have changed.
double frame_synchronizer::measure_step(const channel_list& channels, const reception& received)
{
    matrix<std::uint8_t> is_intact(d_plan.antennas(), d_plan.layout().slots());
    for (int channel = 0; channel < received.channels(); ++channel)
        for (int index = 0; index < d_plan.layout().slots(); ++index) {
            const segment& part = d_plan.segments()[index];
            const link_reading& link = received.links(channel, index);
            const std::int64_t arrival = d_where.arrival(channel, part);
            is_intact(received.receivers[channel], part.slot) =
                link.is_detected() && !link.clipped &&
                channels[channel].intact(arrival, arrival + d_plan.burst_length());
        }
    observation round = d_builder.finish(received, {});
    for (int channel = 0; channel < received.channels(); ++channel) { // the silent slot may be lost
        std::vector<double> floors;
        for (int index = 0; index < d_plan.layout().slots(); ++index)
            if (is_intact(received.receivers[channel], d_plan.segments()[index].slot))
                floors.push_back(received.links(channel, index).floor);
        double& noise = round.noise_var[received.receivers[channel]];
        noise = std::max(noise, robust::median(floors));
    }
    d_slips.get_ledger().undo(round);
    return d_slips.measure_step(round,
                                [&](int receiver, int slot) { return is_intact(receiver, slot); });
}

/// If the very first round is where a channel slipped, its opening slots are all that shows how the
/// channels lay before.
void frame_synchronizer::set_reference_from_opening(const channel_list& channels,
                                                    const alignment& initial_alignment)
{
    const reception& received = receive(channels, initial_alignment);
    matrix<double> snr(received.channels(), d_plan.layout().slots());
    for (const int index : {0, d_plan.layout().pilots()[d_plan.segments()[0].group].cols()})
        for (int channel = 0; channel < received.channels(); ++channel)
            if (const link_reading& link = received.links(channel, index);
                link.is_detected() && !link.noisy)
                snr(channel, d_plan.segments()[index].slot) = link.signal() / link.noise;
    observation round = d_builder.finish(received, {});
    d_slips.get_ledger().undo(round);
    d_slips.set_reference(round, snr, received.receivers);
}

const reception& frame_synchronizer::receive(const channel_list& channels, const alignment& where)
{
    std::vector<double> late = d_fractions;
    for (std::size_t channel = 0; channel < channels.size(); ++channel)
        late[channel] += static_cast<double>(channels[channel].shift() + where.receiver[channel]);
    d_builder.begin_round(where, std::move(late));
    return d_demodulator.receive(channels, where, d_builder);
}

/// Missing samples explain whatever else the checks found, so this reason replaces theirs.
void frame_synchronizer::require_intact(const channel_list& channels,
                                        validation_result& validation) const
{
    for (int channel = 0; channel < static_cast<int>(channels.size()); ++channel) {
        if (d_demodulator.intact(channels[channel], channel, d_where))
            continue;
        validation.set_root_cause(
            "lost_samples", fmt::format("channel {} lacks part of the round: an overflow, or the "
                                        "beginning or end of the stream",
                                        channel));
        return;
    }
}

void frame_synchronizer::conclude(channel_list& channels, const reception& received,
                                  validation_result& validation)
{
    require_intact(channels, validation);
    const bool is_incomplete = validation.reason == "lost_samples";
    // Chains that change within the round also break the loops that the wiring check tests.
    if (!is_incomplete &&
        !withdraws_calibration({round_event::dropped, validation.reason, {}, {}, {}, {}}))
        d_wiring.run(d_demodulator, channels, d_where, received, validation);
    d_skews.compare_with_previous(d_where.start, validation);
    d_history.review(d_plan, received, validation);
    round_event event{round_event::dropped,
                      validation.reason,
                      validation.text,
                      {},
                      measure_levels(d_plan, received, validation),
                      {}};
    event.stamp.seconds = static_cast<double>(d_where.start) / d_plan.sample_rate();
    if (validation.usable())
        stack(channels, received, validation, event);
    else if (!is_incomplete)
        d_slips.get_ledger().note_damaged_round();
    else if (d_slips.has_reference())
        event.step_variance = measure_step(channels, received);

    d_stage = stage::searching;
    d_last = d_where;
    if (validation.usable()) { // even if its timing was rejected: no later burst may bring it back
        d_cursor = d_used_until = d_where.start + d_plan.round_length();
        d_expected = d_where.start + d_plan.period_length();
    } else {
        d_expected.reset();
    }
    if (event.kind != round_event::accepted) {
        // A gap splits a round in two, and the second piece is the same round.
        const bool again =
            d_last_dropped && std::abs(d_where.start - *d_last_dropped) < d_plan.round_length() / 2;
        d_last_dropped = d_where.start;
        const bool withdraws = withdraws_calibration(event);
        if (again && (d_last_drop_withdrew || !(withdraws || event.step_variance > 0)))
            return;
        d_last_drop_withdrew = withdraws;
    }
    d_events.push_back(std::move(event));
}

void frame_synchronizer::stack(channel_list& channels, const reception& received,
                               validation_result& validation, round_event& event)
{
    const double total_offset =
        d_demodulator.get_frequency_offset() + validation.drift / (2 * M_PI);
    add_offset_uncertainty(d_plan, d_where, received, channels, total_offset, validation);
    observation round = d_builder.finish(received, validation);
    round.common_offset_hz = total_offset * d_plan.sample_rate();
    if (d_demodulator.get_frequency_offset() != 0) // the check slots measure it more precisely
        d_demodulator.set_frequency_offset(total_offset);
    for (std::size_t channel = 0; channel < channels.size(); ++channel)
        channels[channel].add_shift(std::exchange(d_where.receiver[channel], 0));
    d_group_delays = d_where.group;
    const auto timing = d_slips.correct(round, event.levels.link_snr, received.receivers);
    if (!timing.reason.empty()) {
        event.reason = timing.reason;
        event.text = timing.text;
        return;
    }
    for (const auto& slip : timing.slips)
        d_events.push_back(slip_notice(slip, event.stamp));
    if (!d_expects_skew && !d_slips.get_ledger().has_slipped())
        for (finding& warning : describe_aligned_skews(d_plan, channels, d_where, received))
            round.warnings.push_back(std::move(warning));
    event.kind = round_event::accepted;
    event.reason = "accepted";
    event.part = {std::move(round), received.receivers, d_where.start};
}

} // namespace gr::tddcal::core
