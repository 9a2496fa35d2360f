// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/grouping.h>

namespace gr::tddcal::core
{

/// Throws std::invalid_argument unless a generic coupling fixes f up to one factor.
void require_identifiable(const grouping& layout);

} // namespace gr::tddcal::core
