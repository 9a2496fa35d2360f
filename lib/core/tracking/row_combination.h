// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "chain_changes.h"

namespace gr::tddcal::core
{

/// As combine(), for each row on its own, from f and its error bars. It fills in what `kept` says
/// of bias and of the usual variances.
statement combine_rows(const statement& before, const statement& now, const chain_changes& changes,
                       const std::vector<double>& memory, evidence& kept);

} // namespace gr::tddcal::core
