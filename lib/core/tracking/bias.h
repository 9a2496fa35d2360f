// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "statement.h"

namespace gr::tddcal::core
{

/// The variance to state, with the bias that further rounds do not average away.
/// It is added only here, so that it does not weigh on the next round.
columns<float> with_bias(const statement& combined, const statement& now);

} // namespace gr::tddcal::core
