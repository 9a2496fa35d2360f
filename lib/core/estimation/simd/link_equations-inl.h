// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_LINK_EQUATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_LINK_EQUATIONS_INL_H
#undef TDDCAL_LINK_EQUATIONS_INL_H
#else
#define TDDCAL_LINK_EQUATIONS_INL_H
#endif

#include "model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Single links at unit noise: for nodes i > j, u = h g[j] is heard at i and v = h g[i] at j.
/// The phase of h does not matter, so a link is held as u conj(v), |u|^2 and |v|^2.
template <typename V>
class link_equations : public model_state<V>
{
    using base = model_state<V>;
    using T = scalar_of<V>;
    using C = cplx<V>;

public:
    using base::g, base::power, base::score, base::nodes, base::net, base::job;

    static constexpr bool has_groups = false;

    explicit link_equations(const row_job& job_)
        : base(job_, routes(job_)), d_energy(nodes), d_spread(nodes), d_links(2 * pairs(), false),
          d_samples(job.pooled && !job.pooled_only ? 2 * pairs() : 0, false),
          d_channel(d_samples.size() / 2, false), d_inverse(nodes), d_weight(pairs())
    {
        for (int i = 0, pair = 0; i < nodes; ++i)
            for (int j = 0; j < i; ++j, ++pair) {
                d_weight[pair] = net.weight(i, j);
                if (!net.measured(i, j))
                    gathered()[2 * pair] = gathered()[2 * pair + 1] = C{};
            }
    }

    void load()
    {
        C* samples = gathered();
        if (job.pooled)
            this->gather.pooled(samples);
        else
            this->gather.measured(samples);
        for (C *link = d_links.data(), *end = link + d_links.size(); link < end; link += 2) {
            const C u = *samples++, v = *samples++;
            link[0] = u * conj(v);
            link[1] = {norm(u), norm(v)};
        }
    }

    void load_measured() { this->gather.measured(d_samples.data()); }

    void scale_samples(V factor)
    {
        for (std::size_t cell = 0; cell < d_links.size(); ++cell)
            d_links[cell] = d_links[cell] * (factor * factor);
    }

    /// Calibrates each node from all those after it. The first few had little to go on, so they
    /// are done again from every link. Noise-free input gives the exact answer.
    void start()
    {
        lane_array<C>& direction = score;
        lane_array<V>&sent = d_energy, &received = d_spread;
        direction.clear();
        sent.clear();
        received.clear();
        const auto settle = [&](int j) HWY_ATTR {
            const V length = norm(direction[j]);
            const mask_of<V> known = length > tiny<V>();
            power[j] = known ? sent[j] / received[j] : all_of<V>(1);
            const V scale = known ? root(power[j] / length) : V{};
            g[j] = {known ? direction[j].re * scale : all_of<V>(1), direction[j].im * scale};
        };
        for (int i = nodes - 1; i >= 0; --i) {
            settle(i);
            const V inverse_power = 1 / power[i];
            const C turn = g[i] * inverse_power;
            each_link<true>(i, [&](int j, T weight, link heard) HWY_ATTR {
                direction[j] += heard.product * turn * (weight - V{});
                sent[j] += weight * heard.from_j;
                received[j] += weight * heard.from_i * inverse_power;
            });
        }
        for (int i = nodes - 1; i >= std::max(1, nodes - 8); --i) {
            C own_direction = direction[i];
            V own_sent = sent[i], own_received = received[i];
            each_link(i, [&](int j, T weight, link heard) HWY_ATTR {
                const V share = weight / power[j];
                own_direction += conj(heard.product) * g[j] * share;
                own_sent += weight * heard.from_i;
                own_received += heard.from_j * share;
            });
            direction[i] = own_direction;
            sent[i] = own_sent;
            received[i] = own_received;
            settle(i);
        }
        this->refresh_power();
    }

    /// Sets the score of the likelihood with h eliminated, and returns the residual if asked to.
    template <bool Residual = true>
    HWY_NOINLINE V likelihood()
    {
        return compare<Residual, false>(V{});
    }

    /// Takes h from the pooled samples at this g, for the checks that follow.
    HWY_NOINLINE void hold_channel()
    {
        const C* pooled = d_samples.data();
        for (int i = 0, pair = 0; i < nodes; ++i) {
            const C turn = g[i];
            const V own = power[i];
            for (int j = 0; j < i; ++j, ++pair, pooled += 2) {
                const V share = 1 / (own + power[j]);
                d_channel[pair] = (g[j] * conj(pooled[0]) + turn * conj(pooled[1])) *
                                  (own * share * power[j] * share * d_weight[pair]);
            }
        }
    }

    /// As likelihood(), of the measured samples, with the held h if there are pooled ones.
    /// Adds each pair's residual to the tally, in the lanes where `counted` is 1.
    HWY_NOINLINE V check(V counted)
    {
        return job.pooled ? compare_with_pooled(counted) : compare<true, true>(counted);
    }

    /// Takes the step in `score`. (2 + x) / (2 - x) follows exp(x), so turns keep amplitudes.
    void move()
    {
        const bool is_plain = job.plain_sweeps;
        for (int j = 0; j < nodes; ++j) {
            const C x = score[j];
            g[j] += is_plain ? g[j] * x : g[j] * x * inverse(C{1 - x.re / 2, -x.im / 2});
        }
        this->refresh_power();
    }

protected:
    struct link {
        const C& product;         ///< u conj(v)
        const V &from_j, &from_i; ///< |u|^2 and |v|^2
    };

    /// What a link says at g. Its two samples, each times its sender's conj(g), add up to h times
    /// their power; `by_j` and `by_i` are their parts in the square of that sum.
    struct match {
        HWY_INLINE match(link heard, C g_i, V power_i, C g_j, V power_j)
            : cross(heard.product * g_i * conj(g_j)), by_j(heard.from_j * power_j + cross.re),
              by_i(heard.from_i * power_i + cross.re)
        {
        }
        C cross;
        V by_j, by_i;
    };

    /// Backwards, whatever waits for node i - 1 can start early.
    template <bool Backwards = false, typename Visit>
    HWY_INLINE void each_link(int i, Visit visit)
    {
        const T* weight = d_weight.data() + pair_index(i, 0);
        const C* cells = d_links.data() + 2 * pair_index(i, 0);
        for (std::ptrdiff_t j = Backwards ? i - 1 : 0; Backwards ? j >= 0 : j < i;
             j += Backwards ? -1 : 1)
            visit(j, weight[j], link{cells[2 * j], cells[2 * j + 1].re, cells[2 * j + 1].im});
    }

    lane_array<V> d_energy, d_spread; // scratch, per node

private:
    C* gathered() { return d_samples.size() ? d_samples.data() : d_links.data(); }
    std::size_t pairs() const { return pair_index(nodes, 0); }

    static std::vector<cell_route> routes(const row_job& job)
    {
        const network& net = *job.net;
        std::vector<cell_route> routes(job.y.entries());
        for (int rx = 0; rx < net.nodes(); ++rx)
            for (int tx = 0; tx < net.nodes(); ++tx)
                if (net.measured(rx, tx)) {
                    const auto cell = rx > tx ? 2 * pair_index(rx, tx) : 2 * pair_index(tx, rx) + 1;
                    routes[net.antenna[rx] * job.y.slots + net.groups[tx].slots[0]] = {
                        static_cast<int>(cell), net.gain[rx]};
                }
        return routes;
    }

    template <bool Residual, bool Tally>
    HWY_INLINE V compare(V counted)
    {
        V residual{};
        for (int i = 0; i < nodes; ++i) {
            const C turn = g[i];
            const V own = power[i];
            V* tally = this->tally.data() + pair_index(i, 0);
            C own_score;
            each_link(i, [&](int j, T weight, link heard) HWY_ATTR {
                const match fit(heard, turn, own, g[j], power[j]);
                const V share = 1 / (own + power[j]), weighted = weight * share;
                const C pull{(fit.by_j * own - fit.by_i * power[j]) * share, fit.cross.im};
                score[j] += pull * weighted;
                own_score -= pull * weighted;
                if constexpr (Residual) {
                    // Taken before it is squared, the difference keeps its digits.
                    const V expected = heard.from_i * power[j];
                    const C mismatch = fit.cross - C{expected};
                    const V left = expected > tiny<V>() ? dot(mismatch, mismatch * (1 / expected))
                                                        : heard.from_j * own;
                    residual += weighted * left;
                    if constexpr (Tally)
                        tally[j] += counted > 0 ? left * share : V{};
                }
            });
            score[i] = own_score;
        }
        return residual;
    }

    /// Here the phase of h matters, because the two kinds of samples share it.
    HWY_INLINE V compare_with_pooled(V counted)
    {
        V residual{};
        for (int i = 0; i < nodes; ++i) {
            const V own = power[i];
            const C own_inverse = d_inverse[i] = conj(g[i]) * (1 / own);
            const std::size_t first = pair_index(i, 0);
            const C *channel = d_channel.data() + first, *measured = d_samples.data() + 2 * first;
            const T* weight = d_weight.data() + first;
            V* tally = this->tally.data() + first;
            C own_score;
            for (std::ptrdiff_t j = 0; j < i; ++j) {
                const C u = measured[2 * j], v = measured[2 * j + 1], inverse = d_inverse[j];
                // The difference of the two directions' h, as one chain of fused products.
                const C mismatch{u.re * inverse.re - u.im * inverse.im - v.re * own_inverse.re +
                                     v.im * own_inverse.im,
                                 u.re * inverse.im + u.im * inverse.re - v.re * own_inverse.im -
                                     v.im * own_inverse.re};
                const C pull = channel[j] * mismatch;
                score[j] += pull;
                own_score -= pull;
                const V left = norm(mismatch) * (own * (power[j] / (own + power[j])));
                residual += weight[j] * left;
                tally[j] += counted > 0 ? left : V{};
            }
            score[i] = own_score;
        }
        this->turn_score_back();
        return residual;
    }

    lane_array<C> d_links;   // two cells for each pair
    lane_array<C> d_samples; // u and v where both kinds are compared: pooled, and then measured
    lane_array<C> d_channel; // conj(h), times what turns a mismatch into its pull
    lane_array<C> d_inverse; // 1 / g
    std::vector<T> d_weight;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
