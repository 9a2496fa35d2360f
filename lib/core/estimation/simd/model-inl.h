// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_MODEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_MODEL_INL_H
#undef TDDCAL_MODEL_INL_H
#else
#define TDDCAL_MODEL_INL_H
#endif

#include "gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// From so many nodes on, a factor of single links costs more than a sweep.
inline constexpr int many_nodes = 24;

/// Which posterior covariances a Bayesian sweep carries.
enum class covariances { none, full, isotropic };

/// What the link and the group model share. Scores and steps are relative: a step x takes g to
/// about g * (1 + x), and the score is the gradient of the log-likelihood in conj(x).
template <typename V>
struct model_state {
    using lanes = V;
    static constexpr bool has_closed_forms = false;

    model_state(const row_job& job_, const std::vector<cell_route>& routes)
        : job(job_), net(*job_.net), nodes(net.nodes()), gather(job_, routes), g(nodes),
          power(nodes), score(nodes), lean(nodes), stiffness(nodes), noise_product(nodes),
          tally(pair_index(net.group_count(), 0))
    {
        for (const double energy : net.pilot_energy)
            per_pilot.push_back(static_cast<scalar_of<V>>(1 / energy));
        for (int a = 0; a < net.group_count(); ++a)
            for (int b = 0; b < a; ++b)
                if (net.weight(a, b) > 0)
                    channels += net.groups[a].size * net.groups[b].size;
    }

    /// Call after changing g.
    void refresh_power()
    {
        for (int j = 0; j < nodes; ++j)
            lean[j] = power[j] = norm(g[j]);
    }

    /// Takes the phasor, which the pooled samples lack, out of the measured ones' score.
    void turn_score_back()
    {
        const cplx<V> back = conj(gather.phasor());
        for (int j = 0; j < nodes; ++j)
            score[j] = score[j] * back;
    }

    const row_job& job;
    const network& net;
    int nodes;
    int spare_equations = net.spare_equations();
    int channels = 0;                    ///< N_h
    std::vector<scalar_of<V>> per_pilot; ///< |f|^2 over |g|^2
    gatherer<V> gather;

    lane_array<cplx<V>> g;
    lane_array<V> power; ///< |g|^2
    lane_array<cplx<V>> score;
    lane_array<V> lean;          ///< how much each amplitude bears on |h|^2, and beta on its score
    lane_array<V> stiffness;     ///< curvature of the prior on each amplitude, set by the caller
    lane_array<V> noise_product; ///< score variance that noise times noise adds, per node
    lane_array<V> tally;         ///< residual per pair, summed over blocks
    V channel_energy{};          ///< |h|^2 of the last Bayesian sweep
    V channel_variance{};        ///< trace of C_hh
    V variance_lag{};            ///< trace of <H^H H> times the last change of C_ff, old less new
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
