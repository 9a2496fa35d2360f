// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_ERROR_BARS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_ERROR_BARS_INL_H
#undef TDDCAL_ERROR_BARS_INL_H
#else
#define TDDCAL_ERROR_BARS_INL_H
#endif

#include "model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Turns a model's inverse information into the variance of each node's relative error.
template <typename Model>
class error_bars
{
    using V = typename Model::lanes;
    using T = scalar_of<V>;
    using C = cplx<V>;

public:
    explicit error_bars(Model& model)
        : bound(model.nodes), variance(model.nodes), centred(model.nodes), d_model(model),
          d_nodes(model.nodes), d_weight(d_nodes), d_against(d_nodes), d_bound(d_nodes),
          d_variance(d_nodes)
    {
    }

    lane_array<V> bound, variance, centred;

    /// `noise` is the noise of the samples that gave the information, over that of y. Links that
    /// are weighted by their own signal share have their noise products counted already.
    void compute(V noise, bool weighted_links, bool want_centred)
    {
        // With few spare equations the error follows from the observed information as it is.
        const double spare = d_model.spare_equations;
        d_noise = noise * static_cast<T>(Model::has_groups ? spare / (spare + d_nodes - 1) : 1);
        d_has_products = Model::has_groups || !weighted_links;
        d_model.invert();
        const std::vector<cf64>& weights = d_model.job.fixed.weights;
        if (!weights.empty()) {
            for (int j = 0; j < d_nodes; ++j)
                d_weight[j] = d_model.g[j] * all_of<V>(weights[j]);
            in_gauge(bound, variance);
        } else {
            // The norm fixes the amplitudes, and the reference the phases.
            for (int j = 0; j < d_nodes; ++j)
                d_weight[j] = C{d_model.power[j] / static_cast<T>(std::norm(d_model.net.unit[j]) /
                                                                  std::norm(d_model.net.unit[0]))};
            in_gauge(d_bound, d_variance);
            d_weight.clear();
            d_weight[d_model.net.reference].re = all_of<V>(1);
            in_gauge(bound, variance);
            for (int j = 0; j < d_nodes; ++j) {
                bound[j] = (bound[j] + d_bound[j]) / 2;
                variance[j] = (variance[j] + d_variance[j]) / 2;
            }
        }
        if (!want_centred)
            return;
        for (int j = 0; j < d_nodes; ++j)
            d_weight[j] = C{all_of<V>(d_model.net.centre[j])};
        in_gauge(d_bound, centred);
    }

private:
    /// The variance of x[i] - sum(weight * x) / sum(weight).
    void in_gauge(lane_array<V>& first_order, lane_array<V>& total)
    {
        C sum;
        for (int j = 0; j < d_nodes; ++j)
            sum += d_weight[j];
        const C scale = inverse(sum);
        d_against.clear();
        for (int i = 0; i < d_nodes; ++i) {
            const C weight = d_weight[i] = d_weight[i] * scale;
            if (any(norm(weight) != 0))
                for (int j = 0; j < d_nodes; ++j)
                    d_against[j] += weight * d_model.covariance(i, j);
        }
        V own{};
        for (int j = 0; j < d_nodes; ++j)
            own += dot(d_against[j], d_weight[j]);
        for (int i = 0; i < d_nodes; ++i)
            total[i] = first_order[i] =
                larger(real(d_model.covariance(i, i)) - 2 * d_against[i].re + own, V{});
        if (d_has_products)
            add_noise_products(total);
    }

    /// Adds C N C, with N the Laplacian of a complete graph whose degrees are the noise products.
    void add_noise_products(lane_array<V>& total)
    {
        const lane_array<V>& product = d_model.noise_product;
        V all_products{}, all_first{}, all_added{};
        for (int j = 0; j < d_nodes; ++j)
            all_products += product[j];
        lane_array<C>& added = d_weight;
        const V share_of_mean = 1 / all_products;
        constexpr int together = 3; // rows, so that no sum waits for its last term
        for (int first = 0; first < d_nodes; first += together) {
            C mean[together];
            V square[together] = {};
            for (int j = 0; j < d_nodes; ++j)
#pragma GCC unroll 3
                for (int r = 0; r < together; ++r) {
                    const C response =
                        C{d_model.covariance(std::min(first + r, d_nodes - 1), j)} - d_against[j];
                    const C weighted = response * product[j];
                    mean[r] += weighted;
                    square[r] += dot(weighted, response);
                }
            for (int r = 0, i = first; r < together && i < d_nodes; ++r, ++i) {
                added[i].re = d_noise * larger(square[r] - norm(mean[r]) * share_of_mean, V{});
                all_added += added[i].re;
                all_first += total[i];
            }
        }
        // The information J of groups counts noise N as signal. Their variance is
        // inverse(J - N) J inverse(J - N), taken here along the mode that dominates the error.
        const V share = clamped(all_added / (all_first + tiny<V>()), 0, 0.95);
        const V factor =
            Model::has_groups ? (2 - share) / ((1 - share) * (1 - share)) : all_of<V>(1);
        for (int i = 0; i < d_nodes; ++i)
            total[i] += added[i].re * factor;
    }

    Model& d_model;
    int d_nodes;
    lane_array<C> d_weight, d_against;
    lane_array<V> d_bound, d_variance;
    V d_noise{};
    bool d_has_products = false;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
