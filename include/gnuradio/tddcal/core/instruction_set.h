// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <string>

namespace gr::tddcal::core
{

/// The vector code that the solver runs: "avx512", "avx2" or "baseline". It is the best that the
/// processor has, up to the one named by the environment variable TDDCAL_SIMD.
/// Throws std::invalid_argument if that variable holds anything else.
std::string instruction_set();

} // namespace gr::tddcal::core
