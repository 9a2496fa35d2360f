// SPDX-License-Identifier: GPL-3.0-or-later
#include "row_solver.h"

#include "simd/chunk_queue.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace gr::tddcal::core
{

row_solution solve_rows(const row_job& job)
{
    const int rows = static_cast<int>(job.rows.size()), nodes = job.net->nodes();
    const bool closed_form = job.method >= rule::rogalin_first;
    const bool assessed = !closed_form && !job.pooled_only;
    const auto reserve = [&](auto& values, bool wanted) {
        values = {wanted ? rows : 0, wanted ? nodes : 0};
    };
    row_solution out;
    reserve(out.g, !job.by_runs);
    reserve(out.correction, assessed);
    reserve(out.pooled_step, assessed && job.pooled);
    reserve(out.bound, assessed && !job.residual_only);
    reserve(out.variance, assessed && !job.residual_only);
    reserve(out.centred, assessed && !job.residual_only && job.want_centred);
    out.converged.resize(rows);
    out.iterations.resize(rows);
    out.history.resize(job.keep_history ? rows : 0);
    out.residual = out.alpha = out.beta = std::vector<double>(assessed ? rows : 0);
    out.pooled_residual.resize(out.pooled_step.rows());
    out.centre = job.net->centre;
    out.reference = job.net->reference;

    chunk_queue work(job.by_runs ? static_cast<int>(job.pooled->runs.size()) - 1 : rows,
                     widest_block(), job.pooled_only ? 0 : pair_index(job.net->group_count(), 0));
    const auto solve =
        job.net->single_links && !closed_form ? solve_link_chunks : solve_group_chunks;
    tbb::parallel_for(0, std::min(work.count(), tbb::this_task_arena::max_concurrency()),
                      [&](int worker) { solve(job, out, work, worker); });

    const double share =
        1 / static_cast<double>(rows - std::count(job.set_aside.begin(), job.set_aside.end(), 1));
    out.pair_residual.resize(work.tally.cols());
    for (int chunk = 0; chunk < work.count(); ++chunk)
        for (int pair = 0; pair < work.tally.cols(); ++pair)
            out.pair_residual[pair] += work.tally(chunk, pair) * share;
    return out;
}

} // namespace gr::tddcal::core
