// SPDX-License-Identifier: GPL-3.0-or-later
// The delays change little over a run of neighbouring rows, so the fit is to each run's sum. That
// is still exact for a signal in their span, and its slight extra noise is in the leverage.
#include "projection.h"

#include "../eigen_view.h"
#include "../parallel.h"
#include "../simd/dense.h"
#include "column_sums.h"

#include <Eigen/Cholesky>
#include <tbb/parallel_invoke.h>

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

constexpr double lost_dimensions = 0.2; // of information, that summing may cost

/// A sum over n rows loses (n^2 - 1) / 12 of the basis's squared change from row to row.
int run_length(const delay_grid& grid, const columns<float>& basis, int dimensions)
{
    std::vector<float> changes(grid.rows() - 1);
    vectorised([&] {
        for (int d = 0; d < dimensions; ++d)
            along(0, grid.rows() - 1,
                  [&, x = basis[d]](int k) { changes[k] += std::norm(x[k + 1] - x[k]); });
    });
    const double change =
        sum_along(0, grid.rows() - 1, [&, gap = longest_run * grid.usual_step()](int k) {
            const float own = changes[k];
            return grid.position(k + 1) - grid.position(k) < gap ? own : 0;
        });
    return static_cast<int>(
        std::min<double>(std::sqrt(1 + 12 * lost_dimensions / change), longest_run));
}

std::vector<int> split_into_runs(const delay_grid& grid, int length)
{
    std::vector<int> runs{0};
    for (int k = 1; k < grid.rows(); ++k)
        if (k - runs.back() == length ||
            grid.position(k) - grid.position(runs.back()) > (length + 0.5) * grid.usual_step())
            runs.push_back(k);
    runs.push_back(grid.rows());
    return runs;
}

/// The terms of the runs' sums, each sum at unit noise, and the same sums of the basis.
struct run_sums {
    row_sums terms;
    Eigen::MatrixXf basis;
};

run_sums plan_sums(const std::vector<int>& runs, const std::vector<int>& rows,
                   const delay_model& model)
{
    const std::vector<float>& weight = model.basis.weight(); // 0 or 1
    const columns<float>& basis = model.basis.vectors();
    run_sums sums{{}, Eigen::MatrixXf(static_cast<int>(runs.size()) - 1, basis.cols())};
    sums.terms.rows.reserve(rows.size());
    sums.terms.factors.reserve(rows.size());
    for (int run = 0; run < sums.basis.rows(); ++run) {
        const int first = runs[run], end = runs[run + 1];
        const float used = std::accumulate(&weight[first], weight.data() + end, 0.0F),
                    scale = 1 / std::sqrt(std::max(used, 1.0F));
        for (int k = first; k < end; ++k)
            if (weight[k] > 0) {
                sums.terms.rows.push_back(rows[k]);
                sums.terms.factors.push_back(scale * std::conj(model.phasor[k]));
            }
        sums.terms.starts.push_back(static_cast<int>(sums.terms.rows.size()));
        for (int d = 0; d < basis.cols(); ++d)
            sums.basis(run, d) = scale * std::transform_reduce(&weight[first], weight.data() + end,
                                                               basis[d] + first, 0.0F);
    }
    return sums;
}

/// transpose(sums.basis) * the sums of y, a strip of columns and a few sums at a time. It goes
/// backwards, because the pass before has left the last rows in the cache.
matrix<float> analyse(const samples& y, const run_sums& sums)
{
    // A further line keeps the rows out of each other's cache sets.
    constexpr int together = 16, line = 16, strip = 4096;
    const int values = 2 * y.entries(), count = static_cast<int>(sums.basis.rows());
    const auto add = [&](int first_sum, int end_sum) {
        matrix<float> out(static_cast<int>(sums.basis.cols()), padded(values) + line);
        tbb::parallel_for(0, values, strip, [&](int first_value) {
            const int cols = std::min(strip, values - first_value);
            columns<float> summed(cols, together);
            for (int end = end_sum; end > first_sum; end -= together) {
                const int first = std::max(end - together, first_sum);
                for (int sum = first; sum < end; ++sum)
                    sum_rows(y, sums.terms, sum, first_value, cols, summed[sum - first]);
                add_product(
                    {sums.basis.data() + first, out.rows(), static_cast<std::size_t>(count), 1},
                    as_rows(summed, 0, end - first), out.data() + first_value, out.cols());
            }
        });
        return out;
    };
    matrix<float> earlier, later;
    tbb::parallel_invoke([&] { later = add(count / 2, count); },
                         [&] { earlier = add(0, count / 2); });
    view(earlier) += view(later);
    return earlier;
}

} // namespace

pooled_band project_entries(const samples& y, const std::vector<int>& rows, const delay_grid& grid,
                            const delay_model& model)
{
    const columns<float>& basis = model.basis.vectors();
    pooled_band band;
    run_sums sums;
    const int needed = basis.cols() - model.spares;
    const auto keeps = [&](int dimensions, double lost) {
        return sums.basis.leftCols(dimensions).squaredNorm() > dimensions - lost;
    };
    int length = 2 * run_length(grid, basis, needed);
    do {
        length /= 2;
        band.runs = split_into_runs(grid, length);
        sums = plan_sums(band.runs, rows, model);
    } while (length > 1 &&
             !(keeps(needed, 2 * lost_dimensions) && keeps(basis.cols(), 4 * lost_dimensions)));
    if (length > 1) { // makes the sums of the basis orthonormal again
        const Eigen::MatrixXd summed = sums.basis.cast<double>();
        const Eigen::MatrixXf whitening =
            (summed.transpose() * summed)
                .llt()
                .matrixU()
                .solve(Eigen::MatrixXd::Identity(basis.cols(), basis.cols()))
                .cast<float>();
        band.basis = {basis.rows(), basis.cols(), 0};
        add_product({whitening.data(), basis.cols(), static_cast<std::size_t>(basis.cols()), 1},
                    as_rows(basis), band.basis[0], band.basis.stride());
        sums.basis *= whitening;
    } else {
        band.basis = basis;
    }
    band.phasor = model.phasor;
    band.leverage = row_energies(band.basis);
    band.coefficients = std::make_shared<matrix<float>>(analyse(y, sums));
    return band;
}

} // namespace gr::tddcal::core
