// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <cmath>
#include <cstdint>
#include <numeric>

namespace gr::tddcal::core
{

/// What the row solver sees: the working antennas as nodes, numbered group by group, with every
/// receiver scaled to unit noise. Its unknown is g = f * unit.
struct network {
    struct group {
        int first = 0; ///< node
        int size = 0;
        int source = 0;         ///< index in the grouping
        std::vector<int> slots; ///< in the samples
        matrix<cf64> mix;       ///< (slots, rank): orthonormal combinations that carry its pilots
        matrix<cf64> pilots;    ///< (size, rank), after mixing
    };

    /// With single links, each group is one node with pilot 1, and every node has links to later
    /// ones, up to the best connected node, which is last.
    bool single_links = false;
    std::vector<group> groups;
    matrix<std::uint8_t> measured; ///< (group, group): both directions exist
    matrix<float> weight;          ///< (group, group); a measured pair of weight 0 is only checked

    matrix<float> signal_share; ///< (group, group): the factor in weight that discounts noise

    std::vector<int> antenna;         ///< per node
    std::vector<double> gain;         ///< 1 / the rms noise of its receiver
    std::vector<cf64> unit;           ///< g / f
    std::vector<double> pilot_energy; ///< what single links fold into g; otherwise 1
    std::vector<double> typical;      ///< the |g|^2 to expect, up to a common factor
    /// The weights, summing to 1, of the mean of log g against which each chain's own error is
    /// taken.
    std::vector<float> centre;
    int reference = 0; ///< node
    int equations = 0; ///< complex ones, of the pairs that have weight

    int nodes() const { return static_cast<int>(antenna.size()); }
    int group_count() const { return static_cast<int>(groups.size()); }

    /// With fewer spare equations, a fault spreads over every residual, or leaves none.
    bool can_place_faults() const { return spare_share() >= 0.45; }

    double spare_share() const
    {
        const double spare = spare_equations();
        return spare / (spare + nodes() - 1);
    }

    /// Sets `centre` in proportion to the precision of each node.
    void centre_by(const std::vector<double>& precision)
    {
        const double total = std::accumulate(precision.begin(), precision.end(), 0.0);
        for (int j = 0; total > 0 && total < HUGE_VAL && j < nodes(); ++j)
            centre[j] = static_cast<float>(precision[j] / total);
    }

    /// Complex equations beyond those needed to fix g.
    int spare_equations() const { return equations - (nodes() - 1); }
};

/// The place of pair (a, b), a > b, in a packed lower triangle.
inline std::size_t pair_index(int a, int b)
{
    return static_cast<std::size_t>(a) * (a - 1) / 2 + b;
}

/// Calls visit(a, b, pair_index(a, b)) for every measured pair of groups.
template <typename Visit>
void each_pair(const network& net, Visit visit)
{
    for (int a = 0; a < net.group_count(); ++a)
        for (int b = 0; b < a; ++b)
            if (net.measured(a, b))
                visit(a, b, pair_index(a, b));
}

} // namespace gr::tddcal::core
