// SPDX-License-Identifier: GPL-3.0-or-later
#include "wiring_check.h"

#include "channel_order_detector.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

namespace gr::tddcal::core
{
namespace
{
constexpr int subband_count = surveyed_link::subband_count;

/// Noise changes a strong link's peak by at most a factor of 1.8 (6 sigma).
constexpr double max_level_ratio = 2;

/// Of the noise: two receivers with noise of their own never agree this well.
constexpr double max_copy_error = 1e-3;

/// Of a link's power: two receivers on one antenna agree to -20 dB, whatever their chains.
constexpr double max_splitter_error = 1e-2;

/// Below this fraction of the signal, the silent slot holds only rounding errors.
constexpr double min_relative_noise = 1e-11;

/// The loop tests that one bad link fails in an array of four: two loops, from three antennas each.
constexpr int max_single_fault_count = 6;

/// The tests of one loop, from its three antennas.
constexpr int min_duplicate_count = 3;

/// Whether two channels are equal up to one factor per sub-band: noise included, for copied
/// samples, or on all links, own slots included, for one antenna on two receivers.
bool are_duplicates(const grouping& layout, const surveyed_link* a, const surveyed_link* b,
                    int antenna_a, int antenna_b)
{
    const int silent = layout.antennas();
    std::vector<double> errors(silent + 1);
    double noise = 0, power = 0;
    for (int subband = 0; subband < subband_count; ++subband) {
        cf64 product;
        double energy = std::numeric_limits<double>::min();
        for (int column = 0; column <= silent; ++column) {
            product += cf64(b[column].values[subband]) * std::conj(cf64(a[column].values[subband]));
            energy += std::norm(cf64(a[column].values[subband]));
        }
        const cf64 factor = product / energy;
        for (int column = 0; column <= silent; ++column)
            errors[column] += std::norm(cf64(b[column].values[subband]) -
                                        factor * cf64(a[column].values[subband])) /
                              subband_count;
        noise += (b[silent].noise + std::norm(factor) * a[silent].noise) / subband_count;
        power += std::norm(factor) * energy / subband_count;
    }
    if (noise > min_relative_noise * power &&
        *std::max_element(errors.begin(), errors.end()) < max_copy_error * noise)
        return true;

    const auto is_clear = [&](int column) { return b[column].power * max_splitter_error > noise; };
    int clear_count = 0;
    for (int column = 0; column < silent; ++column) {
        if (errors[column] > max_splitter_error * b[column].power + 3 * noise)
            return false;
        clear_count += is_clear(column) && b[column].is_linear;
    }
    return clear_count >= 2 && layout.group_of(antenna_a) != layout.group_of(antenna_b) &&
           (is_clear(antenna_a) || is_clear(antenna_b));
}

bool check_duplicates(const grouping& layout, const matrix<surveyed_link>& links,
                      const std::vector<int>& receivers, validation_result& result)
{
    std::map<std::ptrdiff_t, std::vector<int>> channels_by_strongest; // duplicates share it
    for (int channel = 0; channel < links.rows(); ++channel) {
        const surveyed_link* row = links.row(channel);
        const auto* strongest =
            std::max_element(row, row + layout.antennas(),
                             [](const auto& a, const auto& b) { return a.power < b.power; });
        if (!strongest->is_received)
            continue;
        std::vector<int>& others = channels_by_strongest[strongest - row];
        for (const int other : others)
            if (are_duplicates(layout, links.row(other), row, receivers[other],
                               receivers[channel])) {
                result.set_root_cause(
                    "duplicate_channel",
                    fmt::format("receive channels {} and {} are duplicates: they hold the same "
                                "signal; give each antenna a channel of its own",
                                other, channel));
                return true;
            }
        others.push_back(channel);
    }
    return false;
}

bool check_order(const grouping& layout, const matrix<surveyed_link>& links,
                 const std::vector<int>& receivers, validation_result& result)
{
    const auto [order, match_count, mismatch_count, silent_antenna] =
        detect_channel_order(layout, links, receivers);
    // Two antennas that send the same samples add up to a link that is not reciprocal.
    if (order.empty() && silent_antenna && mismatch_count >= min_duplicate_count &&
        links.rows() == layout.antennas()) {
        result.reject(
            "duplicate_channel",
            fmt::format(
                "the pilots of antenna {} are missing, and {} of {} loops of links are not "
                "reciprocal: its transmit channel is a duplicate of another; give each antenna "
                "a channel of its own",
                *silent_antenna, mismatch_count, mismatch_count + match_count));
        return true;
    }
    if (order.empty() && mismatch_count > std::max(2 * match_count, max_single_fault_count)) {
        result.reject(
            "channel_order",
            fmt::format("{} of {} loops of links are not reciprocal (limit: two thirds): the "
                        "receive order differs from the transmit order, or the antennas "
                        "receive and transmit on different connectors",
                        mismatch_count, mismatch_count + match_count));
        return true;
    }
    std::vector<int> channels, found, expected;
    for (std::size_t channel = 0; channel < order.size(); ++channel)
        if (order[channel] != receivers[channel]) {
            channels.push_back(static_cast<int>(channel));
            found.push_back(order[channel]);
            expected.push_back(receivers[channel]);
        }
    if (channels.empty())
        return false;
    result.set_root_cause(
        "channel_order",
        fmt::format("the receive order differs from the transmit order: receive channels {} belong "
                    "to the antennas that transmit as {}, not {}; swap the channels on one side",
                    fmt::join(channels, ", "), fmt::join(found, ", "), fmt::join(expected, ", ")));
    return true;
}
} // namespace

bool wiring_check::have_levels_changed(const reception& received) const
{
    const auto is_same = [](const link_reading& a, const link_reading& b) {
        return !(a.is_strong() || b.is_strong()) ||
               std::max(a.tap, b.tap) < max_level_ratio * std::min(a.tap, b.tap);
    };
    return !std::equal(d_checked_links.data(), d_checked_links.data() + d_checked_links.size(),
                       received.links.data(), received.links.data() + received.links.size(),
                       is_same);
}

void wiring_check::run(ofdm_demodulator& source, const channel_list& channels,
                       const alignment& where, const reception& received, validation_result& result)
{
    if (!have_levels_changed(received))
        return;
    const auto links = survey_links(d_plan, source, channels, where, received);
    if (!check_duplicates(d_plan.layout(), links, received.receivers, result) &&
        !check_order(d_plan.layout(), links, received.receivers, result) && result.usable())
        d_checked_links = received.links;
}

} // namespace gr::tddcal::core
