// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "columns.h"
#include "network.h"
#include "samples.h"

#include <memory>

namespace gr::tddcal::core
{

/// How one row is solved. The last three are closed forms, without error bars of their own.
enum class rule { aml, sbl, vb, ec_vb, amap, em, rogalin_first, rogalin_norm, avalanche };

inline constexpr int longest_run = 16;

/// The samples of a band, projected on its delay subspace:
/// pooled[row][entry] = phasor[row] * sum over d of basis(row, d) * coefficients(d, entry).
/// Rows are numbered as in the job.
struct pooled_band {
    columns<float> basis;     ///< (rows, dimensions)
    std::vector<cf32> phasor; ///< per row
    /// At least (dimensions, 2 * entries), interleaved, with the noise of one sample in each
    std::shared_ptr<const matrix<float>> coefficients;
    std::vector<float> leverage; ///< per row: the share of the noise that the projection keeps
    /// The first row of each run of neighbours over which the samples hardly change, and the end.
    std::vector<int> runs;
};

/// The common factor against which errors are stated: sum(weights * g) is held fixed, or with
/// no weights the norm of g and the phase of the reference.
struct gauge {
    std::vector<cf64> weights;
};

struct row_job {
    samples y;
    const network* net = nullptr;
    std::vector<int> rows;
    std::vector<std::uint8_t> set_aside; ///< per row, if any: solved, but not in pair_residual
    rule method = rule::aml;
    gauge fixed;
    const pooled_band* pooled = nullptr; ///< solve this, then correct it with y
    const complex_columns<double>* start =
        nullptr;                 ///< g per row; by default found from the samples
    bool weighted_links = false; ///< weights are each link's share of signal
    bool fit_noise = false;      ///< take each row's noise from its residual
    bool plain_sweeps = false;
    /// For a band: stops at the first step under the tolerance, and takes the information from the
    /// variance of the score, so that the correction has exactly the variance that is stated.
    bool rough = false;
    /// Takes no steps from `start`, and lets each of the pooled runs share the channel, curvature
    /// and error bars of its middle row. For single links; the solution holds no g.
    bool by_runs = false;
    bool pooled_only = false;  ///< only g, of the pooled samples
    double prior_strength = 1; ///< of "sbl": the noise of the samples that are solved
    bool keep_history = false;
    bool want_centred = false;
    bool residual_only = false; ///< no error bars
    int max_iterations = 0;
    double tolerance = 0; ///< on the distance to the fixed point, relative to each coefficient
    double penalty = 1;   ///< of "em"
};

/// Columns are the nodes, in the rows of the job. Variances are of the relative error at unit
/// noise.
struct row_solution {
    complex_columns<double> g;
    complex_columns<float>
        correction; ///< the Newton step in log g that the likelihood of y asks for
    complex_columns<float> pooled_step; ///< the same for the pooled samples, if any
    columns<float> bound;               ///< inverse information, in the job's gauge
    columns<float> variance;            ///< with the products of noise with noise
    columns<float> centred;             ///< the variance against the weighted mean of log g
    std::vector<float> centre;          ///< those weights
    int reference = 0;                  ///< node
    std::vector<std::uint8_t> converged;
    std::vector<int> iterations;
    std::vector<double> residual;           ///< per row, weighted, after the correction
    std::vector<double> pooled_residual;    ///< the same for the pooled samples
    std::vector<double> pair_residual;      ///< per pair_index: unweighted mean per equation
    std::vector<double> alpha, beta;        ///< per row, for g[reference] = 1
    std::vector<std::vector<cf64>> history; ///< per row: [iteration][node]
};

/// Solves every row on its own, with vector lanes across rows and threads across blocks of rows.
row_solution solve_rows(const row_job& job);

} // namespace gr::tddcal::core
