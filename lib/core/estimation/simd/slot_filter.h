// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../samples.h"

namespace gr::tddcal::core
{

/// Writes y[row] * filter for each of the first `rows` rows to out, in the precision of y. It is
/// quick for a filter that is block diagonal.
void filter_slots(const samples& y, int rows, const matrix<cf64>& filter, void* out);

} // namespace gr::tddcal::core
