// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../round_solver.h"

namespace gr::tddcal::core
{

/// The noise variance of each receiver, from the power of its entries outside the delay subspace.
/// Rows marked in `excluded` are not used. Returns nothing if the receivers are about equal, or if
/// the reciprocity residual does not confirm the difference.
std::optional<std::vector<double>>
estimate_receiver_noise(const round_solver& solver, const pooled_band& band,
                        const std::vector<std::uint8_t>& excluded);

} // namespace gr::tddcal::core
