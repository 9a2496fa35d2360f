// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cmath>

namespace gr::tddcal::core
{

/// An error of variance v in log f is one of exp(v) - 1 in f, relative to |f|^2. One that is not
/// known has no bound.
inline float relative_from_log(float variance)
{
    return variance >= 0 ? std::expm1(variance) : HUGE_VALF;
}

/// The same for many, which are mostly so small that two terms will do.
inline void relative_from_log(const float* variances, int count, float* relative)
{
    int large = 0;
    for (int k = 0; k < count; ++k) {
        large += !(variances[k] < 0.05F);
        relative[k] = variances[k] * (1 + variances[k] / 2);
    }
    for (int k = 0; large && k < count; ++k)
        if (!(variances[k] < 0.05F))
            relative[k] = relative_from_log(variances[k]);
}

/// Turns a variance relative to `power` into an rms value. One that is not known has no bound.
inline float rms_of(float relative, float power)
{
    const float root = std::sqrt(relative * power);
    return root < HUGE_VALF ? root : HUGE_VALF;
}

} // namespace gr::tddcal::core
