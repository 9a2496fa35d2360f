// SPDX-License-Identifier: GPL-3.0-or-later
// A phase or delay that depends only on the slot fits the model, and goes straight into f. Two
// things show it: the check slots, over a round, and the rotation between the halves of each burst.
#include "round_validation.h"

#include <fmt/format.h>

#include <optional>

namespace gr::tddcal::core
{
namespace
{
using robust::average;
using robust::consensus;
using robust::square;
using robust::wrapped;

// Over a round. Smaller changes widen the error bars instead.
constexpr double max_delay_change = 0.1; // samples
constexpr double max_phase_change = 0.3; // radians

constexpr const char* phase_noise_text =
    "The phases moved by {:.1f} degrees rms within the round, from a step, phase noise or a "
    "frequency offset; check the radios' shared reference clock, and tune without a DSP offset.";

/// Quantities gathered by receiver and by sender.
struct grouped_averages {
    grouped_averages(int channels, int senders) : by_channel(channels), by_sender(senders) {}
    void add(int channel, int sender, double value, double variance)
    {
        by_channel[channel].add(value, variance);
        by_sender[sender].add(value, variance);
    }
    std::vector<average> by_channel, by_sender;
};

class drift_check
{
public:
    drift_check(const schedule& plan, const reception& received, validation_result& result)
        : d_plan(plan), d_received(received), d_result(result), d_changes(received.copies),
          d_half(plan.burst_length() / 2.0), d_rotations(received.channels(), received.segments())
    {
    }

    void run()
    {
        // Lost samples misalign the windows, which would also corrupt the rotations.
        if (!check_copies_match())
            return;
        measure_rotations();
        d_changes.erase(std::remove_if(d_changes.begin(), d_changes.end(),
                                       [](const copy_change& change) { return !change.measured; }),
                        d_changes.end());
        check_receiver_rotations();
        if (d_changes.empty())
            return d_result.reject(
                "unchecked", "no check slot was detected, so lost samples cannot be ruled out; "
                             "raise the level, the repetitions or check_slots");
        check_delay();
        check_phase();
        check_sender_rotations();
        check_gain();
    }

private:
    std::string get_receiver_name(int channel) const
    {
        return fmt::format("receiver {}", d_received.receivers[channel]);
    }
    double hertz(double radians, double samples) const
    {
        return radians / (2 * M_PI * samples) * d_plan.sample_rate();
    }
    grouped_averages make_empty_averages() const
    {
        return {d_received.channels(), d_plan.options().check_slots};
    }
    static double to_degrees(double radians) { return radians * 180 / M_PI; }

    /// `format` takes the rms that `variance` stands for, times `unit`.
    void inflate_variances(double variance, const char* format, double unit = 180 / M_PI)
    {
        if (variance > d_result.instability_variance)
            d_result.note_instability(
                variance, fmt::format(fmt::runtime(format), unit * std::sqrt(variance)));
        for (double& unseen : d_result.unseen_var)
            unseen += variance;
    }

    void measure_rotations()
    {
        for (int channel = 0; channel < d_received.channels(); ++channel)
            for (int index = 0; index < d_received.segments(); ++index) {
                const link_reading& link = d_received.links(channel, index);
                if (has_phase(d_plan, link))
                    d_rotations.add(channel, index, std::arg(link.rotation),
                                    half_change_variance(d_plan, link));
            }
        // Phase noise that rotates a burst within itself also moves it against the others.
        const consensus common(d_rotations.by_sender);
        inflate_variances(common.spread, phase_noise_text);
        d_rotation = common.centre;
        const double typical = robust::typical(d_rotations.by_sender);
        for (int index = 0; index < d_received.segments(); ++index)
            if (d_rotations.by_sender[index].beyond(0, typical))
                d_result.tx_offset[index] =
                    hertz(d_rotations.by_sender[index].value() - typical, d_half);
    }

    struct outlier {
        int index;
        double phase, limit;
    };

    /// The first whose phase within a burst differs from the rest by more than their phase noise.
    std::optional<outlier> find_outlier_rotation(const std::vector<average>& rotations) const
    {
        const double typical = robust::typical(rotations);
        std::vector<double> distances;
        for (const average& rotation : rotations)
            if (rotation.known())
                distances.push_back(std::abs(rotation.value() - typical));
        // The median of so few says too little about the phase noise.
        const double scatter =
            distances.size() < 8 ? max_phase_change : 15 * robust::median(distances);
        const double limit = std::clamp(
            scatter, max_phase_change * d_half / static_cast<double>(d_plan.round_length()),
            max_phase_change);
        for (int i = 0; i < static_cast<int>(rotations.size()); ++i)
            if (rotations[i].beyond(limit, typical))
                return outlier{i, rotations[i].value() - typical, limit};
        return {};
    }

    /// A large offset also distorts the bursts, and is the better explanation of that.
    void check_receiver_rotations()
    {
        if (const auto outlier_rotation = find_outlier_rotation(d_rotations.by_channel)) {
            if (d_result.reason == "distorted")
                d_result.reason.clear();
            reject_offset(get_receiver_name(outlier_rotation->index),
                          hertz(outlier_rotation->phase, d_half),
                          hertz(outlier_rotation->limit, d_half), d_result);
        }
    }

    void check_sender_rotations()
    {
        if (const auto outlier_rotation = find_outlier_rotation(d_rotations.by_sender))
            d_result.reject(
                "phase_unstable",
                fmt::format("the phase of {} moved by {:.1f} degrees within its burst "
                            "(limit {:.1f}): it stepped, or that "
                            "transmitter's clock is {:.3g} Hz off the shared reference",
                            get_sender_name(d_plan, d_plan.segments()[outlier_rotation->index]),
                            to_degrees(outlier_rotation->phase),
                            to_degrees(outlier_rotation->limit),
                            std::abs(hertz(outlier_rotation->phase, d_half))));
    }

    bool check_copies_match()
    {
        grouped_averages mismatch = make_empty_averages();
        double worst = 0;
        for (const copy_change& change : d_changes) {
            // A strong match must not cancel the mismatch of the others.
            mismatch.add(change.channel, change.check, std::max(change.mismatch, -1.0), 1);
            worst = std::max(worst, change.mismatch);
        }
        double threshold = 1.5 * robust::sigma_threshold; // its tail is longer than a Gaussian's
        for (const average& slot : mismatch.by_sender)
            if (worst <= threshold && slot.value() > 0.5 && slot.beyond(0)) {
                worst = slot.value() / std::sqrt(slot.variance());
                threshold = robust::sigma_threshold;
            }
        if (worst > threshold)
            d_result.reject("check_failed",
                            fmt::format("a check slot differs from its pilot slot by {:.0f} sigma "
                                        "(threshold {:.0f}): samples or a burst were lost",
                                        worst, threshold));
        return !(worst > threshold);
    }

    void check_delay()
    {
        grouped_averages delays = make_empty_averages();
        for (const copy_change& change : d_changes)
            delays.add(change.channel, change.check, change.delay, change.delay_variance);
        delays.by_sender.push_back(consensus(delays.by_sender).centre);
        double largest = 0;
        for (const auto* list : {&delays.by_channel, &delays.by_sender})
            for (const average& delay : *list)
                if (delay.beyond(0))
                    largest = std::max(largest, std::abs(delay.value()));
        if (largest > max_delay_change)
            d_result.reject(
                "check_failed",
                fmt::format("the timing moved by {:.2f} samples within the round (limit {}): "
                            "samples were lost, or the sample clocks differ",
                            largest, max_delay_change));
        // A delay d rotates the band by 2 pi d (subcarriers / fft_size) / sqrt(12) rms.
        const double band = 2 * M_PI * d_plan.options().subcarriers / d_plan.options().fft_size;
        inflate_variances(
            square(largest * band) / 12 / 3,
            "The timing moved by {:.2f} samples within the round; check the sample clocks.",
            6 / band);
    }

    /// Each link's phase change over `elapsed` samples, with the 2 pi multiple of `guess`.
    grouped_averages phases_near(double guess, double elapsed) const
    {
        grouped_averages phases = make_empty_averages();
        for (const copy_change& change : d_changes) {
            const double scale = change.elapsed / elapsed;
            phases.add(change.channel, change.check,
                       guess + wrapped(change.phase - guess * scale) / scale,
                       change.variance / square(scale));
        }
        return phases;
    }

    /// Equal steps between bursts can add up to a multiple of 2 pi over a long round. The checks
    /// follow their copies by different times, so they then disagree by one step and no more.
    bool has_cycle_ambiguity(double rough, double elapsed, double spread) const
    {
        const int most = 1 + static_cast<int>(max_phase_change / M_PI * d_received.segments());
        for (int cycles = -most; cycles <= most; ++cycles)
            if (consensus(phases_near(rough + 2 * M_PI * cycles, elapsed).by_sender).spread <
                spread / 20)
                return true;
        return false;
    }

    /// Whether all receivers agree on each check slot's change. Their means then differ only
    /// because each misses its own slot.
    bool depends_on_sender_only() const
    {
        std::vector<const copy_change*> firsts(d_plan.options().check_slots);
        return std::all_of(d_changes.begin(), d_changes.end(), [&](const copy_change& change) {
            const copy_change*& first = firsts[change.check];
            first = first ? first : &change;
            average difference;
            difference.add(wrapped(change.phase - first->phase), change.variance + first->variance);
            return !difference.beyond(max_phase_change / 2);
        });
    }

    void check_phase()
    {
        // The rotation within the bursts predicts the phase over the round, and resolves its 2 pi
        // ambiguity.
        const double elapsed = d_changes.front().elapsed;
        const double predicted = d_rotation.value() * elapsed / d_half;
        const double uncertainty = d_rotation.variance() * square(elapsed / d_half);
        const double guide = d_rotation.beyond(0) ? predicted : 0;
        cf64 direction;
        for (const copy_change& change : d_changes)
            direction +=
                std::polar(1 / change.variance, change.phase - guide * change.elapsed / elapsed);
        const double rough = guide + std::arg(direction);

        const grouped_averages phases = phases_near(rough, elapsed);
        check_receiver_phases(phases.by_channel, elapsed, depends_on_sender_only());

        const consensus common(phases.by_sender);
        if (common.spread > square(max_phase_change))
            d_result.reject(
                "phase_unstable",
                fmt::format("the chains' phases moved apart by {:.0f} degrees rms within the round "
                            "(limit {:.0f}): one stepped, or they share no reference clock; lock "
                            "the radios, and tune them without a DSP offset",
                            to_degrees(std::sqrt(common.spread)), to_degrees(max_phase_change)));
        if (common.spread > 0 && has_cycle_ambiguity(rough, elapsed, common.spread))
            d_result.reject("phase_unstable",
                            "the phase steps from burst to burst; tune without a DSP offset, or "
                            "give that offset to the Pilot Scheduler");
        // An oscillator rotates f by twice its own phase, unless the receivers' spread has counted
        // it.
        inflate_variances((consensus(phases.by_channel).spread > 0 ? 1 : 4) * common.spread,
                          phase_noise_text);
        const double phase = common.centre.value(), variance = common.centre.variance();
        if (square(phase) < 16 * variance)
            return;

        // A steady drift is taken out. Whatever of it may have been a step is added to the error.
        d_result.drift = phase / elapsed;
        const double step = square(phase - predicted) + uncertainty;
        inflate_variances((std::min(step, square(phase)) + variance) / 3, phase_noise_text);
        if (std::abs(phase - predicted) > max_phase_change + 4 * std::sqrt(uncertainty))
            d_result.reject(
                "phase_unstable",
                fmt::format(
                    "the phase stepped by {:.0f} degrees within the round (limit {:.0f}); check "
                    "the reference, and tune without a DSP offset",
                    to_degrees(wrapped(phase - predicted)), to_degrees(max_phase_change)));
    }

    void check_receiver_phases(const std::vector<average>& phases, double elapsed,
                               bool is_by_sender)
    {
        const double typical = robust::typical(phases);
        const double typical_rotation = robust::typical(d_rotations.by_channel);
        // What the receivers show of their phase spread holds for every chain, and for longer than
        // a round.
        const double phase_spread = consensus(phases).spread;
        const bool apart = phase_spread > 0;
        inflate_variances(2 * phase_spread, phase_noise_text);
        for (int channel = 0; channel < d_received.channels(); ++channel) {
            const average &phase = phases[channel], &rotation = d_rotations.by_channel[channel];
            if (!phase.known())
                continue;
            const bool is_rotating = rotation.beyond(0, typical_rotation);
            const double guide =
                is_rotating ? (rotation.value() - typical_rotation) * elapsed / d_half : 0;
            const double moved = wrapped(phase.value() - typical);
            const double unwrapped = guide + wrapped(moved - guide);
            // An oscillator with a positive offset gives its receiver a negative one.
            d_result.frequency_offset[channel] = -hertz(unwrapped, elapsed);
            if (apart && phase.beyond(0, typical))
                d_result.rx_offset[channel] = hertz(unwrapped, elapsed);
            if (apart && phase.beyond(max_phase_change, typical) &&
                (is_rotating || !is_by_sender)) {
                if (is_rotating || !rotation.beyond(0, typical_rotation + moved * d_half / elapsed))
                    reject_offset(get_receiver_name(channel), hertz(unwrapped, elapsed),
                                  hertz(max_phase_change, elapsed), d_result);
                d_result.reject("phase_unstable",
                                fmt::format("the phase of {} jumped by {:.0f} degrees within the "
                                            "round (limit {:.0f})",
                                            get_receiver_name(channel), to_degrees(moved),
                                            to_degrees(max_phase_change)));
            }
            if (apart)
                d_result.unseen_var[d_received.receivers[channel]] +=
                    std::max(square(moved) - phase.variance(), 0.0);
        }
    }

    void check_gain()
    {
        grouped_averages gains = make_empty_averages();
        for (const copy_change& change : d_changes)
            if (!change.clipped)
                gains.add(change.channel, change.check, change.gain, change.variance);
        const double typical = robust::typical(gains.by_channel);
        if (consensus(gains.by_channel).spread > 0)
            for (int channel = 0; channel < d_received.channels(); ++channel) {
                const average& gain = gains.by_channel[channel];
                if (gain.beyond(0, typical))
                    d_result.unseen_var[d_received.receivers[channel]] +=
                        square(gain.value() - typical);
            }

        // The check is at half power, so it shows half of the amplifiers' compression.
        const consensus common(gains.by_sender);
        const double shared = common.centre.value();
        const bool is_significant = square(shared) > 16 * common.centre.variance();
        inflate_variances(
            4 * (common.spread + (is_significant ? square(shared) : 0)),
            "The gain moved by {:.1f} dB within the round; turn AGC off, and lower the pilot "
            "amplitude if an amplifier compresses.",
            10 / M_LN10);
    }

    const schedule& d_plan;
    const reception& d_received;
    validation_result& d_result;
    std::vector<copy_change> d_changes;
    double d_half; // samples between the halves of a burst
    grouped_averages d_rotations;
    average d_rotation;
};

} // namespace

void reject_offset(const std::string& chain, double offset_hz, double limit_hz,
                   validation_result& result)
{
    result.reject("no_shared_reference",
                  fmt::format("{} has a frequency offset of {:.4g} Hz (limit {:.3g} Hz), so the "
                              "radios share no reference; "
                              "lock them all to one 10 MHz clock",
                              chain, std::abs(offset_hz), limit_hz));
}

void check_drift(const schedule& plan, const reception& received, validation_result& result)
{
    drift_check(plan, received, result).run();
}

} // namespace gr::tddcal::core
