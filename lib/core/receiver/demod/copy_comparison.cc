// SPDX-License-Identifier: GPL-3.0-or-later
#include "copy_comparison.h"

#include "receiver/kernels.h"
#include "receiver/robust.h"

namespace gr::tddcal::core
{
namespace
{

/// Neighbouring subcarriers are averaged first. That keeps the paths near the aligned one, and
/// makes the comparison work on links that are well under the noise.
constexpr int subband_count = 24;

/// Clipping or a gain change may leave this fraction of the stronger copy unexplained.
constexpr double max_unexplained_fraction = 0.25;

struct copy {
    int index; // of the segment
    const cf32* spectrum;
};

copy_change change_between(const schedule& plan, const reception& received, int channel, copy early,
                           copy late)
{
    const int rows = plan.options().subcarriers, size = plan.options().fft_size;
    const link_reading &before = received.links(channel, early.index),
                       &after = received.links(channel, late.index);
    const std::vector<int>& bins = plan.bins();
    const float* mask = received.mask.row(channel);

    // Each sub-band is scaled to keep the noise of a single subcarrier.
    cf64 product, moment;
    double early_energy = 0, late_energy = 0, centre = 0, width = 0, weight = 0, used = 0;
    for (int subband = 0; subband < subband_count; ++subband) {
        const int from = subband * rows / subband_count, to = (subband + 1) * rows / subband_count;
        const int start = bins[from] < 0 ? bins[from] + size : bins[from]; // none straddles DC
        const auto [a, b, count] = kernels::sum_masked(
            early.spectrum + start, late.spectrum + start, mask + start, to - from);
        if (count == 0)
            continue;
        const double radians_per_sample = M_PI * (bins[from] + bins[to - 1]) / size; // per sample
        const cf64 term = cf64(b) * std::conj(cf64(a)) / double{count};
        const double strength = std::sqrt(std::norm(term));
        product += term;
        moment += radians_per_sample * term;
        early_energy += std::norm(a) / count;
        late_energy += std::norm(b) / count;
        weight += strength;
        centre += radians_per_sample * strength;
        width += radians_per_sample * radians_per_sample * strength;
        ++used;
    }

    copy_change change;
    change.channel = channel;
    change.early_segment = early.index;
    change.late_segment = late.index;
    change.elapsed =
        static_cast<double>(plan.segments()[late.index].start - plan.segments()[early.index].start);
    const double noise = before.noise + after.noise, shared = std::sqrt(std::norm(product));
    if (!(noise > 0) || used == 0)
        return change;
    early_energy -= used * before.noise;
    late_energy -= used * after.noise;
    change.mismatch = (early_energy + late_energy - 2 * shared -
                       max_unexplained_fraction * std::max(early_energy, late_energy)) /
                      (noise * std::sqrt(used));

    const double noise_product = used * before.noise * after.noise;
    change.measured = before.is_detected() && after.is_detected() &&
                      shared > 4 * std::sqrt(noise_product) && early_energy > 0 && late_energy > 0;
    if (!change.measured)
        return change;
    change.clipped = before.clipped || after.clipped;
    change.phase = std::arg(product);
    change.gain = std::log(late_energy / early_energy) / 2;
    change.variance = (shared * noise + 2 * noise_product) / (2 * shared * shared);
    const double spread = std::max(width / weight - robust::square(centre / weight), 1e-6);
    change.delay = -std::imag(moment / product) / spread;
    change.delay_variance = change.variance / spread;
    return change;
}

} // namespace

copy_comparison::copy_comparison(const schedule& plan)
    : d_plan(plan), d_row(plan.segments().size()),
      d_spectra(1 + 2 * plan.options().check_slots, plan.options().fft_size)
{
    const std::vector<segment>& parts = plan.segments();
    for (std::size_t again = parts.size() - plan.options().check_slots; again < parts.size();
         ++again) {
        int first = 0;
        while (parts[first].slot != parts[again].slot)
            ++first;
        d_first.push_back(first);
        d_row[again] = 2 * static_cast<int>(d_first.size());
        d_row[first] = d_row[again] - 1;
    }
}

void copy_comparison::compare(reception& received, int channel)
{
    const int checks = static_cast<int>(d_first.size());
    for (int check = 0; check < checks; ++check) {
        const int first = d_first[check], again = received.segments() - checks + check;
        if (received.links(channel, first).listened && received.links(channel, again).listened) {
            received.copies.push_back(change_between(
                d_plan, received, channel, {first, spectrum(first)}, {again, spectrum(again)}));
            received.copies.back().check = check;
        }
    }
}

} // namespace gr::tddcal::core
