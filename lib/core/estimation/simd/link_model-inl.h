// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_LINK_MODEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_LINK_MODEL_INL_H
#undef TDDCAL_LINK_MODEL_INL_H
#else
#define TDDCAL_LINK_MODEL_INL_H
#endif

#include "link_curvature-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Adds the sweeps of Algorithm 1, with their posterior variances, to the equations of single
/// links.
template <typename V>
class link_model : public link_curvature<V>
{
    using base = link_curvature<V>;
    using T = scalar_of<V>;
    using C = cplx<V>;
    using base::each_link, base::d_energy, base::d_spread;
    using typename base::link, typename base::match;

public:
    using base::g, base::power, base::score, base::nodes, base::net, base::per_pilot;

    explicit link_model(const row_job& job_)
        : base(job_), d_degree(nodes), d_variance(nodes), d_last_variance(nodes), d_total(nodes)
    {
        for (int i = 0; i < nodes; ++i)
            for (int j = 0; j < i; ++j) {
                d_degree[i] += net.weight(i, j);
                d_degree[j] += net.weight(i, j);
            }
    }

    void load()
    {
        base::load();
        forget_variances();
    }

    /// Lines 6 and 7 of Algorithm 1, then the score of line 4 without its alpha, if asked for.
    template <bool Score = true>
    HWY_NOINLINE void sweep(V beta, covariances kind)
    {
        lane_array<V>& lean = this->lean;
        for (int i = 0; i < nodes; ++i) {
            const C turn = g[i];
            const V own = power[i], own_excess = d_variance[i] + beta;
            C own_score;
            V energy{}, spread{}, own_lean{};
            each_link(i, [&](int j, T weight, link heard) HWY_ATTR {
                const match fit(heard, turn, own, g[j], power[j]);
                // The division comes in last, so that little has to wait for it.
                const V excess = own_excess + d_variance[j];
                const V share = 1 / (own + power[j] + excess), weighted = weight * share;
                const V squared = weighted * share;
                const V h_power = (fit.by_j + fit.by_i) * squared;
                d_energy[j] += h_power;
                energy += h_power;
                d_spread[j] += weighted;
                spread += weighted;
                if constexpr (Score) {
                    const V pull = fit.by_j * own - fit.by_i * power[j];
                    const V twist = fit.cross.im * weighted;
                    score[j] += C{(pull + excess * fit.by_j) * squared, twist};
                    own_score -= C{(pull - excess * fit.by_i) * squared, twist};
                    lean[j] += h_power * share;
                    own_lean += h_power * share;
                }
            });
            score[i] = own_score;
            d_energy[i] = energy;
            d_spread[i] = spread;
            lean[i] = own_lean;
        }
        V energy{}, spread{};
        for (int j = 0; j < nodes; ++j) {
            energy += d_energy[j];
            spread += d_spread[j];
        }
        this->channel_energy = energy / 2;
        this->channel_variance = kind == covariances::none ? V{} : spread / 2;
        const V mean_variance = this->channel_variance / static_cast<T>(this->channels);
        for (int j = 0; j < nodes; ++j) {
            const V variance =
                kind == covariances::full ? d_spread[j] : mean_variance * d_degree[j];
            score[j].re -= power[j] * variance;
            d_total[j] = d_energy[j] + variance;
            lean[j] = lean[j] * power[j] + tiny<V>();
        }
    }

    /// Line 5: updates C_ff from the last sweep, and returns its trace.
    V update_variances(V alpha, covariances kind)
    {
        V trace{}, lag{};
        for (int j = 0; j < nodes; ++j) {
            d_last_variance[j] = d_variance[j];
            d_variance[j] = j == net.reference ? V{} : 1 / (d_total[j] + alpha * per_pilot[j]);
            trace += d_variance[j] * per_pilot[j];
        }
        for (int j = 0; j < nodes; ++j) {
            if (kind == covariances::isotropic && j != net.reference)
                d_variance[j] = trace * static_cast<T>(net.pilot_energy[j] / (nodes - 1));
            lag += (d_last_variance[j] - d_variance[j]) * d_total[j];
        }
        this->variance_lag = lag;
        return trace;
    }

    /// Moves the score, to first order, to where the updated variances would have put it.
    void anticipate_variances()
    {
        for (int j = 0; j < nodes; ++j)
            score[j].re += this->lean[j] * (d_variance[j] - d_last_variance[j]);
    }

    void forget_variances() { d_variance.clear(); }

    /// Turns the score into the step of line 4, which holds node `fixed` (or none, if -1).
    void plain_step(V alpha, int fixed)
    {
        for (int j = 0; j < nodes; ++j) {
            const V curvature = power[j] * (d_total[j] + alpha * per_pilot[j]);
            score[j] = j == fixed ? C{} : score[j] * (1 / (curvature + tiny<V>()));
        }
    }

    /// Turns the last sweep's score into the step of each node by its own curvature alone.
    void diagonal_step(bool with_prior)
    {
        for (int j = 0; j < nodes; ++j) {
            const V others =
                larger(d_energy[j] - this->lean[j], d_energy[j] * static_cast<T>(1e-6));
            const V curvature = power[j] * others + tiny<V>();
            score[j].re /= curvature + (with_prior ? this->stiffness[j] : V{});
            score[j].im /= curvature;
        }
    }

private:
    std::vector<T> d_degree;
    lane_array<V> d_variance; // diagonal of C_ff
    lane_array<V> d_last_variance;
    lane_array<V> d_total; // diagonal of <H^H H>
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
