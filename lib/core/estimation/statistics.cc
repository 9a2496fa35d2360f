// SPDX-License-Identifier: GPL-3.0-or-later
#include "statistics.h"

#include "simd/vectorised.h"

#include <boost/math/special_functions/gamma.hpp>

#include <algorithm>

namespace gr::tddcal::core
{

double chance_level(double looks, double probability)
{
    using namespace boost::math::policies;
    looks = std::clamp(looks, 0.5, 1e7);
    return boost::math::gamma_q_inv(looks, probability,
                                    make_policy(promote_double<false>(), digits10<6>())) /
           looks;
}

double quantile(std::vector<double> values, double fraction)
{
    values.erase(
        std::remove_if(values.begin(), values.end(), [](double x) { return std::isnan(x); }),
        values.end());
    if (values.empty())
        return 0;
    auto rank =
        static_cast<std::size_t>(std::lround(fraction * static_cast<double>(values.size() - 1)));
    // On noise, nth_element mispredicts every other branch, so the range is narrowed without any.
    for (int step = 0; step < 16 && values.size() > 4; ++step) {
        const std::size_t count = values.size();
        const auto [low, high] = std::minmax(values[count / 4], values[count / 2]);
        const double pivot = std::clamp(values[count - 1], low, high);
        std::size_t below = 0, kept = 0;
        vectorised([&] {
            below = std::count_if(values.begin(), values.end(),
                                  [pivot](double value) { return value < pivot; });
        });
        const double side = rank < below ? -1 : 1;
        for (const double value : values) {
            values[kept] = value;
            kept += side * value > side * pivot;
        }
        if (rank >= below && rank < count - kept)
            return pivot;
        rank -= rank < below ? 0 : count - kept;
        values.resize(kept);
    }
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(values.begin(), place, values.end());
    return *place;
}

double typical_level(std::vector<double> values, double looks)
{
    const double median_of_noise = values.size() > 2 ? chance_level(looks, 0.5) : 1;
    return quantile(std::move(values), 0.5) / median_of_noise;
}

} // namespace gr::tddcal::core
