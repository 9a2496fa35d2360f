// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_LEAST_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_LEAST_SQUARES_INL_H
#undef TDDCAL_LEAST_SQUARES_INL_H
#else
#define TDDCAL_LEAST_SQUARES_INL_H
#endif

#include "group_equations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// The closed forms, which treat every reciprocity equation as equally noisy.
class least_squares : public group_equations
{
public:
    static constexpr bool has_closed_forms = true;

    explicit least_squares(const row_job& job_) : group_equations(job_), d_block(d_widest) {}

    /// A few steps of Rogalin's norm-constrained solution are close enough to start from.
    void start() { rogalin_norm(30, 1e-2); }

    /// Minimises g^H A g with g[reference] = 1. Returns the lanes that have a solution.
    mask_of<V> rogalin_first()
    {
        const mask_of<V> singular = factor_least_squares();
        g.clear();
        g[net.reference].re = all_of<V>(1);
        d_information.solve(g.data());
        normalise();
        return ~singular;
    }

    /// Minimises g^H A g at a fixed norm, by inverse iteration. Returns the lanes that converged.
    mask_of<V> rogalin_norm(int max_iterations, double tolerance)
    {
        const mask_of<V> singular = factor_least_squares();
        g.clear();
        g[nodes - 1].re = all_of<V>(1);
        mask_of<V> done{};
        V last{};
        for (int iteration = 0; iteration < max_iterations && any(~(done | singular));
             ++iteration) {
            score.copy(g);
            d_information.solve(g.data());
            normalise();
            V change{};
            for (int j = 0; j < nodes; ++j)
                change += norm(g[j] - score[j]);
            change = root(change / nodes);
            if (iteration > 1)
                done |= (change * change < (last - change) * tolerance) | (change < 1e-13);
            last = change;
        }
        return done & ~singular;
    }

    /// Solves each group from those before it. The first group is one antenna.
    mask_of<V> avalanche()
    {
        mask_of<V> singular{};
        g[0] = C{all_of<V>(1)};
        for (int i = 1; i < net.group_count(); ++i) {
            const group& own = net.groups[i];
            least_squares_matrix(i);
            d_block.clear();
            for (int m = 0; m < d_widest; ++m) {
                score[m] = C{};
                d_block(m, m).re = all_of<V>(1);
                for (int k = 0; m < own.size && k <= m; ++k)
                    d_block(m, k) = d_information(own.first + m, own.first + k);
                for (int j = 0; m < own.size && j < own.first; ++j)
                    score[m] -= d_information(own.first + m, j) * g[j];
            }
            singular |= d_block.factor();
            d_block.solve(score.data());
            for (int m = 0; m < own.size; ++m)
                g[own.first + m] = score[m];
        }
        refresh_power();
        return ~singular;
    }

protected:
    cholesky<V, C> d_block; // one group's, padded with the identity

private:
    mask_of<V> factor_least_squares()
    {
        least_squares_matrix();
        for (int j = 0; j < nodes; ++j)
            d_information(j, j).re *= 1 + 1e-13; // noise-free input makes A singular
        return d_information.factor();
    }

    void normalise()
    {
        V energy{};
        for (int j = 0; j < nodes; ++j)
            energy += norm(g[j]);
        const V scale = root(nodes / energy);
        for (int j = 0; j < nodes; ++j)
            g[j] = g[j] * scale;
        refresh_power();
    }
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
