// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_LINK_CURVATURE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_LINK_CURVATURE_INL_H
#undef TDDCAL_LINK_CURVATURE_INL_H
#else
#define TDDCAL_LINK_CURVATURE_INL_H
#endif

#include "cholesky-inl.h"
#include "link_equations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Adds the information to the equations of single links. In log g it is a real graph Laplacian,
/// grounded at the last node.
template <typename V>
class link_curvature : public link_equations<V>
{
    using base = link_equations<V>;
    using T = scalar_of<V>;
    using C = cplx<V>;

protected:
    using base::each_link, base::d_energy, base::d_spread;
    using typename base::link, typename base::match;

public:
    using base::g, base::power, base::score, base::nodes, base::net, base::job;

    explicit link_curvature(const row_job& job_)
        : base(job_), d_product(nodes), d_information(nodes), d_added(nodes), d_phase(nodes - 1),
          d_amplitude(job.method == rule::aml ? 0 : nodes)
    {
    }

    /// Factors the curvature at g. A prior acts on amplitudes alone, which then get a matrix of
    /// their own. Returns the lanes that are too far from a maximum for the exact curvature.
    HWY_NOINLINE mask_of<V> factor(bool has_prior, V beta)
    {
        d_is_inverted = d_amplitude_factored = false;
        d_beta = beta;
        d_cautious = mask_of<V>{};
        // A large array mostly needs the amplitudes' matrix, so one pass fills both.
        d_amplitude_filled = has_prior && nodes >= many_nodes;
        const auto fill_and_factor = [&]() HWY_ATTR {
            d_amplitude_filled ? fill<true, true>() : fill<true, false>();
            return d_phase.factor_laplacian();
        };
        d_cautious = fill_and_factor();
        if (any(d_cautious))
            fill_and_factor();
        for (int j = 0; has_prior && j < nodes; ++j)
            d_added[j] = 2 * this->noise_product[j] + this->stiffness[j] + 2 * beta * this->lean[j];
        return d_cautious;
    }

    /// Turns a score that sums to zero into a Newton step, with or without the factored prior.
    HWY_NOINLINE void newton_step(bool with_prior)
    {
        for (int j = 0; with_prior && j < nodes; ++j)
            d_energy[j] = score[j].re;
        if (d_is_inverted)
            d_phase.multiply(score.data(), d_product.data());
        else
            d_phase.solve(score.data());
        score[nodes - 1] = C{};
        if (!with_prior || (!d_amplitude_factored && shorten_by_slight_prior()))
            return;
        if (!std::exchange(d_amplitude_filled, true))
            fill<false, true>();
        if (!std::exchange(d_amplitude_factored, true))
            d_amplitude_failed = d_amplitude.factor_laplacian();
        d_amplitude.solve(d_energy.data());
        for (int j = 0; j < nodes; ++j)
            score[j].re = d_amplitude_failed ? score[j].re : d_energy[j];
    }

    /// Inverts the factored information. Afterwards covariance(i, j) holds.
    void invert()
    {
        d_phase.invert();
        d_is_inverted = true;
        for (int j = 0; j < nodes; ++j)
            d_phase(nodes - 1, j) = d_phase(j, nodes - 1) = V{};
    }

    V covariance(int i, int j) const { return d_phase(i, j); }

private:
    /// Where the prior adds little curvature along the step in `score`, whose pull is in d_energy,
    /// the amplitudes need no factor of their own: each one's step is shortened by its share.
    /// Returns whether that is so.
    bool shorten_by_slight_prior()
    {
        V total{}, first{}, second{}, curvature{};
        for (int j = 0; j < nodes; ++j) {
            const V step = score[j].re;
            total += d_added[j];
            first += d_added[j] * step;
            second += d_added[j] * step * step;
            curvature += d_energy[j] * step;
        }
        // A large array takes the factor sooner: it comes once, and saves whole steps.
        const T slight = nodes < many_nodes ? 0.25 : 0.1;
        const V mean = first / total;
        if (any(~(second - first * mean <= curvature * slight)))
            return false;
        for (int j = 0; j < nodes; ++j)
            score[j].re -= (score[j].re - mean) * (d_added[j] / (d_added[j] + d_information[j]));
        return true;
    }

    /// Writes the Laplacians. The exact curvature in phase is unbiased by noise but can be
    /// negative; cautious lanes take the Gauss-Newton one instead.
    template <bool Phase, bool Amplitude>
    HWY_NOINLINE void fill()
    {
        const mask_of<V> cautious = d_cautious;
        const bool any_cautious = any(cautious), by_score = job.rough;
        // With a prior on h, amplitudes get their exact curvature, which saves a step or two.
        const V beta = d_beta, twice = beta > 0 ? all_of<V>(2) : V{};
        lane_array<V>& ground = d_spread;
        lane_array<V>& noise_product = this->noise_product;
        for (int i = 0; i < nodes; ++i) {
            const C turn = g[i];
            const V own = power[i];
            const float* signal_share = net.signal_share.row(i);
            V* phase = d_phase.row(i);
            V* amplitude = Amplitude ? d_amplitude.row(i) : nullptr;
            V own_ground{}, own_product{}, own_information{};
            each_link(i, [&](int j, T weight, link heard) HWY_ATTR {
                const match fit(heard, turn, own, g[j], power[j]);
                const V share = 1 / (own + power[j] + beta), weighted = weight * share;
                const V split = own * power[j] * share * weighted, sum = fit.by_j + fit.by_i;
                V curvature = fit.cross.re * weighted;
                if (by_score)
                    curvature = sum * share * split * signal_share[j];
                else if (any_cautious)
                    curvature = cautious ? (sum - 2 * fit.cross.re) * 2 * share * split : curvature;
                if constexpr (Phase) {
                    phase[j] = -curvature;
                    noise_product[j] += split;
                    own_product += split;
                    d_information[j] += curvature;
                    own_information += curvature;
                }
                if constexpr (Amplitude) {
                    const V h_power = sum * share, squared = share * weighted;
                    const V bend =
                        own * power[j] * (2 * h_power + 1) - own * fit.by_j - power[j] * fit.by_i;
                    amplitude[j] = -(curvature + bend * squared * twice);
                    const V held = (h_power + 1) * squared;
                    ground[j] += held;
                    own_ground += held;
                }
            });
            ground[i] = own_ground;
            if constexpr (Phase) {
                d_information[i] = own_information;
                noise_product[i] = own_product;
            }
        }
        for (int j = 0; Amplitude && j < nodes; ++j)
            d_amplitude(nodes, j) = -(this->stiffness[j] + 2 * beta * power[j] * ground[j]);
    }

    lane_array<C> d_product;
    lane_array<V> d_information; // the diagonal of the phases' matrix
    lane_array<V> d_added;       // about what a prior adds to it for the amplitudes
    cholesky<V, V> d_phase, d_amplitude;
    V d_beta{};
    mask_of<V> d_cautious{}, d_amplitude_failed{};
    bool d_amplitude_filled = false, d_amplitude_factored = false;
    bool d_is_inverted = false; // whether d_phase has become the inverse
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
