// SPDX-License-Identifier: GPL-3.0-or-later
#include "slip_evidence.h"

#include "receiver/band.h"
#include "receiver/robust.h"

#include <set>

namespace gr::tddcal::core
{
namespace
{
constexpr double min_delay_tolerance = 0.03;
constexpr double delay_tolerance = 0.35; // samples

/// Nodes are the receivers and then the slots. Edges are links, with their change in delay.
using change_graph = std::vector<std::vector<std::pair<int, double>>>;

/// Splits each link's change into its receiver's and its slot's, modulo `size`, so that most slots
/// have not moved. Gives nothing if the links contradict each other.
std::optional<std::vector<double>> split_changes(const change_graph& edges, int antennas, int size)
{
    std::vector<double> moved(edges.size());
    std::vector<bool> seen(edges.size());
    for (int root = 0; root < antennas; ++root) {
        if (seen[root])
            continue;
        seen[root] = true;
        std::vector<int> reached{root};
        std::vector<double> slot_moves;
        for (std::size_t next = 0; next < reached.size(); ++next) {
            const int node = reached[next];
            if (node >= antennas)
                slot_moves.push_back(moved[node]);
            for (const auto& [other, change] : edges[node]) {
                const double implied = std::remainder(change - moved[node], size);
                if (!seen[other]) {
                    seen[other] = true;
                    moved[other] = implied;
                    reached.push_back(other);
                } else if (std::abs(std::remainder(moved[other] - implied, size)) >
                           2 * delay_tolerance) {
                    return {};
                }
            }
        }
        const double common = robust::median(slot_moves);
        for (const int node : reached)
            moved[node] = std::remainder(moved[node] + (node < antennas ? common : -common), size);
    }
    return moved;
}

/// The whole samples that one receiver lost, according to each of its links.
struct slip_votes {
    std::vector<int> votes;
    std::set<int> groups; // that sent the links which voted
    std::size_t measurable = 0, undamaged = 0;

    bool agrees_on(int lost) const
    {
        const std::size_t agreeing = std::count(votes.begin(), votes.end(), lost);
        return 3 * agreeing > 2 * votes.size() && 2 * agreeing >= undamaged;
    }
};
} // namespace

std::optional<std::vector<receiver_timing>> classify_timing(const std::vector<link_change>& links,
                                                            const grouping& layout, int size,
                                                            bool steady)
{
    const int antennas = layout.antennas();
    change_graph edges(antennas + layout.slots());
    double tolerance = 0;
    for (const link_change& link : links)
        if (steady && link.same_path()) {
            tolerance = std::max(tolerance,
                                 std::min(min_delay_tolerance + link.uncertainty, delay_tolerance));
            edges[link.receiver].emplace_back(antennas + link.slot, link.delay);
            edges[antennas + link.slot].emplace_back(link.receiver, link.delay);
        }
    const auto moved = split_changes(edges, antennas, size);
    if (!moved)
        return {};

    std::vector<double> moves;
    for (int antenna = 0; antenna < antennas; ++antenna)
        if (!edges[antenna].empty())
            moves.push_back((*moved)[antenna]);
    if (moves.empty())
        for (const link_change& link : links)
            if (link.is_recognisable())
                moves.push_back(link.delay);
    const double common = robust::median(moves);
    const auto lost_by = [&](double move) { return std::remainder(common - move, size); };
    // Half a transform early is the same as half a transform late.
    const auto in_samples = [&](double lost) {
        return signed_index(wrap_index(std::lround(lost), size), size);
    };

    std::vector<slip_votes> votes_by_antenna(antennas);
    for (const link_change& link : links) {
        slip_votes& receiver_votes = votes_by_antenna[link.receiver];
        receiver_votes.measurable += link.measurable;
        receiver_votes.undamaged += link.measurable && !link.damaged;
        if (!link.is_recognisable())
            continue;
        receiver_votes.groups.insert(layout.group_in_slot(link.slot));
        receiver_votes.votes.push_back(
            in_samples(lost_by(link.delay - (*moved)[antennas + link.slot])));
    }

    // Only whole samples get lost. Anything else is a change of the chains themselves.
    const auto fraction = [&](int antenna) {
        return std::abs(std::remainder(lost_by((*moved)[antenna]), 1));
    };
    bool all_whole = true;
    for (int antenna = 0; antenna < antennas; ++antenna)
        all_whole &= edges[antenna].empty() || fraction(antenna) <= tolerance;

    std::vector<receiver_timing> timings(antennas);
    for (int antenna = 0; antenna < antennas; ++antenna) {
        const slip_votes& receiver_votes = votes_by_antenna[antenna];
        const bool measured = 2 * edges[antenna].size() > receiver_votes.undamaged;
        // The links of one group can all peak at a wrong delay, as when a member's phase jumps.
        const bool has_independent_links =
            receiver_votes.groups.size() >
            (receiver_votes.undamaged < receiver_votes.measurable ? 0U : 1U);
        const double lost = lost_by((*moved)[antenna]);
        const int whole = in_samples(lost);
        // A new cable delays what an antenna sends as much as what it receives, and is no slip.
        const double sent = (*moved)[antennas + layout.first_slot(layout.group_of(antenna))];
        const bool is_cable_change =
            whole != 0 && std::abs(std::remainder(sent + lost, size)) <= delay_tolerance;
        if (receiver_votes.measurable == 0)
            continue;
        if (!edges[antenna].empty() &&
            (is_cable_change || (measured && fraction(antenna) > delay_tolerance)))
            timings[antenna] = {receiver_timing::changed};
        else if (receiver_votes.agrees_on(0))
            timings[antenna] = {receiver_timing::still};
        else if (all_whole && !edges[antenna].empty() && (measured || has_independent_links) &&
                 receiver_votes.agrees_on(whole))
            timings[antenna] = {receiver_timing::slipped, whole};
        else if (all_whole && has_independent_links &&
                 receiver_votes.agrees_on(robust::median(receiver_votes.votes)))
            timings[antenna] = {receiver_timing::ambiguous, robust::median(receiver_votes.votes)};
        else
            timings[antenna] = {receiver_timing::ambiguous};
    }
    return timings;
}

} // namespace gr::tddcal::core
