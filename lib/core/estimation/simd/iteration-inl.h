// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_ITERATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_ITERATION_INL_H
#undef TDDCAL_ITERATION_INL_H
#else
#define TDDCAL_ITERATION_INL_H
#endif

#include "priors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Takes a model to a rule's fixed point by Newton steps, or by the sweeps as printed.
template <typename Model>
class iteration
{
    using V = typename Model::lanes;
    using T = scalar_of<V>;
    using C = cplx<V>;
    using mask = mask_of<V>;

public:
    explicit iteration(Model& model)
        : belief(model), d_model(model), d_nodes(model.nodes), d_score(d_nodes),
          d_moves(memory, d_nodes), d_changes(memory, d_nodes)
    {
    }

    prior<Model> belief;
    V steps{}; ///< taken by each lane in the last run

    /// Returns the lanes that converged. `record` is called with the lanes that have just moved.
    template <typename Record>
    mask run(rule method, Record record)
    {
        const row_job& job = d_model.job;
        belief.begin(method);
        forget_factor();
        mask converged{}, done{};
        V last_size{}, rate{};
        steps = d_last_move = V{};
        d_radius = all_of<V>(1);
        for (int count = 0; count < job.max_iterations && any(~done); ++count) {
            const bool may_relax = count == 0 && can_relax();
            belief.evaluate(done    ? all_of<V>(HUGE_VAL)
                            : count ? smaller(last_size / 100, all_of<V>(2e-3))
                                    : all_of<V>(2e-3),
                            job.plain_sweeps || may_relax);
            const bool relaxed = may_relax && relax();
            if (job.plain_sweeps)
                d_model.plain_step(belief.alpha, belief.fixed_node());
            else if (!relaxed)
                newton(count, done);
            const V size = step_size();
            V length = size;
            if constexpr (Model::has_groups)
                length = d_model.step_length();
            const V shortened =
                job.plain_sweeps ? all_of<V>(1) : smaller(d_radius / length, all_of<V>(1));
            C *step = d_model.score.data(), *kept = d_moves.row(count % memory);
            for (int j = 0; j < d_nodes; ++j) {
                const C x = step[j] * shortened;
                kept[j] = step[j] = {done ? V{} : x.re, done ? V{} : x.im};
            }
            d_model.move();
            if (Model::has_groups && !job.plain_sweeps)
                rebase_memory();
            d_last_move = done ? V{} : length * shortened;
            d_travel += done ? V{} : size * shortened;
            steps += done ? V{} : all_of<V>(1);
            record(~done);
            rate = count == 0 ? size : larger(rate, size / last_size);
            if (!relaxed)
                converged |=
                    ~done & has_arrived(larger(size, belief.unsettled), last_size, rate, count);
            done |= converged | ~is_finite(size);
            last_size = size;
        }
        return converged;
    }

    /// Makes sure that the model holds the factored information near its g, without a prior.
    /// Returns the lanes in which there is none.
    mask factor_information()
    {
        if (any((d_travel > inexact_after) | d_singular) || (d_factored_prior && Model::has_groups))
            factor(false);
        return d_singular;
    }

    void forget_factor() { d_travel = all_of<V>(1); }

    /// Turns the likelihood's score into its Newton step, and returns the residual that explains.
    V likelihood_step()
    {
        centre_score();
        d_score.copy(d_model.score);
        solve(false);
        return along(d_score.data());
    }

    /// The largest relative step.
    V step_size() const
    {
        V size{}, sum{};
        for (int j = 0; j < d_nodes; ++j) {
            size = larger(size, norm(d_model.score[j]));
            sum += norm(d_model.score[j]);
        }
        return root(size) + 0 * sum; // the sum lets a NaN through
    }

private:
    /// How far log g may move before the curvature is factored again: for steps, and for error
    /// bars.
    static constexpr T stale_after = Model::has_groups ? 0.01 : 0.4;
    static constexpr T inexact_after = Model::has_groups ? 0.01 : 0.25;
    static constexpr T close = 0.03; // so that a step without a factor would gain nothing
    static constexpr int memory = 5;

    /// Steps that shrink by q leave size * q / (1 - q) to go. Newton steps shrink unevenly, so they
    /// must either fall steeply, or stay far below the tolerance: the more so the longer it took.
    /// Three steps from the start will do at a good `rate`, which overstates q about twofold. It is
    /// the worst q so far, or the first step if that is more: noise sets both.
    mask has_arrived(V size, V last_size, V rate, int count) const
    {
        const T tolerance = d_model.job.tolerance;
        const mask rounding = size < 30 * std::numeric_limits<T>::epsilon();
        if (d_model.job.plain_sweeps)
            return rounding | ((size * size < (last_size - size) * tolerance) & (size < tolerance));
        if (d_model.job.rough)
            return size < tolerance;
        if (count == 0)
            return rounding | (size < tolerance / 30);
        const mask steep = (size < last_size / 8) & (size * size < last_size * (tolerance / 3)) &
                           (size < 10 * tolerance);
        const mask steady = (rate < static_cast<T>(0.25)) & (size * rate < 2 * tolerance);
        const mask flat = larger(size, last_size / 3) < tolerance * 2 / (count + 1);
        return rounding | flat | (count < 5 ? steep : mask{}) |
               (count == 2 && !can_relax() ? steady : mask{});
    }

    void factor(bool with_prior)
    {
        d_singular = d_model.factor(with_prior, belief.beta);
        d_factored_prior = with_prior;
        d_travel = V{};
    }

    /// The sum of value(j) over the nodes, divided by that of their lean.
    template <typename Value>
    HWY_INLINE C per_lean(Value value) const
    {
        C sum;
        V total{};
        for (int j = 0; j < d_nodes; ++j) {
            sum += value(j);
            total += d_model.lean[j];
        }
        return sum * (1 / total);
    }

    /// Removes the pull on the common factor, which only precisions that lag can have.
    void centre_score()
    {
        const C pull = per_lean([&](int j) HWY_ATTR { return d_model.score[j]; });
        for (int j = 0; j < d_nodes; ++j)
            d_model.score[j] -= pull * d_model.lean[j];
    }

    /// Shifts the step so that it leaves |h|^2 alone.
    void centre_step()
    {
        const C shift =
            per_lean([&](int j) HWY_ATTR { return d_model.score[j] * d_model.lean[j]; });
        for (int j = 0; j < d_nodes; ++j)
            d_model.score[j] -= shift;
    }

    /// Applies the inverse curvature to the score.
    void solve(bool with_prior)
    {
        d_model.newton_step(with_prior);
        centre_step();
    }

    /// Where a factor costs more than a sweep, it pays to come closer first: one factor then serves
    /// for the steps and for the error bars.
    bool can_relax() const
    {
        return !Model::has_groups && d_nodes >= many_nodes && !d_model.job.rough &&
               !d_model.job.plain_sweeps;
    }

    /// Steps without a factor, unless g is close already. Returns whether it did.
    bool relax()
    {
        if constexpr (!Model::has_groups) {
            centre_score();
            d_score.copy(d_model.score);
            d_model.diagonal_step(belief.exists());
            centre_step();
            if (any(step_size() > close))
                return true;
            d_model.score.copy(d_score);
        }
        return false;
    }

    V along(const C* direction) const
    {
        V sum{};
        for (int j = 0; j < d_nodes; ++j)
            sum += dot(direction[j], d_model.score[j]);
        return sum;
    }

    void add(const C* direction, V amount)
    {
        for (int j = 0; j < d_nodes; ++j)
            d_model.score[j] += direction[j] * amount;
    }

    /// L-BFGS corrects the factored curvature by what the last few steps met, which matters where
    /// noise is strong.
    void newton(int count, mask done)
    {
        centre_score();
        const int last = (count + memory - 1) % memory;
        const V retreat = count > 0 ? remember(last) : V{};
        d_score.copy(d_model.score);
        if (any(~done & ((d_travel > stale_after) | d_singular)))
            factor(belief.exists());

        const int oldest = std::max(count - memory, 0);
        V amount[memory];
        for (int past = count - 1; past >= oldest; --past) {
            const int slot = past % memory;
            amount[slot] = along(d_moves.row(slot)) * d_inverse_curvature[slot];
            add(d_changes.row(slot), -amount[slot]);
        }
        solve(belief.exists());
        for (int past = oldest; past < count; ++past) {
            const int slot = past % memory;
            add(d_moves.row(slot),
                amount[slot] - along(d_changes.row(slot)) * d_inverse_curvature[slot]);
        }
        const mask overshot = retreat > 0;
        for (int j = 0; any(overshot) && j < d_nodes; ++j) {
            const C back = d_moves(last, j) * -retreat, x = d_model.score[j];
            d_model.score[j] = {overshot ? back.re : x.re, overshot ? back.im : x.im};
        }
        if (count > 0)
            d_radius = overshot ? d_last_move * retreat
                                : smaller(larger(d_radius / 3, 2 * d_last_move), all_of<V>(1));
    }

    /// Keeps the change of the score along a move, unless the move was too long to say anything
    /// about here. Where the curvature was slight or negative, a tenth of the expected one stands
    /// in. Returns the share of the move to take back, where it went well past the maximum.
    V remember(int slot)
    {
        V expected{}, met{};
        for (int j = 0; j < d_nodes; ++j) {
            d_changes(slot, j) = d_score[j] - d_model.score[j];
            expected += dot(d_moves(slot, j), d_score[j]);
            met += dot(d_moves(slot, j), d_changes(slot, j));
        }
        const mask slight = met < expected / 10;
        for (int j = 0; any(slight) && j < d_nodes; ++j) {
            const C change = d_changes(slot, j);
            d_changes(slot, j) = {slight ? d_score[j].re / 10 : change.re,
                                  slight ? d_score[j].im / 10 : change.im};
        }
        const mask telling = (expected > tiny<V>()) & (d_last_move < static_cast<T>(0.5));
        for (int other = 0; other < memory; ++other)
            d_inverse_curvature[other] = telling ? d_inverse_curvature[other] : V{};
        d_inverse_curvature[slot] = telling ? 1 / larger(met, expected / 10) : V{};
        const mask overshot =
            (expected > tiny<V>()) & (met > 2 * expected) & (d_last_move > static_cast<T>(0.02));
        return overshot ? smaller(1 - expected / met, all_of<V>(0.9)) : V{};
    }

    /// Short pilots have narrow valleys that are straight in g, not in log g. So what is
    /// remembered is restated relative to the new g.
    void rebase_memory()
    {
        for (int j = 0; j < d_nodes; ++j) {
            const C factor = d_model.score[j] + C{all_of<V>(1)}, reciprocal = inverse(factor);
            d_score[j] = d_score[j] * conj(factor);
            for (int slot = 0; slot < memory; ++slot) {
                d_moves(slot, j) = d_moves(slot, j) * reciprocal;
                d_changes(slot, j) = d_changes(slot, j) * conj(factor);
            }
        }
    }

    Model& d_model;
    int d_nodes;
    lane_array<C> d_score; // of the last iteration
    lane_matrix<C> d_moves, d_changes;
    V d_inverse_curvature[memory] = {};
    V d_travel{}; // since the last factoring
    V d_last_move{}, d_radius{};
    mask d_singular{};
    bool d_factored_prior = false;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
