// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../round_solver.h"
#include "pole_atoms.h"

namespace gr::tddcal::core
{

/// A few weighted sums of every entry, each at unit noise. They hold all the delays of the round
/// at a fraction of its size.
struct sketch {
    complex_columns<float> sums;
    std::vector<float> power; ///< their mean in each row
};

sketch sketch_entries(const round_solver& solver);

/// The rows of a sketch that are far louder than their neighbours.
std::vector<std::uint8_t> find_loud_rows(const sketch& sketched);

struct pooling {
    pooled_band band;
    signal_map signal;       ///< after pooling
    double white = 1;        ///< the power outside the subspace, over state.noise
    std::vector<pole> poles; ///< that the links show
};

/// Projects every entry on the delays that the sketch shows. Returns nothing if the links are not
/// smooth in frequency. Unless `is_noise_known`, much more power may lie outside those delays.
std::optional<pooling> pool_entries(const round_solver& solver, const delay_grid& grid,
                                    const sketch& sketched,
                                    const std::vector<std::uint8_t>& set_aside,
                                    bool is_noise_known);

} // namespace gr::tddcal::core
