// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_BLOCK_SOLVER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_BLOCK_SOLVER_INL_H
#undef TDDCAL_BLOCK_SOLVER_INL_H
#else
#define TDDCAL_BLOCK_SOLVER_INL_H
#endif

#include "chunk_queue.h"
#include "error_bars-inl.h"
#include "iteration-inl.h"
#include "run_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Solves one block of rows after another, from samples to error bars.
template <typename Model>
class block_solver
{
    using V = typename Model::lanes;
    using T = scalar_of<V>;
    using mask = mask_of<V>;

public:
    static constexpr int width = lane_count<V>;

    block_solver(const row_job& job, row_solution& out)
        : d_job(job), d_out(out), d_model(job), d_iteration(d_model), d_errors(d_model),
          d_places(d_model.gather.places), d_pooled_step(job.pooled ? d_model.nodes : 0),
          d_in_runs(job.by_runs ? longest_run : 0, 2 * d_model.nodes)
    {
    }

    /// Solves the rows from `first` on. Lanes past the end repeat the last row.
    void solve(int first)
    {
        for (int lane = 0; lane < width; ++lane) {
            d_places[lane] = std::min(first + lane, static_cast<int>(d_job.rows.size()) - 1);
            d_is_new[lane] = d_places[lane] == first + lane;
        }
        d_iteration.forget_factor();
        d_model.load();
        const mask converged = d_job.method >= rule::rogalin_first ? closed_form() : iterate();
        store(converged & is_sane() ? all_of<V>(1) : V{}, d_out.converged);
        store(parts(d_model.g), d_out.g.parts);
    }

    /// Corrects the rows of the pooled runs from `first` on, with one run in each lane.
    void correct_runs(int first)
    {
        const run_block<V> runs(d_job.pooled->runs, first);
        runs.load(d_job.start->parts, d_in_runs);
        for (int lane = 0; lane < width; ++lane) {
            d_places[lane] = runs.first[lane] + runs.length[lane] / 2;
            for (int part = 0; part < 2 * d_model.nodes; ++part)
                parts(d_model.g)[part][lane] = d_in_runs(runs.length[lane] / 2, part)[lane];
        }
        d_model.refresh_power();
        d_iteration.forget_factor();
        d_model.load();
        step_on_pooled();
        compute_errors();
        store_shared([&](const V* values, columns<float>& out)
                         HWY_ATTR { runs.store(values, out); });
        for (int offset = 0; offset < runs.longest; ++offset) {
            for (int lane = 0; lane < width; ++lane) {
                d_places[lane] = runs.first[lane] + std::min(offset, runs.length[lane] - 1);
                d_is_new[lane] = runs.is_new[lane] && offset < runs.length[lane];
            }
            V* in_run = d_in_runs.row(offset); // g, and then its correction
            for (int j = 0; j < d_model.nodes; ++j)
                d_model.g[j] = {in_run[2 * j], in_run[2 * j + 1]};
            d_model.refresh_power();
            const mask sane = correct();
            for (int part = 0; part < 2 * d_model.nodes; ++part)
                in_run[part] = parts(d_model.score)[part];
            store(all_of<V>(1), d_out.iterations);
            store(sane ? all_of<V>(1) : V{}, d_out.converged);
        }
        runs.store(d_in_runs, d_out.correction.parts);
    }

    /// Writes the residual of each pair since the last call.
    void collect_tally(double* sums)
    {
        for (std::size_t pair = 0; pair < d_model.tally.size(); ++pair)
            sums[pair] = lane_sum(d_model.tally[pair]);
        d_model.tally.clear();
    }

private:
    mask closed_form()
    {
        mask solved{};
        if constexpr (Model::has_closed_forms) {
            if (d_job.method == rule::rogalin_first)
                solved = d_model.rogalin_first();
            else if (d_job.method == rule::rogalin_norm)
                solved = d_model.rogalin_norm(20000, d_job.tolerance / 10);
            else
                solved = d_model.avalanche();
        }
        record(~mask{});
        return solved;
    }

    mask iterate()
    {
        start();
        const auto unrecorded = [](mask /*moved*/) HWY_ATTR {};
        V noise = all_of<V>(1);
        if (d_job.fit_noise && d_model.spare_equations > 0) {
            d_iteration.run(rule::sbl, unrecorded);
            noise = d_model.likelihood() / static_cast<T>(d_model.spare_equations);
            noise = is_finite(noise) ? larger(noise, all_of<V>(1e-4)) : all_of<V>(1);
            d_model.scale_samples(1 / root(noise));
        }
        mask converged = ~mask{};
        if (d_job.method == rule::amap)
            converged = d_iteration.run(rule::vb, unrecorded);
        if (d_job.start && (d_job.method == rule::amap || d_job.fit_noise))
            start();
        record(~mask{});
        // The correction is itself a Newton step, so a start that is close needs no other.
        const bool is_close = d_job.pooled && d_job.method == rule::aml &&
                              step_on_pooled() < static_cast<T>(d_job.tolerance);
        if (d_job.max_iterations > 0 && !is_close)
            converged &=
                d_iteration.run(d_job.method, [this](mask moved) HWY_ATTR { record(moved); });
        if (d_job.pooled_only) {
            if (is_close)
                d_model.move();
            return converged;
        }
        if (is_close)
            d_iteration.steps = all_of<V>(1);
        const V unit = d_model.power[d_model.net.reference];
        store(d_iteration.steps, d_out.iterations);
        store(d_iteration.belief.alpha * unit, d_out.alpha);
        store(d_iteration.belief.beta * noise / unit, d_out.beta);
        if (d_job.fit_noise && d_model.spare_equations > 0) {
            d_model.scale_samples(root(noise));
            d_iteration.forget_factor();
        }
        d_iteration.factor_information();
        if (d_job.pooled && !is_close)
            step_on_pooled();
        correct();
        store(parts(d_model.score), d_out.correction.parts);
        if (d_job.residual_only)
            return converged;
        compute_errors();
        store_shared([&](const V* values, columns<float>& out) HWY_ATTR { store(values, out); });
        return d_job.rough ? converged : converged & ~has_run_away();
    }

    void start()
    {
        if (!d_job.start)
            return d_model.start();
        const int count = d_job.start->rows() - d_places[0];
        for (int part = 0; part < 2 * d_model.nodes; ++part) {
            const double* column = d_job.start->parts[part];
            V values = load_some<V>(column + d_places[0], count);
            for (int lane = count; lane < width; ++lane)
                values[lane] = values[count - 1];
            parts(d_model.g)[part] = values;
        }
        d_model.refresh_power();
    }

    /// Stores the residual, and leaves in the score the correction that the measured samples ask
    /// for.
    /// Returns the lanes that are sane.
    mask correct()
    {
        V counted{};
        const mask sane = is_finite(d_model.power[0]) & (d_job.residual_only ? ~mask{} : is_sane());
        for (int lane = 0; lane < width; ++lane)
            counted[lane] = d_is_new[lane] && sane[lane] &&
                            (d_job.set_aside.empty() || !d_job.set_aside[d_places[lane]]);
        if (d_job.pooled) {
            store(d_pooled_residual, d_out.pooled_residual);
            d_model.load_measured();
        }
        store(unexplained(d_model.check(counted)), d_out.residual);
        return sane;
    }

    void compute_errors()
    {
        const mask singular = d_iteration.factor_information();
        V leverage = all_of<V>(1);
        for (int lane = 0; d_job.pooled && lane < width; ++lane)
            leverage[lane] = d_job.pooled->leverage[d_places[lane]];
        d_errors.compute(leverage, d_job.weighted_links, !d_out.centred.empty());
        for (int j = 0; any(singular) && j < d_model.nodes; ++j) {
            d_errors.variance[j] =
                singular ? larger(d_errors.variance[j], all_of<V>(1)) : d_errors.variance[j];
            d_errors.centred[j] =
                singular ? larger(d_errors.centred[j], all_of<V>(1)) : d_errors.centred[j];
        }
    }

    /// Stores what the rows of a run have in common. What is not wanted has no columns.
    template <typename Store>
    void store_shared(Store store_in)
    {
        store_in(parts(d_pooled_step), d_out.pooled_step.parts);
        store_in(d_errors.bound.data(), d_out.bound);
        store_in(d_errors.variance.data(), d_out.variance);
        store_in(d_errors.centred.data(), d_out.centred);
    }

    /// Finds the Newton step that the pooled samples ask for. Returns its largest part in any lane.
    T step_on_pooled()
    {
        d_iteration.factor_information();
        d_pooled_residual = unexplained(d_model.likelihood());
        d_pooled_step.copy(d_model.score);
        if constexpr (!Model::has_groups)
            if (!d_job.pooled_only)
                d_model.hold_channel();
        const V size = d_iteration.step_size();
        T largest = 0;
        for (int lane = 0; lane < width; ++lane)
            largest = size[lane] <= largest ? largest
                      : size[lane] > 0      ? size[lane]
                                            : 1; // 1 for NaN
        return largest;
    }

    /// Takes the Newton step into the score, and returns the residual that it leaves. NaN stays
    /// NaN.
    V unexplained(V residual) { return larger(V{}, residual - d_iteration.likelihood_step()); }

    /// False where g is not finite, or spans 120 dB: a runaway or a collapse.
    mask is_sane() const
    {
        V lowest = d_model.power[0], sum{};
        for (int j = 0; j < d_model.nodes; ++j) {
            lowest = smaller(lowest, d_model.power[j]);
            sum += d_model.power[j];
        }
        return is_finite(sum) & (lowest > sum * static_cast<T>(1e-12));
    }

    /// Noise can put a fixed point where one coefficient is 30 dB above the reference, or the
    /// reference 30 dB above the rest, with an error as large as itself. That is no solution.
    mask has_run_away() const
    {
        const V reference = d_model.power[d_model.net.reference];
        mask above{};
        V others{}, variance{};
        for (int j = 0; j < d_model.nodes; ++j) {
            above |= (d_model.power[j] > 1000 * reference) & (d_errors.variance[j] > 0.25);
            others += j == d_model.net.reference ? V{} : d_model.power[j];
            variance += d_errors.variance[j];
        }
        const T count = d_model.nodes - 1;
        return above | ((1000 * others < count * reference) & (4 * variance > count));
    }

    void record(mask moved)
    {
        for (int lane = 0; d_job.keep_history && lane < width; ++lane)
            for (int j = 0; d_is_new[lane] && moved[lane] && j < d_model.nodes; ++j)
                d_out.history[d_places[lane]].push_back(in_lane(d_model.g[j], lane));
    }

    static V* parts(lane_array<cplx<V>>& values) { return reinterpret_cast<V*>(values.data()); }

    template <typename Out>
    void store(V values, std::vector<Out>& out) const
    {
        for (int lane = 0; lane < width; ++lane)
            if (d_is_new[lane])
                out[d_places[lane]] = static_cast<Out>(values[lane]);
    }

    /// For lanes that hold consecutive rows.
    template <typename Out>
    void store(const V* values, columns<Out>& out) const
    {
        const int first = d_places[0], count = out.rows() - first, cols = out.cols();
        const std::size_t stride = out.stride();
        Out* const column = out[0];
        for (int col = 0; col < cols; ++col)
            store_some(values[col], column + col * stride + first, count);
    }

    const row_job& d_job;
    row_solution& d_out;
    Model d_model;
    iteration<Model> d_iteration;
    error_bars<Model> d_errors;
    std::array<int, width>& d_places;
    std::array<bool, width> d_is_new{}; // false in a lane that repeats a row
    lane_array<cplx<V>> d_pooled_step;
    lane_matrix<V> d_in_runs;
    V d_pooled_residual{};
};

/// Solves the chunks of rows, or of runs, that `work` hands out.
template <typename Model>
void solve_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker)
{
    int chunk = work.next(worker);
    if (chunk < 0)
        return;
    block_solver<Model> solver(job, out);
    for (; chunk >= 0; chunk = work.next(worker)) {
        for (int first = work.begin(chunk); first < work.end(chunk); first += solver.width)
            job.by_runs ? solver.correct_runs(first) : solver.solve(first);
        if (!job.pooled_only)
            solver.collect_tally(work.tally.row(chunk));
    }
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
