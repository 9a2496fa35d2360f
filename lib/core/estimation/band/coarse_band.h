// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "delay_grid.h"

#include <optional>

namespace gr::tddcal::core
{

/// The weighted means of runs of neighbouring rows. They hold nearly all that the rows say about
/// short delays.
class coarse_band
{
public:
    /// The longest runs that keep delays up to `reach`, if there are any worth taking.
    static std::optional<coarse_band> of(const delay_grid& grid, const std::vector<float>& weight,
                                         int reach);

    /// Per run; 0 where it spans a gap.
    const std::vector<float>& weight() const { return d_weight; }

    columns<float> means(const columns<float>& values) const;

    /// The means of the grid's atoms.
    complex_columns<float> atoms(const std::vector<int>& delays) const;

private:
    coarse_band(const delay_grid& grid, const std::vector<float>& weight, int length);

    int d_length, d_grid_size;
    std::vector<float> d_weight;
    std::vector<float> d_share;     // of each row in its run's mean
    std::vector<double> d_position; // the mean in each run
    std::vector<float> d_spread;    // the variance of the positions in each run
};

} // namespace gr::tddcal::core
