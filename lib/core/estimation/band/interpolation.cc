// SPDX-License-Identifier: GPL-3.0-or-later
#include "interpolation.h"

#include "../parallel.h"

#include <array>

namespace gr::tddcal::core
{
namespace
{

constexpr int order = 6; // rows that one polynomial passes through

/// The ends of the band and of its gaps, and rows at most `reach` apart between them.
std::vector<int> choose_anchors(const delay_grid& grid, double reach)
{
    const std::vector<double>& positions = grid.positions();
    std::vector<int> anchors{0};
    while (anchors.back() + 1 < grid.rows()) {
        const auto beyond =
            std::upper_bound(positions.begin(), positions.end(), positions[anchors.back()] + reach);
        anchors.push_back(
            std::max(anchors.back() + 1, static_cast<int>(beyond - positions.begin()) - 1));
    }
    return anchors;
}

row_solution solve_anchors(row_job job, const std::vector<int>& anchors)
{
    const pooled_band& band = *job.pooled;
    pooled_band some;
    some.coefficients = band.coefficients;
    some.basis = {static_cast<int>(anchors.size()), band.basis.cols()};
    std::vector<int> rows;
    for (const int k : anchors) {
        for (int d = 0; d < band.basis.cols(); ++d)
            some.basis(static_cast<int>(rows.size()), d) = band.basis(k, d);
        rows.push_back(job.rows[k]);
    }
    job.rows = rows;
    job.pooled = &some;
    job.pooled_only = true;
    return solve_rows(job);
}

/// The polynomials through the anchors' g, each against the last node.
class polynomials
{
public:
    polynomials(const delay_grid& grid, std::vector<int> anchors, const complex_columns<double>& g)
        : d_grid(grid), d_anchors(std::move(anchors)), d_g(g.rows(), g.cols())
    {
        for (int a = 0; a < g.rows(); ++a) {
            const cf64 scale = 1.0 / g(a, g.cols() - 1);
            for (int j = 0; j < g.cols(); ++j)
                d_g(a, j) = cf32(g(a, j) * scale);
        }
    }

    /// The most by which the anchors around one miss it, over `variance`. They miss it by about ten
    /// times the error between anchors.
    double worst_miss(const std::vector<double>& variance) const
    {
        std::vector<float> worst(d_g.cols());
        for (int a = 1; a + 1 < d_g.rows(); ++a) {
            const stencil others = around(a, a);
            const double position = d_grid.position(d_anchors[a]);
            std::array<float, order> weight{};
            for (int i = 0; i < order; ++i)
                weight[i] = others.weight(i, position);
            const cf32* own = d_g.row(a);
            along(0, d_g.cols(), [&](int j) {
                cf32 miss = own[j];
#pragma GCC unroll 6
                for (int i = 0; i < order; ++i)
                    miss -= weight[i] * d_g(others.anchor[i], j);
                const float relative = std::norm(miss) / std::norm(own[j]), so_far = worst[j];
                worst[j] = relative <= so_far     ? so_far
                           : relative < HUGE_VALF ? relative
                                                  : HUGE_VALF;
            });
        }
        double most = 0;
        for (int j = 0; j < d_g.cols(); ++j)
            most = std::max(most, worst[j] / variance[j]);
        return most;
    }

    complex_columns<double> in_every_row() const
    {
        complex_columns<double> g(d_grid.rows(), d_g.cols());
        in_shares(d_g.rows(), g.cols() * g.rows() / d_g.rows(), d_g.rows() / 2 + 1,
                  [&](int first_anchor, int end_anchor) {
                      std::array<std::vector<float>, order> weight;
                      for (int a = first_anchor; a < end_anchor; ++a) {
                          const int first = d_anchors[a],
                                    count =
                                        (a + 1 < d_g.rows() ? d_anchors[a + 1] : g.rows()) - first;
                          const stencil near = around(a + 1, -1);
                          for (int i = 0; i < order; ++i) {
                              weight[i].resize(count);
                              along(0, count, [&](int k) {
                                  weight[i][k] = near.weight(i, d_grid.position(first + k));
                              });
                          }
                          for (int j = 0; j < g.cols(); ++j) {
                              std::array<cf32, order> known;
                              for (int i = 0; i < order; ++i)
                                  known[i] = d_g(near.anchor[i], j);
                              along(0, count, [&, column = g[j]](int k) {
                                  cf32 value;
#pragma GCC unroll 6
                                  for (int i = 0; i < order; ++i)
                                      value += weight[i][k] * known[i];
                                  column.set(first + k, value);
                              });
                          }
                      }
                  });
        return g;
    }

private:
    /// The anchors that one polynomial passes through.
    struct stencil {
        std::array<int, order> anchor;
        std::array<double, order> place, scale;

        /// Lagrange's weight of one of them.
        float weight(int i, double position) const
        {
            return static_cast<float>(scale[i] * product(i, position));
        }

        double product(int i, double position) const
        {
            double value = 1;
#pragma GCC unroll 6
            for (int other = 1; other < order; ++other)
                value *= position - place[(i + other) % order];
            return value;
        }
    };

    /// Those around `middle`, without `skipped` (or -1).
    stencil around(int middle, int skipped) const
    {
        stencil found{};
        const int first = std::clamp(middle - order / 2, 0, d_g.rows() - order - (skipped >= 0));
        for (int i = 0; i < order; ++i) {
            found.anchor[i] = first + i + (skipped >= 0 && first + i >= skipped);
            found.place[i] = d_grid.position(d_anchors[found.anchor[i]]);
        }
        for (int i = 0; i < order; ++i)
            found.scale[i] = 1 / found.product(i, found.place[i]);
        return found;
    }

    const delay_grid& d_grid;
    std::vector<int> d_anchors;
    matrix<cf32> d_g;
};

} // namespace

std::optional<complex_columns<double>>
interpolate_pooled(const row_job& job, const delay_grid& grid, const std::vector<double>& variance)
{
    const double run = grid.rows() / (static_cast<double>(job.pooled->runs.size()) - 1);
    // Runs are as long as the links' delays allow, up to a limit. g varies a little more slowly.
    double spacing = std::max(1.25 * run, grid.rows() / (6.0 * job.pooled->basis.cols()));
    for (int attempt = 0; attempt < 2; ++attempt) {
        spacing = std::min(spacing, grid.rows() / (2.0 * order));
        const std::vector<int> anchors = choose_anchors(grid, spacing * grid.usual_step());
        if (static_cast<int>(anchors.size()) <= order || 3 * anchors.size() > job.rows.size())
            break;
        const row_solution solved = solve_anchors(job, anchors);
        if (std::count(solved.converged.begin(), solved.converged.end(), 0) > 0)
            break;
        const polynomials curves(grid, anchors, solved.g);
        const double miss = curves.worst_miss(variance);
        if (miss < 1)
            return curves.in_every_row();
        // The error goes with the order's power of the spacing, once that is small enough.
        spacing *= std::pow(0.03 / miss, 0.5 / order);
    }
    return std::nullopt;
}

} // namespace gr::tddcal::core
