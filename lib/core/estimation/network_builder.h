// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "health.h"

namespace gr::tddcal::core
{

/// Which links a network has, and in what order its groups come.
enum class topology {
    all,       ///< every link
    avalanche, ///< each group is fixed by those before it
    star,      ///< only the links of one antenna, the reference if it has them all
};

/// Marks the antennas that a deaf neighbour takes down: its pilot must be nulled, and with short
/// pilots that nulls theirs too. Returns whether there were any.
bool mark_inseparable(const sounding& round, health& state);

/// The network of the working antennas, with each pair weighted by its trust. Throws
/// std::invalid_argument if the grouping does not allow the topology.
network build_network(const sounding& round, const health& state, const signal_map& signal,
                      topology shape = topology::all);

/// The SNR of both directions together, for each pair_index of the network.
std::vector<double> pair_snr(const sounding& round, const health& state, const signal_map& signal,
                             const network& net);

} // namespace gr::tddcal::core
