// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

#include <cmath>

namespace gr::tddcal::core
{

/// Raises each antenna's (std / |f|)^2 to at least its entry of `relative_variance`. The
/// reference's f is 1 by definition, and is left as it is.
inline void raise_error_floor(estimate& calibration, const std::vector<double>& relative_variance)
{
    for (int antenna = 0; antenna < static_cast<int>(relative_variance.size()); ++antenna) {
        if (antenna == calibration.reference || !(relative_variance[antenna] > 0))
            continue;
        for (int row = 0; row < calibration.rows(); ++row)
            calibration.std(row, antenna) = std::max(
                calibration.std(row, antenna),
                std::sqrt(relative_variance[antenna] * std::norm(calibration.f(row, antenna))));
    }
}

} // namespace gr::tddcal::core
