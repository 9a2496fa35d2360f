// SPDX-License-Identifier: GPL-3.0-or-later
// Small statistics that the stacker's checks share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace gr::tddcal::core::robust
{

/// The chance of a measurement this many deviations out is negligible, over any number of rounds.
inline constexpr double sigma_threshold = 6;

inline double square(double value) { return value * value; }
inline double wrapped(double phase) { return std::remainder(phase, 2 * M_PI); }

/// The upper one of an even count; 0 of none.
template <typename T>
T median(std::vector<T> values)
{
    if (values.empty())
        return 0;
    const auto middle = values.begin() + values.size() / 2;
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
}

/// Measurements combined by their precision.
class average
{
public:
    void add(double value, double variance)
    {
        const double weight = 1 / variance;
        d_weight += weight;
        d_sum += weight * value;
    }

    bool known() const { return d_weight > 0; }
    double value() const { return known() ? d_sum / d_weight : 0; }
    double variance() const
    {
        return known() ? 1 / d_weight : std::numeric_limits<double>::infinity();
    }

    /// Whether it is significantly more than `limit` away from `expected`.
    bool beyond(double limit, double expected = 0) const
    {
        return std::abs(value() - expected) >
               std::max(limit, sigma_threshold * std::sqrt(variance()));
    }

private:
    double d_weight = 0, d_sum = 0;
};

/// What a set of averages agree on, and how far they really differ beyond their noise.
struct consensus {
    average centre;
    double spread = 0; ///< a variance; 0 unless the disagreement is significant

    explicit consensus(const std::vector<average>& parts)
    {
        for (const average& part : parts)
            if (part.known())
                centre.add(part.value(), part.variance());
        double misfit = 0, freedom = -1, weight_squares = 0;
        for (const average& part : parts)
            if (part.known()) {
                misfit += square(part.value() - centre.value()) / part.variance();
                weight_squares += square(centre.variance() / part.variance());
                ++freedom;
            }
        if (freedom < 1 || misfit < square(std::sqrt(freedom) + 4))
            return;
        // The moment estimate of DerSimonian and Laird; then the spread evens out the weights.
        spread = (misfit - freedom) * centre.variance() / std::max(1 - weight_squares, 1e-12);
        centre = {};
        for (const average& part : parts)
            if (part.known())
                centre.add(part.value(), part.variance() + spread);
    }
};

/// The median of those that are about as precise as most.
inline double typical(const std::vector<average>& parts)
{
    std::vector<double> variances, values;
    for (const average& part : parts)
        if (part.known())
            variances.push_back(part.variance());
    const double limit = 100 * median(variances);
    for (const average& part : parts)
        if (part.known() && part.variance() <= limit)
            values.push_back(part.value());
    return median(values);
}

} // namespace gr::tddcal::core::robust
