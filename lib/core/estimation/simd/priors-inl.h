// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_PRIORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_PRIORS_INL_H
#undef TDDCAL_PRIORS_INL_H
#else
#define TDDCAL_PRIORS_INL_H
#endif

#include "model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// What distinguishes the iterative estimators: the prior that each adds to the likelihood.
/// Every one is written so that the common scale of g is free, which removes the slow mode of
/// Algorithm 1 and keeps its fixed point.
template <typename Model>
class prior
{
    using V = typename Model::lanes;
    using T = scalar_of<V>;

public:
    explicit prior(Model& model) : d_model(model), d_net(model.net) {}

    V alpha{}, beta{};
    V unsettled{}; ///< about how far g will follow the last change of beta

    /// Starts a rule at the model's g. AMAP keeps the beta that VB has just found.
    void begin(rule method)
    {
        d_rule = method;
        d_model.forget_variances();
        alpha = unsettled = V{};
        if (method == rule::amap)
            return;
        d_last_energy = energy(-1);
        beta = V{};
        if (method == rule::sbl) {
            d_level = V{};
            for (int j = 0; j < d_model.nodes; ++j)
                d_level += d_model.power[j] / static_cast<T>(d_net.typical[j] * d_model.nodes);
        } else if (is_variational() && anticipates()) {
            alpha = static_cast<T>(d_model.nodes) / energy(d_net.reference);
        } else if (method != rule::aml) {
            d_model.template sweep<false>(beta, covariances::none);
            beta = static_cast<T>(d_model.channels + 1) / d_model.channel_energy;
            if (method == rule::em)
                balance_penalty();
            if (is_variational()) {
                alpha = static_cast<T>(d_model.nodes) / energy(d_net.reference);
                d_model.update_variances(alpha, covariances::full);
            }
        }
    }

    bool exists() const { return d_rule != rule::aml; }
    bool is_variational() const { return d_rule == rule::vb || d_rule == rule::ec_vb; }

    /// The node that the sweeps as printed hold at 1; the penalised ones hold none.
    int fixed_node() const
    {
        return d_rule == rule::amap || d_rule == rule::em ? -1 : d_net.reference;
    }

    /// Sets the model's score and stiffness at its g, and updates the precisions to `accuracy`.
    /// The likelihood alone takes a whole sweep only if asked to.
    void evaluate(V accuracy, bool by_sweep)
    {
        if (is_variational()) {
            // Short pilots leave most of h to its prior, so beta and C_ff must settle at each step.
            const int sweeps = Model::has_groups && !d_model.job.plain_sweeps ? 12 : 1;
            for (int sweep = 0; sweep == 0 || (sweep < sweeps && any(unsettled > accuracy));
                 ++sweep)
                variational();
        } else if (d_rule == rule::amap || d_rule == rule::em)
            penalised();
        else if (by_sweep)
            d_model.sweep(beta, covariances::none);
        else
            d_model.template likelihood<false>();
        if (d_rule == rule::sbl)
            restrain_amplitudes();
    }

private:
    /// Whether a score is corrected for the precisions and variances that its own sweep finds. The
    /// first sweep can then start without any.
    bool anticipates() const { return !Model::has_groups && !d_model.job.plain_sweeps; }

    /// The sum of |f|^2 over all nodes but one.
    V energy(int except) const
    {
        V sum{};
        for (int j = 0; j < d_model.nodes; ++j)
            if (j != except)
                sum += d_model.power[j] * d_model.per_pilot[j];
        return sum;
    }

    void shrink(int except)
    {
        for (int j = 0; j < d_model.nodes; ++j) {
            const V pull = j == except ? V{} : alpha * d_model.power[j] * d_model.per_pilot[j];
            d_model.score[j].re -= pull;
            d_model.stiffness[j] = 2 * pull;
        }
    }

    void variational()
    {
        const int reference = d_net.reference;
        const covariances kind = d_rule == rule::vb ? covariances::full : covariances::isotropic;
        const T antennas = d_model.nodes, channels = d_model.channels + 1;
        d_model.sweep(beta, kind);
        const V free_energy = energy(reference);
        d_last_energy = free_energy + d_model.power[reference] * d_model.per_pilot[reference];
        const V old_alpha = alpha, trace = d_model.update_variances(alpha, kind);
        alpha = antennas / (free_energy + trace);
        shrink(reference);

        // The scores of a scale-free problem sum to what the precisions and variances still lag.
        // That replaces the constraint by an equation for the reference.
        const V channel = d_model.channel_energy + d_model.channel_variance;
        cplx<V> balance{beta * channel - channels + d_model.variance_lag +
                        (alpha - old_alpha) * trace};
        for (int j = 0; j < d_model.nodes; ++j)
            if (j != reference)
                balance -= d_model.score[j];
        d_model.score[reference] = balance;
        if constexpr (!Model::has_groups)
            if (anticipates())
                d_model.anticipate_variances();
        const V old_beta = beta;
        // MacKay's form of line 8 has the same fixed point, and reaches it sooner.
        beta = d_model.job.plain_sweeps
                   ? channels / channel
                   : (channels - beta * d_model.channel_variance) / d_model.channel_energy;
        unsettled = root(norm(beta - old_beta)) * d_model.channel_variance / channels;
    }

    /// Zero covariances. The alpha that balances beta is the multiplier that holds the scale.
    void penalised()
    {
        const V total = energy(-1);
        if (d_rule == rule::amap)
            beta *= total / d_last_energy;
        d_last_energy = total;
        d_model.sweep(beta, covariances::none);
        alpha = beta * d_model.channel_energy / total;
        shrink(-1);
        if (d_rule == rule::em)
            balance_penalty();
    }

    /// Vieira's equal penalty on |f|^2 and |h|^2, of the size that unit variances of f and
    /// h / rms(h) give. It is least where the two are equal, which leaves this beta at any scale.
    void balance_penalty()
    {
        beta = static_cast<T>(d_model.job.penalty *
                              std::sqrt(1.0 * d_model.nodes * d_model.channels)) /
               d_model.channel_energy;
    }

    /// A log-cosh prior, about 4 dB wide, on each amplitude against its typical value. Its pull is
    /// bounded, so it only matters where the likelihood alone would run away.
    void restrain_amplitudes()
    {
        const T strength = d_model.job.prior_strength;
        V mean{};
        for (int j = 0; j < d_model.nodes; ++j) {
            const V expected = d_level * static_cast<T>(d_net.typical[j]);
            const V excess = (d_model.power[j] - expected) / (d_model.power[j] + expected);
            d_model.score[j].re -= 2 * strength * excess;
            d_model.stiffness[j] = strength * (2 - static_cast<T>(1.5) * excess * excess);
            mean += excess / static_cast<T>(d_model.nodes);
        }
        mean = clamped(mean, -0.9, 0.9);
        d_level *= (1 + mean) / (1 - mean);
    }

    Model& d_model;
    const network& d_net;
    rule d_rule = rule::aml;
    V d_last_energy{}, d_level{};
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
