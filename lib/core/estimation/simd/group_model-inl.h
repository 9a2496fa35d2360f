// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_GROUP_MODEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_GROUP_MODEL_INL_H
#undef TDDCAL_GROUP_MODEL_INL_H
#else
#define TDDCAL_GROUP_MODEL_INL_H
#endif

#include "least_squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Algorithm 1 for any pilots. With U the eigenvectors of each group's <X X^H>, the channel is
/// H = conj(U) G U^H, and the entries of G are independent in the posterior.
class group_model : public least_squares
{
public:
    explicit group_model(const row_job& job_)
        : least_squares(job_), d_group_of(nodes), d_overlap(nodes, d_widest),
          d_covariance(nodes, d_widest), d_normal(nodes, d_widest), d_vectors(nodes, d_widest),
          d_work(nodes, d_widest), d_values(nodes), d_spread(nodes), d_pressure(nodes),
          d_h(uses_sweeps() ? nodes : 0, nodes), d_half(uses_sweeps() ? nodes : 0, nodes)
    {
        for (int i = 0; i < net.group_count(); ++i) {
            const group& own = net.groups[i];
            for (int m = 0; m < own.size; ++m) {
                d_group_of[own.first + m] = i;
                for (int k = 0; k < own.size; ++k)
                    for (int l = 0; l < own.pilots.cols(); ++l)
                        d_overlap(own.first + m, k) +=
                            all_of<V>(own.pilots(m, l) * std::conj(own.pilots(k, l)));
            }
        }
    }

    void load()
    {
        least_squares::load();
        forget_variances();
    }

    void forget_variances() { d_covariance.clear(); }

    /// Lines 6 and 7 of Algorithm 1, then the score of line 4 without its alpha.
    template <bool /*Score*/ = true>
    void sweep(V beta, covariances kind)
    {
        for (const group& own : net.groups)
            decompose(own);
        estimate_channel(beta);
        if (kind == covariances::none)
            channel_variance = V{};
        for (int i = 0; i < net.group_count(); ++i)
            normal_equations(i, kind);
    }

    /// Line 5: updates C_ff from the last sweep, and returns its trace.
    V update_variances(V alpha, covariances kind)
    {
        V trace{};
        variance_lag = weighted_variance();
        for (const group& own : net.groups) {
            factor_normal(own, alpha, net.reference);
            d_block.invert();
            for (int m = 0; m < own.size; ++m) {
                const bool free = own.first + m != net.reference;
                for (int k = 0; k < own.size; ++k)
                    d_covariance(own.first + m, k) = free ? d_block(m, k) : C{};
                trace += d_covariance(own.first + m, m).re;
            }
        }
        if (kind == covariances::isotropic) {
            d_covariance.clear();
            for (int j = 0; j < nodes; ++j)
                if (j != net.reference)
                    d_covariance(j, j - net.groups[d_group_of[j]].first).re = trace / (nodes - 1);
        }
        variance_lag -= weighted_variance();
        return trace;
    }

    /// Turns the score into the step of line 4, which holds node `fixed` (or none, if -1).
    void plain_step(V alpha, int fixed)
    {
        C* step = d_work.row(0);
        for (const group& own : net.groups) {
            factor_normal(own, alpha, fixed);
            for (int m = 0; m < d_widest; ++m) {
                const int j = own.first + m;
                step[m] = m < own.size && j != fixed ? score[j] * conj(inverse(g[j])) : C{};
            }
            d_block.solve(step);
            for (int m = 0; m < own.size; ++m)
                score[own.first + m] = step[m] * inverse(g[own.first + m]);
        }
    }

private:
    bool uses_sweeps() const
    {
        return job.plain_sweeps || (job.method > rule::sbl && job.method <= rule::em);
    }
    bool linked(int i, int j) const { return net.weight(d_group_of[i], d_group_of[j]) > 0; }

    V weighted_variance() const
    {
        V sum{};
        for (std::size_t cell = 0; cell < d_normal.size(); ++cell)
            sum += dot(d_covariance[cell], d_normal[cell]);
        return sum;
    }

    void decompose(const group& own)
    {
        for (int m = 0; m < own.size; ++m)
            for (int k = 0; k < own.size; ++k) {
                const int j = own.first + m;
                d_work(j, k) =
                    (g[j] * conj(g[own.first + k]) + d_covariance(j, k)) * d_overlap(j, k);
            }
        diagonalise(d_work.row(own.first), d_vectors.row(own.first), d_work.stride(), own.size);
        for (int m = 0; m < own.size; ++m)
            d_values[own.first + m] = d_work(own.first + m, m).re;
    }

    /// to = (from * U)^T, or (from * U^H)^T. Twice turns both sides of a symmetric matrix.
    template <bool Adjoint>
    void turn(const lane_matrix<C>& from, lane_matrix<C>& to)
    {
        for (int r = 0; r < nodes; ++r)
            for (const group& own : net.groups)
                for (int m = 0; m < own.size; ++m) {
                    C sum;
                    for (int k = 0; k < own.size; ++k)
                        sum += from(r, own.first + k) * (Adjoint ? conj(d_vectors(own.first + m, k))
                                                                 : d_vectors(own.first + k, m));
                    to(own.first + m, r) = sum;
                }
    }

    /// The samples of a receiver, matched to the pilot of a node.
    HWY_INLINE C matched(int receiver, int node) const
    {
        const int i = d_group_of[node];
        const group& own = net.groups[i];
        C sum;
        for (int l = 0; l < own.pilots.cols(); ++l)
            sum +=
                d_y(receiver, d_column[i] + l) * conj(all_of<V>(own.pilots(node - own.first, l)));
        return sum;
    }

    void estimate_channel(V beta)
    {
        for (int i = 0; i < nodes; ++i)
            for (int j = 0; j <= i; ++j)
                d_h(i, j) = d_h(j, i) =
                    linked(i, j) ? matched(i, j) * conj(g[j]) + matched(j, i) * conj(g[i]) : C{};
        turn<false>(d_h, d_half);
        turn<false>(d_half, d_h);
        V top{};
        for (int j = 0; j < nodes; ++j)
            top = larger(top, d_values[j]);
        d_spread.clear();
        d_pressure.clear();
        channel_energy = channel_variance = V{};
        for (int i = 0; i < nodes; ++i)
            for (int j = 0; j < i; ++j) {
                if (!linked(i, j))
                    continue;
                // Without a prior, what short pilots cannot see of h is left at zero.
                const V total = d_values[i] + d_values[j] + beta;
                const V variance = total > top * 1e-14 ? 1 / total : V{};
                d_h(i, j) = d_h(j, i) = d_h(i, j) * variance;
                channel_energy += norm(d_h(i, j));
                channel_variance += variance;
                d_spread[i] += variance;
                d_spread[j] += variance;
                d_pressure[i] += norm(d_h(i, j)) * variance;
                d_pressure[j] += norm(d_h(i, j)) * variance;
            }
        turn<true>(d_h, d_half);
        turn<true>(d_half, d_h);
    }

    /// Sets one group's block of <H^H H>, and its score.
    void normal_equations(int index, covariances kind)
    {
        const group& own = net.groups[index];
        int heard_by = 0;
        for (int r = 0; r < nodes; ++r)
            heard_by += linked(r, own.first);
        for (int m = 0; m < own.size; ++m)
            for (int k = 0; k <= m; ++k) {
                const int i = own.first + m, j = own.first + k;
                C sum;
                for (int r = 0; r < nodes; ++r)
                    sum += conj(d_h(i, r)) * d_h(j, r);
                for (int b = 0; kind == covariances::full && b < own.size; ++b)
                    sum += d_vectors(i, b) * conj(d_vectors(j, b)) * d_spread[own.first + b];
                if (kind == covariances::isotropic && m == k)
                    sum.re += channel_variance * heard_by / channels;
                d_normal(i, k) = sum * conj(d_overlap(i, k));
                d_normal(j, m) = conj(d_normal(i, k));
            }
        for (int i = own.first; i < own.first + own.size; ++i) {
            C sum;
            for (int r = 0; r < nodes; ++r)
                sum += conj(d_h(i, r)) * matched(r, i);
            for (int k = 0; k < own.size; ++k)
                sum -= d_normal(i, k) * g[own.first + k];
            score[i] = conj(g[i]) * sum;
            V pressure{};
            for (int b = 0; b < own.size; ++b)
                pressure +=
                    norm(d_vectors(i, b)) * d_pressure[own.first + b] * d_values[own.first + b];
            lean[i] = pressure + tiny<V>();
        }
    }

    void factor_normal(const group& own, V alpha, int fixed)
    {
        d_block.clear();
        for (int m = 0; m < d_widest; ++m) {
            const bool free = m < own.size && own.first + m != fixed;
            for (int k = 0; free && k <= m; ++k)
                if (own.first + k != fixed)
                    d_block(m, k) = d_normal(own.first + m, k);
            d_block(m, m).re += free ? alpha * per_pilot[own.first + m] : all_of<V>(1);
        }
        d_block.factor();
    }

    std::vector<int> d_group_of;
    // Blocks on the diagonal, as (node, place in its group).
    lane_matrix<C> d_overlap;    // P P^H
    lane_matrix<C> d_covariance; // C_ff
    lane_matrix<C> d_normal;     // <H^H H>
    lane_matrix<C> d_vectors, d_work;
    lane_array<V> d_values;   // eigenvalues of <X X^H>
    lane_array<V> d_spread;   // summed variance of each row of G
    lane_array<V> d_pressure; // minus half the slope of |h|^2 in each eigenvalue
    lane_matrix<C> d_h, d_half;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
