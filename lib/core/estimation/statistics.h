// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <vector>

namespace gr::tddcal::core
{

/// The mean of `looks` unit-power complex Gaussian squares exceeds this with the given probability.
double chance_level(double looks, double probability);

/// The value below which `fraction` of the values lie; 0 if there are none.
double quantile(std::vector<double> values, double fraction);

/// The scale of values that are each a mean of `looks` squares, unmoved by a minority of outliers.
double typical_level(std::vector<double> values, double looks);

} // namespace gr::tddcal::core
