// SPDX-License-Identifier: GPL-3.0-or-later
#include "interpolator.h"

#include "refuse.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{
// In row spacings. Across a wider gap a polynomial would amplify noise, so a line is drawn.
constexpr double widest_smooth_gap = 4.5;
constexpr double largest_noise_gain = 2; // rows that crowd each other make a polynomial swing
} // namespace

interpolator::interpolator(const estimate& calibration) : d_calibration(calibration)
{
    const auto& hz = calibration.frequencies;
    if (hz.empty() && calibration.rows() > 1)
        refuse("the calibration's {} rows have no frequencies, so they are not one band; calibrate "
               "again with frequencies, or use one row",
               calibration.rows());
    for (int row = 0; row < calibration.rows(); ++row)
        if (calibration.converged[row] != 0)
            d_rows.push_back(row);
    std::sort(d_rows.begin(), d_rows.end(), [&](int a, int b) { return hz[a] < hz[b]; });
    for (const int row : d_rows)
        d_hz.push_back(hz.empty() ? 0 : hz[row]);
    if (const auto twice = std::adjacent_find(d_hz.begin(), d_hz.end()); twice != d_hz.end())
        refuse("the calibration has two rows at {} Hz; give each row its own frequency", *twice);
    if (d_hz.size() > 1) {
        std::vector<double> steps(d_hz.size());
        std::adjacent_difference(d_hz.begin(), d_hz.end(), steps.begin());
        const auto median = steps.begin() + static_cast<std::ptrdiff_t>(steps.size() / 2);
        std::nth_element(steps.begin() + 1, median, steps.end());
        d_spacing = *median;
    }
}

interpolator::stencil interpolator::stencil_at(double hz) const
{
    if (!std::isfinite(hz))
        refuse("a frequency of the grid is {}; give baseband Hz", hz);
    const int rows = static_cast<int>(d_hz.size());
    const int above =
        static_cast<int>(std::upper_bound(d_hz.begin(), d_hz.end(), hz) - d_hz.begin());
    if (above == 0 || above == rows) {
        const int edge = above == 0 ? 0 : rows - 1;
        return {hz,
                edge,
                1,
                {1},
                d_calibration.frequencies.empty() ||
                    std::abs(hz - d_hz[edge]) <= 0.501 * d_spacing};
    }
    const auto narrow = [&](int row) { // the gap between this row and the one before
        return row > 0 && row < rows && d_hz[row] - d_hz[row - 1] <= widest_smooth_gap * d_spacing;
    };
    const double nearest = std::min(hz - d_hz[above - 1], d_hz[above] - hz);
    stencil best{hz, above - 1, 2, {}, narrow(above) || nearest <= 0.501 * d_spacing};
    weigh(best);
    while (narrow(above) && best.count < order) {
        const int after = best.first + best.count;
        if (!narrow(best.first) && !narrow(after))
            break;
        stencil wider = best;
        ++wider.count;
        if (narrow(best.first) && (!narrow(after) || hz - d_hz[best.first - 1] < d_hz[after] - hz))
            --wider.first;
        if (weigh(wider) > largest_noise_gain)
            break;
        best = wider;
    }
    return best;
}

/// Fills in Lagrange's weights, and returns their gain in noise power.
double interpolator::weigh(stencil& at) const
{
    const double* hz = &d_hz[at.first];
    double noise_gain = 0;
    for (int i = 0; i < at.count; ++i) {
        at.weights[i] = 1;
        for (int j = 0; j < at.count; ++j)
            if (j != i)
                at.weights[i] *= (at.hz - hz[j]) / (hz[i] - hz[j]);
        noise_gain += at.weights[i] * at.weights[i];
    }
    return noise_gain;
}

void interpolator::aim(const std::vector<double>& frequencies)
{
    d_stencils.clear();
    for (const double hz : frequencies)
        d_stencils.push_back(stencil_at(hz));
}

/// Radians per Hz, from the closest neighbours. The rough delay gives the whole turns between them.
double interpolator::phase_slope(int antenna) const
{
    cf64 turn = 0;
    double distance = 0;
    int pairs = 0;
    for (std::size_t i = 1; i < d_rows.size(); ++i)
        if (const double step = d_hz[i] - d_hz[i - 1]; step <= 1.001 * d_spacing) {
            turn += d_calibration.f(d_rows[i], antenna) *
                    std::conj(d_calibration.f(d_rows[i - 1], antenna));
            distance += step;
            ++pairs;
        }
    if (pairs == 0)
        return 0;
    const double step = distance / pairs;
    const double expected =
        d_calibration.delay.empty() ? 0 : -2 * M_PI * d_calibration.delay[antenna];
    return expected + std::arg(turn * std::polar(1.0, -expected * step)) / step;
}

std::vector<cf64> interpolator::f(int antenna) const
{
    std::vector<cf64> values(d_stencils.size());
    if (d_calibration.usable[antenna] == 0)
        return values;
    const double slope = phase_slope(antenna);
    std::vector<cf64> smooth(d_rows.size());
    for (std::size_t i = 0; i < d_rows.size(); ++i)
        smooth[i] = d_calibration.f(d_rows[i], antenna) * std::polar(1.0, -slope * d_hz[i]);
    std::transform(d_stencils.begin(), d_stencils.end(), values.begin(), [&](const stencil& at) {
        return std::polar(1.0, slope * at.hz) *
               std::inner_product(at.weights.begin(), at.weights.begin() + at.count,
                                  smooth.begin() + at.first, cf64());
    });
    return values;
}

std::vector<double> interpolator::std(int antenna) const
{
    std::vector<double> values(d_stencils.size(), INFINITY);
    for (std::size_t point = 0; point < values.size(); ++point) {
        const stencil& at = d_stencils[point];
        if (d_calibration.usable[antenna] == 0 || !at.measured)
            continue;
        // The rows' errors may be independent or shared, so the larger outcome is stated.
        double independent = 0;
        double shared = 0;
        for (int i = 0; i < at.count; ++i)
            if (at.weights[i] != 0) {
                const double term =
                    at.weights[i] * d_calibration.std(d_rows[at.first + i], antenna);
                independent += term * term;
                shared += term;
            }
        values[point] = std::max(std::sqrt(independent), shared);
    }
    return values;
}

} // namespace gr::tddcal::core
