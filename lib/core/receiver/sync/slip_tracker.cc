// SPDX-License-Identifier: GPL-3.0-or-later
#include "slip_tracker.h"

#include "receiver/band.h"
#include "receiver/kernels.h"
#include "receiver/robust.h"
#include "receiver/validation/link_survey.h"

#include <fmt/format.h>
#include <volk/volk.h>

#include <numeric>

namespace gr::tddcal::core
{
namespace
{
constexpr int stored_link_count = 3; // links per receiver, besides those of the check slots
constexpr double min_product_snr =
    40; // of two rounds' product: it gives a delay to a tenth of a sample
constexpr double same_coupling = 0.92; // correlation of most links, without the noise
constexpr int rounds_per_choice = 8;   // of those links
constexpr int max_rejection_count = 3; // in a row; then it is the reference that is out of date

double product_snr(int rows, double one, double other)
{
    return other > 0 ? rows * one * other / (one + other + 1) : 0;
}

cf32 correlate(const std::vector<cf32>& a, const std::vector<cf32>& b)
{
    cf32 sum;
    volk_32fc_x2_conjugate_dot_prod_32fc(&sum, a.data(), b.data(), a.size());
    return sum;
}

bool is_left_out(const observation& round, int receiver, int slot)
{
    return std::any_of(round.left_out.begin(), round.left_out.end(), [&](const finding& item) {
        return item.slot == slot && (item.antenna < 0 || item.antenna == receiver);
    });
}

/// A narrow interferer is the same at any delay, so it would hide a slip. Returns the energy
/// that is left.
float blank_interference(std::vector<cf32>& values, std::vector<float>& power)
{
    const int rows = static_cast<int>(values.size());
    const float largest = power[kernels::powers(values.data(), power.data(), rows)];
    const float energy = correlate(values, values).real();
    if (!(largest * static_cast<float>(rows) > 12 * energy))
        return energy;
    const float limit = 4 * robust::median(power);
    for (int row = 0; row < rows; ++row)
        if (power[row] > limit)
            values[row] = 0;
    return correlate(values, values).real();
}

/// The median match of the undamaged links, if there are any.
std::optional<double> compute_median_match(const std::vector<link_change>& links)
{
    std::vector<double> matches;
    for (const link_change& link : links)
        if (!link.damaged)
            matches.push_back(link.match);
    return matches.empty() ? std::nullopt : std::optional(std::min(robust::median(matches), 1.0));
}
} // namespace

slip_tracker::slip_tracker(const schedule& plan)
    : d_plan(plan), d_fft(plan.options().fft_size), d_ledger(plan)
{
}

void slip_tracker::gather(const observation& round, std::vector<link>& links)
{
    const std::size_t slots = round.layout.slots(), stride = slots * round.layout.antennas();
    constexpr int batch = 8; // rows that stay in the cache while every link visits them
    for (int first = 0; first < round.rows; first += batch)
        for (link& entry : links) {
            const int group_start =
                entry.weights.empty()
                    ? entry.slot
                    : round.layout.first_slot(round.layout.group_in_slot(entry.slot));
            if (first == 0) {
                entry.noise = round.noise_var[entry.receiver];
                entry.damaged = is_left_out(round, entry.receiver, entry.slot);
                for (int k = 0; k < static_cast<int>(entry.weights.size()); ++k)
                    entry.damaged |= is_left_out(round, entry.receiver, group_start + k);
                entry.values.resize(round.rows);
            }
            const cf32* y = &round.y[entry.receiver * slots + group_start];
            cf32* out = entry.values.data();
            const int end = std::min(first + batch, round.rows);
            if (entry.weights.empty())
                kernels::copy_strided(y + first * stride, stride, out + first, end - first);
            else
                for (int row = first; row < end; ++row)
                    out[row] = std::inner_product(entry.weights.begin(), entry.weights.end(),
                                                  y + row * stride, cf32());
        }
    std::vector<float> power(round.rows);
    for (link& entry : links)
        entry.energy = blank_interference(entry.values, power);
}

link_change slip_tracker::compare(const link& before, const link& now)
{
    const int size = d_fft.size(), rows = static_cast<int>(now.values.size());
    const double old_signal = before.energy - rows * before.noise,
                 new_signal = now.energy - rows * now.noise;
    const double old_snr = old_signal / (rows * before.noise),
                 new_snr = new_signal / (rows * now.noise);
    link_change change{now.receiver, now.slot, before.damaged || now.damaged};
    change.measurable = old_snr > 0 && product_snr(rows, old_snr, new_snr) > min_product_snr / 2;
    if (!change.measurable)
        return change;
    const double full = std::sqrt(old_signal * new_signal);
    change.uncertainty = 3 / std::sqrt(product_snr(rows, old_snr, new_snr));
    change.gain = cf64(correlate(now.values, before.values)) / old_signal;
    if (const double match = std::abs(change.gain) * old_signal / full; match > 0.98) {
        change.match = match;
        return change;
    }

    std::fill_n(d_fft.input(), size, cf32());
    for (int row = 0; row < rows; ++row)
        d_fft.input()[wrap_index(d_plan.bins()[row], size)] =
            now.values[row] * std::conj(before.values[row]) / static_cast<float>(full);
    std::vector<float> power(size);
    double delay = signed_index(kernels::powers(d_fft.backward(), power.data(), size), size);

    double match = 0;
    for (int pass = 0; pass < 3; ++pass) { // Newton's method, from the nearest whole sample
        const auto response = delay_response(d_plan, delay);
        cf64 sum, first, second;
        for (int row = 0; row < rows; ++row) {
            const int bin = d_plan.bins()[row];
            const cf64 term = d_fft.input()[wrap_index(bin, size)] * std::conj(response[row]);
            const double radians_per_sample = 2 * M_PI * bin / size;
            sum += term;
            first += radians_per_sample * term;
            second += radians_per_sample * radians_per_sample * term;
        }
        match = std::abs(sum);
        change.gain = sum * full / old_signal;
        const cf64 mean = first / sum;
        const double step = mean.imag() / std::real(second / sum - mean * mean);
        if (!(std::abs(step) < 2))
            return change;
        delay -= step;
    }
    change.match = match;
    change.delay = delay;
    return change;
}

std::vector<link_change> slip_tracker::compare_links(const observation& round)
{
    gather(round, d_latest);
    std::vector<link_change> changes;
    changes.reserve(d_links.size());
    for (std::size_t i = 0; i < d_links.size(); ++i)
        changes.push_back(compare(d_links[i], d_latest[i]));
    return changes;
}

void slip_tracker::set_reference(const observation& round, const matrix<double>& link_snr,
                                 const std::vector<int>& receivers)
{
    d_links.clear();
    std::vector<int> slots;
    for (int channel = 0; channel < link_snr.rows(); ++channel) {
        const double* snr = link_snr.row(channel);
        slots.resize(link_snr.cols());
        std::iota(slots.begin(), slots.end(), 0);
        const int strongest = std::min(stored_link_count, link_snr.cols());
        std::partial_sort(slots.begin(), slots.begin() + strongest, slots.end(),
                          [&](int a, int b) { return snr[a] > snr[b]; });
        slots.resize(strongest);
        for (const segment& part : d_plan.segments())
            if (part.kind == segment::check && !std::count(slots.begin(), slots.end(), part.slot))
                slots.push_back(part.slot);
        for (const int slot : slots)
            if (product_snr(round.rows, snr[slot], snr[slot]) > min_product_snr)
                d_links.push_back({receivers[channel], slot, 0, false, {}, {}, 0});
    }
    d_latest = d_links;
    set_member_references(round);
    gather(round, d_links);
    for (const link& item : d_links)
        d_ledger.set_reference_delay(item.receiver, round.delay[item.receiver]);
    d_rounds_since_chosen = 0;
}

/// A group's slots change beyond recognition when its members' phases jump. Each member's own link
/// does not, but it costs too much to take apart in every round.
void slip_tracker::set_member_references(const observation& round)
{
    d_members.clear();
    if (static_cast<int>(round.layout.groups().size()) == round.layout.antennas())
        return;
    d_members = d_links;
    for (link& one : d_members) {
        const int group = round.layout.group_in_slot(one.slot);
        one.weights = compute_member_weights(round.layout.pilots()[group],
                                             one.slot - round.layout.first_slot(group));
    }
    gather(round, d_members);
    const auto weak = [&](const link& one) {
        const double snr = one.energy / (round.rows * one.noise) - 1;
        return !(product_snr(round.rows, snr, snr) > min_product_snr);
    };
    d_members.erase(std::remove_if(d_members.begin(), d_members.end(), weak), d_members.end());
}

void slip_tracker::retuned()
{
    d_retuned = true;
    if (!d_members.empty())
        d_latest = d_links = std::exchange(d_members, {});
}

void slip_tracker::drop_reference()
{
    d_members = d_latest = d_links = {};
    for (int receiver = 0; receiver < d_plan.antennas(); ++receiver)
        d_ledger.set_reference_delay(receiver, NAN);
}

double slip_tracker::measure_step(const observation& round,
                                  const std::function<bool(int, int)>& is_intact)
{
    std::vector<link_change> links = compare_links(round);
    links.erase(std::remove_if(links.begin(), links.end(),
                               [&](const link_change& link) {
                                   return !link.same_path() || !is_intact(link.receiver, link.slot);
                               }),
                links.end());
    const auto reference =
        std::min_element(links.begin(), links.end(), [](const auto& a, const auto& b) {
            return a.uncertainty < b.uncertainty;
        });
    double largest = 0;
    for (const link_change& link : links) {
        const double step = std::norm(std::log(link.gain / reference->gain));
        // `uncertainty` is 3 sigma, so this is 6 sigma.
        if (step > 4 * (robust::square(link.uncertainty) + robust::square(reference->uncertainty)))
            largest = std::max(largest, step);
    }
    return largest;
}

slip_tracker::outcome slip_tracker::correct(observation& round, const matrix<double>& link_snr,
                                            const std::vector<int>& receivers)
{
    d_ledger.undo(round);
    const auto links = compare_links(round);
    const auto match = compute_median_match(links);
    const bool was_steady = d_mean_match > same_coupling;
    const bool steady = was_steady && match > same_coupling;
    const auto validation = classify_timing(links, round.layout, d_fft.size(), steady);
    const auto timings = validation.value_or(std::vector<receiver_timing>());
    const auto count = [&](auto state) {
        return std::count_if(timings.begin(), timings.end(),
                             [&](const receiver_timing& one) { return one.state == state; });
    };
    const auto still = count(receiver_timing::still), ambiguous = count(receiver_timing::ambiguous);
    const bool damaged =
        std::any_of(links.begin(), links.end(), [](const auto& link) { return link.damaged; });

    // Damage passes, but waiting does not bring back a coupling or chains that have all changed.
    const bool most_are_still = !d_retuned && still >= ambiguous + count(receiver_timing::changed);
    const bool may_pass = was_steady && (damaged || most_are_still);
    if ((!validation || (ambiguous > 0 && may_pass)) && d_rejection_count++ < max_rejection_count) {
        if (!validation)
            return {
                {}, "check_failed", "a receiver's delay changed within the round: it lost samples"};
        const auto first = std::find_if(timings.begin(), timings.end(), [](const auto& one) {
            return one.state == receiver_timing::ambiguous;
        });
        return {{},
                "timing_unverified",
                fmt::format("receiver {} no longer matches the earlier rounds, so it may have lost "
                            "samples; if it clips, lower the pilot amplitude",
                            first - timings.begin())};
    }
    d_rejection_count = 0;
    const bool retuned = std::exchange(d_retuned, false);

    std::vector<std::int64_t> lost(d_plan.antennas());
    for (std::size_t receiver = 0; receiver < timings.size(); ++receiver)
        if (timings[receiver].state == receiver_timing::slipped || may_pass)
            lost[receiver] = timings[receiver].lost;
    std::vector<bool> has_link(d_plan.antennas());
    for (int channel = 0; channel < link_snr.rows(); ++channel) {
        const double snr = *std::max_element(link_snr.row(channel), link_snr.row(channel + 1));
        has_link[receivers[channel]] = product_snr(round.rows, snr, snr) > min_product_snr;
    }
    outcome result{d_ledger.record(round, std::move(lost), receivers, has_link), {}, {}};

    const bool settled = validation && ambiguous == 0 && has_reference();
    const bool same = settled && std::all_of(links.begin(), links.end(),
                                             [](const auto& link) { return link.same_path(); });
    if (match)
        d_mean_match += (*match - d_mean_match) / 4;
    // Where only a few links differ, as when a receiver clips, the older round is the better guide.
    const bool is_reference_retained = settled && (damaged || ((same || steady) && !retuned));
    if (!is_reference_retained || ++d_rounds_since_chosen >= (same ? 1 : 2) * rounds_per_choice)
        set_reference(round, link_snr, receivers);
    else if (same && result.slips.empty())
        std::swap(d_links, d_latest);
    return result;
}

round_event slip_notice(const slip& found, const round_stamp& stamp)
{
    return {round_event::notice,
            "realigned",
            fmt::format("receiver {} slipped against the others by {} samples; restart the stream "
                        "to align the channels",
                        found.receiver, found.samples),
            stamp,
            {},
            {}};
}

} // namespace gr::tddcal::core
