// SPDX-License-Identifier: GPL-3.0-or-later
#include "local_misfit.h"

#include "../statistics.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

constexpr double window_dof = 48;         // measures a misfit to 0.6 dB
constexpr double false_alarm_rate = 1e-4; // per band

/// The expected residual is approximate where links fade, so a smaller ratio is not significant.
constexpr double min_ratio = 1.5;

} // namespace

std::vector<float> compute_local_excess(const std::vector<double>& row_misfit, double row_dof,
                                        double level)
{
    const int row_count = static_cast<int>(row_misfit.size());
    std::vector<float> excess(row_count);
    if (!(row_dof > 0))
        return excess;
    const int half_width = static_cast<int>(std::min<double>(window_dof / row_dof / 2, row_count));
    std::vector<double> thresholds(2 * half_width + 2); // by the number of rows in the window
    for (int k = 0; k < row_count; ++k) {
        double sum = 0;
        int count = 0;
        for (int other = std::max(k - half_width, 0);
             other < std::min(k + half_width + 1, row_count); ++other)
            if (std::isfinite(row_misfit[other])) {
                sum += row_misfit[other];
                ++count;
            }
        if (!(sum > min_ratio * level * count))
            continue;
        if (thresholds[count] == 0)
            thresholds[count] = level * chance_level(count * row_dof, false_alarm_rate / row_count);
        if (sum > thresholds[count] * count)
            excess[k] = static_cast<float>(sum / count - level);
    }
    return excess;
}

} // namespace gr::tddcal::core
