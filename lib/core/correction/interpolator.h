// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

#include <array>

namespace gr::tddcal::core
{

/// Reads an applicable calibration between its converged rows. A chain's delay turns f quickly, so
/// it is taken out first; what is left is smooth, and a local polynomial follows it.
class interpolator
{
public:
    explicit interpolator(const estimate& calibration);

    double lowest() const { return d_hz.front(); }
    double highest() const { return d_hz.back(); }
    double spacing() const { return d_spacing; } ///< the median; 0 for one row

    /// Chooses the frequencies that f() and std() give.
    void aim(const std::vector<double>& frequencies);
    std::vector<cf64> f(int antenna) const;
    std::vector<double> std(int antenna) const;

private:
    static constexpr int order = 6;
    struct stencil {
        double hz;
        int first, count; // of the rows that it weighs
        std::array<double, order> weights;
        bool measured;
    };
    stencil stencil_at(double hz) const;
    double weigh(stencil& at) const;
    double phase_slope(int antenna) const;

    const estimate& d_calibration;
    std::vector<int> d_rows; // converged, by frequency
    std::vector<double> d_hz;
    double d_spacing = 0;
    std::vector<stencil> d_stencils;
};

} // namespace gr::tddcal::core
