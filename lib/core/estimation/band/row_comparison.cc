// SPDX-License-Identifier: GPL-3.0-or-later
#include "row_comparison.h"

#include "../statistics.h"

namespace gr::tddcal::core
{

double get_mean_variance(const columns<float>& variance, const std::vector<float>& centre, int row)
{
    double sum = 0;
    for (int j = 0; j < variance.cols(); ++j)
        sum += centre[j] * variance(row, j);
    return sum;
}

bool is_better_alone(const round_solution& solved, int row, const row_solution& alone, int index,
                     double row_noise)
{
    const row_solution& fit = solved.fit;
    const double variance = get_mean_variance(alone.centred, fit.centre, index) * row_noise;
    if (!(alone.converged[index] && solved.net.can_place_faults() &&
          variance < max_linear_variance))
        return false;
    cf64 correlation = 0;
    double power = 0;
    for (int j = 0; j < fit.g.cols(); ++j) {
        const cf64 ratio = fit.g(row, j) / alone.g(index, j);
        correlation += double{alone.centre[j]} * ratio;
        power += alone.centre[j] * std::norm(ratio);
    }
    const double squared_distance = 1 - std::norm(correlation) / power;
    return !(get_mean_variance(fit.variance, fit.centre, row) <
                 get_mean_variance(alone.variance, fit.centre, index) * row_noise &&
             squared_distance < variance * chance_level(1, 1e-6));
}

} // namespace gr::tddcal::core
