// SPDX-License-Identifier: GPL-3.0-or-later
#include "link_survey.h"

#include "receiver/band.h"
#include "receiver/robust.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{
constexpr int subband_count = surveyed_link::subband_count;

/// A slot that holds NaN or infinity gives zeros.
surveyed_link average_subbands(const schedule& plan, const cf32* spectrum)
{
    const int row_count = plan.options().subcarriers, size = plan.options().fft_size;
    surveyed_link link;
    double scatter = 0;
    for (int subband = 0; subband < subband_count; ++subband) {
        const int first = subband * row_count / subband_count,
                  count = (subband + 1) * row_count / subband_count - first;
        const cf32* bins = spectrum + wrap_index(plan.bins()[first], size); // none straddles DC
        const cf32 mean = std::accumulate(bins, bins + count, cf32()) / static_cast<float>(count);
        for (int bin = 0; bin < count; ++bin)
            scatter += std::norm(bins[bin] - mean);
        link.values[subband] = mean;
    }
    link.noise =
        static_cast<float>(scatter / (row_count - subband_count) * subband_count / row_count);
    return std::isfinite(link.noise) ? link : surveyed_link();
}

surveyed_link combine_slots(const surveyed_link* slots, const std::vector<cf32>& weights)
{
    surveyed_link link;
    link.is_linear = true;
    for (std::size_t slot = 0; slot < weights.size(); ++slot) {
        for (int subband = 0; subband < subband_count; ++subband)
            link.values[subband] += weights[slot] * slots[slot].values[subband];
        link.noise += std::norm(weights[slot]) * slots[slot].noise;
        link.is_linear &= slots[slot].is_linear;
    }
    return link;
}
} // namespace

std::vector<cf32> compute_member_weights(const matrix<cf64>& pilots, int member)
{
    if (member >= pilots.rows())
        return {};
    const auto overlap = [&](int other) {
        cf64 sum;
        for (int slot = 0; slot < pilots.cols(); ++slot)
            sum += pilots(other, slot) * std::conj(pilots(member, slot));
        return std::abs(sum);
    };
    const double energy = overlap(member);
    for (int other = 0; other < pilots.rows(); ++other)
        if (other != member && !(overlap(other) < 1e-3 * energy))
            return {};
    std::vector<cf32> weights;
    weights.reserve(pilots.cols());
    for (int slot = 0; slot < pilots.cols(); ++slot)
        weights.emplace_back(std::conj(pilots(member, slot)) / std::sqrt(energy));
    return weights;
}

matrix<surveyed_link> survey_links(const schedule& plan, ofdm_demodulator& source,
                                   const channel_list& channels, const alignment& where,
                                   const reception& received)
{
    const grouping& layout = plan.layout();
    std::vector<std::vector<cf32>> weights(plan.antennas());
    for (std::size_t group = 0; group < layout.groups().size(); ++group)
        for (std::size_t member = 0; member < layout.groups()[group].size(); ++member)
            weights[layout.groups()[group][member]] =
                compute_member_weights(layout.pilots()[group], static_cast<int>(member));

    // An F-test of the sub-band means against the scatter around them.
    const double threshold = std::exp(
        robust::sigma_threshold *
        std::sqrt(1.0 / subband_count + 1.0 / (plan.options().subcarriers - subband_count)));
    matrix<surveyed_link> links(received.channels(), plan.antennas() + 1);
    std::vector<surveyed_link> slots(layout.slots());
    for (int channel = 0; channel < received.channels(); ++channel) {
        for (int index = 0; index <= layout.slots(); ++index) { // the silent one follows the pilots
            const int slot = plan.segments()[index].slot;
            surveyed_link& link = slot < 0 ? links(channel, plan.antennas()) : slots[slot];
            link =
                average_subbands(plan, source.demodulate(channels[channel], channel, index, where));
            link.is_linear = !received.links(channel, index).clipped;
        }
        for (int antenna = 0; antenna < plan.antennas(); ++antenna) {
            const surveyed_link* first = &slots[layout.first_slot(layout.group_of(antenna))];
            surveyed_link& link = links(channel, antenna);
            link = weights[antenna].empty() ? *first : combine_slots(first, weights[antenna]);
            link.is_linear &= !weights[antenna].empty();
            for (const cf32 value : link.values)
                link.power += std::norm(value) / subband_count;
            link.is_received = link.power > threshold * link.noise;
        }
    }
    return links;
}

} // namespace gr::tddcal::core
