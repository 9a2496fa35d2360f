// SPDX-License-Identifier: GPL-3.0-or-later
#include "link_redundancy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace gr::tddcal::core
{
namespace
{
/// The noise level behind link_snr is itself uncertain by up to about this fraction.
constexpr double noise_level_tolerance = 0.3;
constexpr double detection_sigma_threshold = 6;

/// Tarjan's depth-first search for bridges, on the graph of bidirectional links.
class bridge_search
{
public:
    explicit bridge_search(const estimate& calibration)
        : d_calibration(calibration), d_depth(calibration.antennas(), -1),
          d_min_snr(noise_level_tolerance +
                    detection_sigma_threshold / std::sqrt(calibration.rows()))
    {
        visit(calibration.reference, -1);
    }

    /// The antennas that two paths without a common link join to the reference.
    const std::vector<int>& get_verified_antennas() const { return d_component; }

private:
    bool receives(int receiver, int transmitter) const
    {
        const grouping& layout = *d_calibration.layout;
        const int group = layout.group_of(transmitter);
        const double* snr = d_calibration.link_snr.row(receiver) + layout.first_slot(group);
        return std::any_of(snr, snr + layout.pilots()[group].cols(),
                           [this](double value) { return value > d_min_snr; });
    }

    /// Returns the smallest depth that the subtree of `antenna` reaches without its parent link.
    int visit(int antenna, int parent)
    {
        int lowest_depth = d_depth[antenna] = parent < 0 ? 0 : d_depth[parent] + 1;
        const std::size_t subtree_start = d_component.size();
        d_component.push_back(antenna);
        for (int other = 0; other < d_calibration.antennas(); ++other)
            if (other != parent && d_depth[other] < lowest_depth && d_calibration.usable[other] &&
                receives(antenna, other) && receives(other, antenna))
                lowest_depth = std::min(lowest_depth, d_depth[other] < 0 ? visit(other, antenna)
                                                                         : d_depth[other]);
        if (parent >= 0 && lowest_depth > d_depth[parent]) // the parent link is a bridge
            d_component.resize(subtree_start);
        return lowest_depth;
    }

    const estimate& d_calibration;
    std::vector<int> d_depth, d_component;
    double d_min_snr;
};
} // namespace

std::string describe_unverified_antennas(const estimate& calibration)
{
    if (!calibration.valid() || !calibration.layout || calibration.link_snr.empty())
        return {};
    std::vector<std::uint8_t> is_unverified = calibration.usable;
    is_unverified[calibration.reference] = 0;
    if (!std::isnan(calibration.misfit)) { // NaN: no residual degrees of freedom at all
        const bridge_search search(calibration);
        for (const int antenna : search.get_verified_antennas())
            is_unverified[antenna] = 0;
    }
    std::vector<int> antennas;
    for (int antenna = 0; antenna < calibration.antennas(); ++antenna)
        if (is_unverified[antenna])
            antennas.push_back(antenna);
    if (antennas.empty())
        return {};
    constexpr std::size_t max_listed_count = 8;
    return fmt::format("Reciprocity cannot be checked for {}: no loop of links reaches the "
                       "reference, so crosstalk{} would go into f undetected.",
                       antennas.size() > max_listed_count
                           ? fmt::format("{} antennas", antennas.size())
                           : fmt::format("antenna {}", fmt::join(antennas, ", ")),
                       calibration.antennas() == 2 ? " or exchanged channels" : "");
}

} // namespace gr::tddcal::core
