// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel_order_detector.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{
using channel_order = std::vector<int>; // the antenna of each channel

/// Each channel's strongest links give 6 loops, which makes a test linear in the antenna count.
constexpr std::size_t neighbour_count = 4;

/// The products around a loop in its two directions are equal if it is reciprocal. These limit
/// |difference|^2 over the sum of their powers: 8 degrees for a match, and 32 for a mismatch.
constexpr double max_match_error = 0.01, min_mismatch_error = 0.15;
constexpr double max_loop_noise = 0.1; // the same measure; a noisier loop says nothing

/// A link this far above the noise has a detectable reverse link at any practical gain imbalance.
constexpr double min_one_way_snr = 300;

/// A duplexer's leakage is at least 10 dB above the coupling of neighbours.
constexpr double min_dominance = 10;

/// Bounds the search, whose steps try every exchange among this many channels.
constexpr std::size_t max_suspect_count = 16;

constexpr int max_exhaustive_count = 6; // channels, which have 720 orders

/// How well one order explains the links.
struct order_score {
    int pair_count = 0;        ///< links that are received in both directions
    int match_count = 0;       ///< reciprocal loops
    int mismatch_count = 0;    ///< non-reciprocal loops, and strong links without a reverse link
    int failed_loop_count = 0; ///< the loops among those
    bool are_own_slots_silent = true;   ///< as behind a transmit-receive switch
    bool are_own_slots_dominant = true; ///< as behind a duplexer
    std::vector<int> mismatches_by_channel;

    int get_merit() const { return pair_count + match_count - 2 * mismatch_count; }
};

class order_search
{
public:
    order_search(const grouping& layout, const matrix<surveyed_link>& links,
                 const channel_order& scheduled)
        : d_layout(layout), d_links(links), d_scheduled(scheduled), d_received(links.rows()),
          d_is_transmitting(layout.antennas())
    {
        for (int channel = 0; channel < links.rows(); ++channel) {
            std::vector<int>& antennas = d_received[channel];
            for (int antenna = 0; antenna < layout.antennas(); ++antenna)
                if (links(channel, antenna).is_received) {
                    antennas.push_back(antenna);
                    d_is_transmitting[antenna] = true;
                }
            std::sort(antennas.begin(), antennas.end(), [&](int a, int b) {
                return links(channel, a).power > links(channel, b).power;
            });
        }
        d_baseline = evaluate(scheduled);
    }

    channel_order_test run() const
    {
        if (d_baseline.mismatch_count == 0 && d_baseline.are_own_slots_silent)
            return {};
        channel_order best;
        std::pair<bool, int> best_rank{false, std::numeric_limits<int>::min()};
        for (const channel_order& order : list_candidates()) {
            const order_score score = evaluate(order);
            const std::pair rank{score.are_own_slots_silent || score.are_own_slots_dominant,
                                 score.get_merit()};
            if (order != d_scheduled && rank > best_rank && is_convincing(order, score)) {
                best = order;
                best_rank = rank;
            }
        }
        const auto silent = std::find(d_is_transmitting.begin(), d_is_transmitting.end(), false);
        return {best, d_baseline.match_count, d_baseline.failed_loop_count,
                silent == d_is_transmitting.end()
                    ? std::nullopt
                    : std::optional<int>(silent - d_is_transmitting.begin())};
    }

private:
    bool is_same_group(int a, int b) const { return d_layout.group_of(a) == d_layout.group_of(b); }

    bool is_convincing(const channel_order& order, const order_score& score) const
    {
        const order_score& base = d_baseline;
        if (base.mismatch_count > 0 && 4 * score.mismatch_count <= base.mismatch_count &&
            score.pair_count + score.match_count > base.pair_count + base.match_count &&
            (score.match_count > base.match_count || score.are_own_slots_silent))
            return true;

        // A permutation that is a symmetry of the array keeps every loop reciprocal.
        if (score.mismatch_count > base.mismatch_count || base.are_own_slots_silent)
            return false;
        const bool keeps_loops = score.match_count > 0 && 2 * score.match_count > base.match_count;
        if (base.are_own_slots_dominant)
            return score.are_own_slots_silent &&
                   (score.match_count > base.match_count ||
                    (base.pair_count == 0 && has_only_own_silent(order)));
        if (score.are_own_slots_silent)
            return keeps_loops || has_only_own_silent(order);
        return score.are_own_slots_dominant && keeps_loops;
    }

    /// Whether each channel that moved receives every antenna outside its new group, and clearly.
    bool has_only_own_silent(const channel_order& order) const
    {
        for (int channel = 0; channel < d_links.rows(); ++channel)
            for (int antenna = 0;
                 order[channel] != d_scheduled[channel] && antenna < d_layout.antennas(); ++antenna)
                if (const surveyed_link& link = d_links(channel, antenna);
                    is_same_group(antenna, order[channel])
                        ? !d_is_transmitting[antenna] && d_links.rows() == d_layout.antennas()
                        : !(link.power > min_dominance * link.noise))
                    return false;
        return true;
    }

    order_score evaluate(const channel_order& order) const
    {
        std::vector<int> channel_of(d_layout.antennas(), -1);
        for (int channel = 0; channel < d_links.rows(); ++channel)
            if (!d_received[channel].empty()) // a failed receiver says nothing
                channel_of[order[channel]] = channel;

        order_score score;
        score.mismatches_by_channel.resize(order.size());
        std::vector<int> neighbours;
        for (int channel = 0; channel < d_links.rows(); ++channel) {
            const int antenna = order[channel];
            if (channel_of[antenna] < 0 ||
                (!d_is_transmitting[antenna] && d_links.rows() == d_layout.antennas()))
                continue;
            neighbours.clear();
            double own_power = 0, other_power = 0;
            for (const int other : d_received[channel]) {
                double& power = is_same_group(antenna, other) ? own_power : other_power;
                power = std::max<double>(power, d_links(channel, other).power);
                if (&power == &other_power && channel_of[other] >= 0 &&
                    neighbours.size() < neighbour_count)
                    neighbours.push_back(other);
            }
            score.are_own_slots_silent &= own_power == 0;
            score.are_own_slots_dominant &= own_power > min_dominance * other_power;

            int& mismatch_count = score.mismatches_by_channel[channel];
            for (std::size_t i = 0; i < neighbours.size(); ++i) {
                const surveyed_link& link = d_links(channel, neighbours[i]);
                if (d_links(channel_of[neighbours[i]], antenna).is_received)
                    ++score.pair_count;
                else
                    mismatch_count += link.power > min_one_way_snr * link.noise;
                for (std::size_t j = 0; j < i; ++j) {
                    const int outcome =
                        test_loop({antenna, neighbours[i], neighbours[j]}, channel_of);
                    score.match_count += outcome > 0;
                    mismatch_count += outcome < 0;
                    score.failed_loop_count += outcome < 0;
                }
            }
            score.mismatch_count += mismatch_count;
        }
        return score;
    }

    /// The chains' gains cancel around a loop. Returns 1 if it is reciprocal, -1 if it is not, and
    /// 0 if the data cannot tell.
    int test_loop(const std::array<int, 3>& antennas, const std::vector<int>& channel_of) const
    {
        std::array<std::array<const surveyed_link*, 3>, 2> directions{};
        double noise = 0;
        for (int direction = 0; direction < 2; ++direction)
            for (int step = 0; step < 3; ++step) {
                const int receiver = antennas[step],
                          transmitter = antennas[(step + 1 + direction) % 3];
                const surveyed_link& link = d_links(channel_of[receiver], transmitter);
                if (!link.is_received || !link.is_linear || is_same_group(receiver, transmitter))
                    return 0;
                noise += link.noise / link.power;
                directions[direction][step] = &link;
            }
        if (noise > max_loop_noise)
            return 0;
        double difference = 0, power = 0;
        for (int subband = 0; subband < surveyed_link::subband_count; ++subband) {
            std::array<cf64, 2> products{1, 1};
            for (int direction = 0; direction < 2; ++direction)
                for (const surveyed_link* link : directions[direction])
                    products[direction] *= cf64(link->values[subband]);
            difference += std::norm(products[0] - products[1]);
            power += std::norm(products[0]) + std::norm(products[1]);
        }
        if (difference < (max_match_error + noise) * power)
            return 1;
        return difference > (min_mismatch_error + 2 * noise) * power ? -1 : 0;
    }

    /// Gives each channel an antenna for which `fits` holds, and prefers its scheduled one.
    template <typename Predicate>
    std::optional<channel_order> assign_antennas(Predicate fits) const
    {
        channel_order order = d_scheduled;
        std::vector<bool> is_assigned(d_layout.antennas());
        std::vector<int> moved;
        for (int channel = 0; channel < d_links.rows(); ++channel)
            if (d_received[channel].empty() || fits(channel, order[channel]))
                is_assigned[order[channel]] = true;
            else
                moved.push_back(channel);
        for (const int channel : moved) {
            int antenna = 0;
            while (antenna < d_layout.antennas() &&
                   (is_assigned[antenna] || !fits(channel, antenna)))
                ++antenna;
            if (antenna == d_layout.antennas())
                return {};
            order[channel] = antenna;
            is_assigned[antenna] = true;
        }
        return order;
    }

    std::vector<channel_order> list_candidates() const
    {
        std::vector<channel_order> candidates;
        for (const auto& order : {assign_antennas([this](int channel, int antenna) {
                                      return !d_links(channel, antenna).is_received;
                                  }),
                                  assign_antennas([this](int channel, int antenna) {
                                      return is_same_group(antenna, d_received[channel].front());
                                  })})
            if (order)
                candidates.push_back(*order);

        // What miswiring or misordered devices give: reversals, rotations and exchanged blocks.
        const int count = d_links.rows();
        const auto add = [&](auto get_channel) {
            channel_order order(count);
            for (int channel = 0; channel < count; ++channel)
                order[channel] = d_scheduled[get_channel(channel)];
            candidates.push_back(std::move(order));
        };
        add([&](int channel) { return count - 1 - channel; });
        for (int size = 1; size < count; size *= 2) {
            add([&](int channel) { return (channel + size) % count; });
            add([&](int channel) { return (channel + count - size) % count; });
            if (count % (2 * size) == 0) {
                add([&](int channel) { return channel ^ size; });
                add([&](int channel) { return channel ^ (2 * size - 1); });
            }
        }
        if (d_baseline.mismatch_count > 0 && count <= max_exhaustive_count) {
            channel_order order = d_scheduled;
            std::sort(order.begin(), order.end());
            do
                candidates.push_back(order);
            while (std::next_permutation(order.begin(), order.end()));
        } else if (d_baseline.mismatch_count > 0) {
            candidates.push_back(improve_by_exchanges(d_scheduled));
            candidates.push_back(improve_by_exchanges(candidates.front()));
        }
        return candidates;
    }

    /// Steepest ascent over exchanges of two channels (2-opt).
    channel_order improve_by_exchanges(channel_order order) const
    {
        order_score score = evaluate(order);
        for (std::size_t step = 0; step < max_suspect_count && score.mismatch_count > 0; ++step) {
            std::vector<int> suspects(order.size());
            std::iota(suspects.begin(), suspects.end(), 0);
            std::stable_sort(suspects.begin(), suspects.end(), [&](int a, int b) {
                return score.mismatches_by_channel[a] > score.mismatches_by_channel[b];
            });
            suspects.resize(std::min(suspects.size(), max_suspect_count));
            const channel_order start = order;
            for (std::size_t i = 0; i < suspects.size(); ++i)
                for (std::size_t j = 0; j < i; ++j) {
                    channel_order trial = start;
                    std::swap(trial[suspects[i]], trial[suspects[j]]);
                    if (order_score trial_score = evaluate(trial);
                        trial_score.get_merit() > score.get_merit()) {
                        score = std::move(trial_score);
                        order = std::move(trial);
                    }
                }
            if (order == start)
                break;
        }
        return order;
    }

    const grouping& d_layout;
    const matrix<surveyed_link>& d_links;
    const channel_order& d_scheduled;
    std::vector<std::vector<int>> d_received; // per channel: the antennas, strongest first
    std::vector<bool> d_is_transmitting;      // per antenna
    order_score d_baseline;                   // of the scheduled order
};
} // namespace

channel_order_test detect_channel_order(const grouping& layout, const matrix<surveyed_link>& links,
                                        const std::vector<int>& receivers)
{
    return order_search(layout, links, receivers).run();
}

} // namespace gr::tddcal::core
