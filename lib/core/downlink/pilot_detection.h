// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "refuse.h"

#include <gnuradio/tddcal/core/link_format.h>

#include <cmath>

namespace gr::tddcal::core
{

/// An F test of a mean power against an estimated noise power, each with so many complex degrees of
/// freedom. The logarithm of their ratio is nearly normal (Fisher's z), and 5 standard deviations
/// give a false-alarm probability of 3e-7.
inline bool exceeds_noise(double power_ratio, double power_dof, double noise_dof)
{
    constexpr double sigma_threshold = 5;
    return std::log(power_ratio) > sigma_threshold * std::sqrt(1 / power_dof + 1 / noise_dof);
}

inline void check_burst(const link_format& link, direction slot, const matrix<cf32>& burst)
{
    if (burst.rows() != link.get_symbol_count(slot) || burst.cols() != link.carrier_count())
        refuse("the burst has {} symbols x {} carriers, but the link has {} x {}", burst.rows(),
               burst.cols(), link.get_symbol_count(slot), link.carrier_count());
    if (!std::all_of(burst.data(), burst.data() + burst.size(),
                     [](cf32 value) { return std::isfinite(std::norm(value)); }))
        refuse("the burst holds NaN or infinity");
}

} // namespace gr::tddcal::core
