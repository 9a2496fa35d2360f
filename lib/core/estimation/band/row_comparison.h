// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../round_solver.h"

namespace gr::tddcal::core
{

/// One row of `variance`, averaged over the nodes with the weights `centre`.
double get_mean_variance(const columns<float>& variance, const std::vector<float>& centre, int row);

/// Whether row `index` of `alone`, at the noise `row_noise` that its residual shows, is more
/// accurate than the band's fit in `row`. The error of the fit is its predicted variance, or its
/// distance from `alone` where the noise of `alone` cannot explain that.
bool is_better_alone(const round_solution& solved, int row, const row_solution& alone, int index,
                     double row_noise);

} // namespace gr::tddcal::core
