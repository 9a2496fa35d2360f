// SPDX-License-Identifier: GPL-3.0-or-later
#include "smoothing.h"

#include "../parallel.h"
#include "../statistics.h"
#include "delay_learning.h"
#include "fitted_variance.h"
#include "log_coefficients.h"
#include "separable_variance.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

class smoother
{
public:
    smoother(row_solution& fit, const delay_grid& grid, const pooled_band* pooled,
             noise_split noise, separable_variance split, const std::vector<pole>& known_poles)
        : d_fit(fit), d_grid(grid), d_pooled(pooled), d_known_poles(known_poles),
          d_noise(std::move(noise)), d_split(std::move(split)), d_rows(fit.g.rows()),
          d_nodes(fit.g.cols()), d_own(std::move(fit.correction))
    {
        const float typical = static_cast<float>(
            quantile({d_split.column_variance.begin(), d_split.column_variance.end()}, 0.9));
        std::vector<float> certainty = d_split.weight;
        for (int k = 0; k < d_rows; ++k)
            certainty[k] /= typical * (pooled ? pooled->leverage[k] : 1);
        d_logs = take_logarithm(fit.g, grid, certainty);
    }

    std::optional<smoothed_band> run()
    {
        smoothed_band result;
        std::optional<delay_model> model;
        for (int attempt = 0; attempt < 6; ++attempt) {
            model = learn();
            if (!model || !drop_outliers(*model, result.outliers, attempt < 5))
                break;
        }
        if (!model)
            return std::nullopt;

        // A residual above the noise is structure too fine to smooth: keep that share of it.
        const double allowed =
            1.15 * chance_level(d_split.used - model->basis.size(), 1e-4 / d_nodes);
        std::vector<float> kept(d_nodes);
        for (int j = 0; j < d_nodes; ++j)
            kept[j] = model->noise[j] > allowed ? static_cast<float>(1 - 1 / model->noise[j]) : 0;
        if (d_noise.is_checked && *std::min_element(kept.begin(), kept.end()) > 0.7)
            return std::nullopt;
        fill_variances(*model, kept, result);
        result.moved = apply(*model, kept);
        columns<float> strain = d_pooled ? add_strain(result.variance) : columns<float>();
        result.g = exponentiate(std::move(d_logs), d_grid, d_fit.reference);
        if (!d_from_links && *std::max_element(kept.begin(), kept.end()) == 0)
            result.own = own_estimates(std::move(*model), std::move(strain));
        return result;
    }

private:
    /// Moves d_logs to the fit, leaves the move in d_own, and returns its mean square.
    double apply(const delay_model& model, const std::vector<float>& kept)
    {
        const std::vector<float>& weight = d_split.weight;
        const columns<float> sums =
            sum_over_columns(d_rows, d_nodes, 3, [&](int j, columns<float>& to) {
                const float whole = std::sqrt(d_split.column_variance[j]),
                            share = (1 - kept[j]) * whole, centre = d_fit.centre[j];
                const complex_column<float> own = d_own[j], logs = d_logs.values[j],
                                            mean{to[0], to[1]};
                along(0, d_rows, [&, residual = model.residual[j], length = to[2]](int k) {
                    const cf32 change = own[k] - residual[k] * (weight[k] > 0 ? share : whole);
                    own.set(k, change);
                    logs.set(k, logs[k] + change);
                    length[k] += centre * std::norm(change);
                    mean.set(k, mean[k] + centre * change);
                });
            });
        const auto moved = [&](int k) {
            const float square = sums(k, 2) - std::norm(cf32(sums(k, 0), sums(k, 1)));
            return weight[k] > 0 ? weight[k] * square : 0;
        };
        return sum_along(0, d_rows, moved) / d_split.total_weight();
    }

    /// At a deep notch the fit rounds off log g, or one linear step cannot reach the pooled
    /// solution. A distance between them that is beyond the usual noise, and not small, is error.
    /// Returns what is added.
    columns<float> add_strain(columns<float>& variance) const
    {
        constexpr float small = 0.1F; // squared distance
        const float mean_weight = d_split.total_weight() / static_cast<float>(d_split.used);
        const std::vector<float>& leverage = d_pooled->leverage;
        const auto distance = [&, of_move = d_from_links ? 0.0F : 1.0F](int j) {
            return [of_move, move = d_own[j], step = d_fit.pooled_step[j]](int k) {
                return of_move * move[k] - step[k];
            };
        };
        columns<float> strain(d_rows, d_nodes);
        each_column(d_rows, d_nodes, [&](int j) {
            const float usual = // twice a typical row's variance
                2 * (d_split.column_variance[j] + d_split.column_variance[d_fit.reference]) /
                mean_weight;
            float *widened = variance[j], *added = strain[j];
            along(0, d_rows, [&, own = distance(j), common = distance(d_fit.reference)](int k) {
                const float square =
                    std::max(std::norm(own(k) - common(k)) - leverage[k] * usual, 0.0F);
                widened[k] += added[k] = square * square / (square + small);
            });
        });
        return strain;
    }

    row_estimates own_estimates(delay_model model, columns<float> strain)
    {
        row_estimates own{{},
                          {},
                          std::move(model.residual),
                          std::move(d_fit.variance),
                          std::move(d_fit.bound),
                          std::move(d_fit.centred),
                          std::move(strain),
                          d_fit.centre,
                          1.0 * model.basis.size()};
        each_column(d_rows, d_nodes, [&](int j) {
            const auto white = static_cast<float>(d_noise.white);
            const float scale = std::sqrt(d_split.column_variance[j]);
            float *variance = own.variance[j], *centred = own.centred[j];
            along(0, d_rows, [&, step = own.step[j]](int k) {
                step.set(k, step[k] * scale);
                variance[k] *= white;
                const float widened = centred[k] * white;
                centred[k] = d_split.weight[k] > 0 ? widened : HUGE_VALF;
            });
        });
        return own;
    }

    /// Centres each row of sign * base + d_own and scales it to unit noise.
    complex_columns<float> whitened(const complex_columns<float>& base, float sign) const
    {
        complex_columns<float> values(d_rows, d_nodes);
        const columns<float> sums =
            sum_over_columns(d_rows, d_nodes, 2, [&, sign](int j, columns<float>& to) {
                const complex_column<float> value = values[j], mean{to[0], to[1]};
                along(0, d_rows,
                      [&, from = base[j], own = d_own[j], centre = d_fit.centre[j]](int k) {
                          value.set(k, from[k] * sign + own[k]);
                          mean.set(k, mean[k] + centre * value[k]);
                      });
            });
        const complex_column<const float> mean{sums[0], sums[1]};
        each_column(d_rows, d_nodes, [&](int j) {
            along(0, d_rows,
                  [mean, value = values[j], scale = 1 / std::sqrt(d_split.column_variance[j])](
                      int k) { value.set(k, (value[k] - mean[k]) * scale); });
        });
        for (int k = 0; k < d_rows; ++k)
            for (int j = 0; !std::isfinite(std::norm(mean[k])) && j < d_nodes; ++j)
                values[j].set(k, 0);
        return values;
    }

    /// Takes the more compact of two descriptions: log g itself, or the pooled links' g and what
    /// they missed. Chains with deep notches are compact only in the second.
    std::optional<delay_model> learn()
    {
        for (int k = 0; k < d_rows; ++k)
            for (int j = 0; d_split.weight[k] == 0 && j < d_nodes; ++j)
                d_own[j].set(k, d_pooled && std::norm(d_fit.pooled_step(k, j)) < 1
                                    ? d_fit.pooled_step(k, j)
                                    : 0);
        const int most = std::min(d_split.used / 2, 320);
        const double rival =
            d_pooled && !d_from_links ? d_pooled->basis.cols() / d_split.evenness : most;
        if (!d_from_links) {
            delay_model direct = learn_delays(
                d_grid, whitened(d_logs.values, 1), d_split.weight, delay_family::logarithmic,
                static_cast<int>(std::clamp<double>(rival, 2, most)), d_known_poles);
            if (direct.complete &&
                !(d_pooled && quantile(direct.noise, 1) > 2 && d_split.evenness > 0.5))
                return direct;
            if (!d_pooled)
                return std::nullopt;
        }
        d_from_links = true;
        delay_model missed = learn_delays(d_grid, whitened(d_fit.pooled_step, -1), d_split.weight,
                                          delay_family::sparse, most);
        return missed.complete ? std::optional(std::move(missed)) : std::nullopt;
    }

    /// Gives no weight to rows where some node is far off the fit. The worst go first, because
    /// they pull the fit away from their neighbours.
    bool drop_outliers(const delay_model& model, std::vector<int>& outliers, bool may_drop)
    {
        const auto larger = [](float so_far, float other) { return std::max(so_far, other); };
        const auto raise = [&](int j, columns<float>& to) {
            const auto scale = static_cast<float>(d_split.column_variance[j] /
                                                  (d_noise.white * std::max(1.0, model.noise[j])));
            along(
                0, d_rows,
                [&, most = to[0], residual = model.residual[j], centred = d_fit.centred[j]](int k) {
                    const float own = std::norm(residual[k]) * scale / centred[k];
                    most[k] = larger(most[k], d_split.weight[k] > 0 ? own : 0);
                });
        };
        const columns<float> by_row = sum_over_columns(d_rows, d_nodes, 1, raise, larger);
        const float* worst = by_row[0];
        const double limit = std::max(std::log(1e4 * d_rows * d_nodes),
                                      *std::max_element(worst, worst + d_rows) / 10.0);
        const std::size_t before = outliers.size();
        for (int k = 0; may_drop && k < d_rows; ++k)
            if (worst[k] > limit) {
                outliers.push_back(k);
                d_split.weight[k] = 0;
                --d_split.used;
            }
        return outliers.size() > before;
    }

    /// A fitted value has its leverage times the variance of the rows around it.
    void fill_variances(const delay_model& model, const std::vector<float>& kept,
                        smoothed_band& result) const
    {
        const int dimensions = model.basis.size();
        std::vector<float> leverage = model.basis.leverage();
        // What is left out for holding less signal than noise amounts to about one more dimension.
        // It shows most where the fit is least held: at the edges and in fades.
        const float one = 1 / d_split.total_weight();
        const float usual = one * static_cast<float>(std::max(dimensions, 1)),
                    truncation = 0.2F * one + 0.11F * usual;
        // Roughness that no residual can vouch for may as well be interference, and so error.
        const float most_kept = *std::max_element(kept.begin(), kept.end());
        const float rough = d_noise.is_checked || most_kept == 0
                                ? most_kept
                                : static_cast<float>(quantile(model.noise, 1));
        const auto white = static_cast<float>(d_noise.white);
        const std::vector<float> none(d_rows);
        variance_recipe bound{leverage, d_from_links ? d_pooled->leverage : none, none,
                              std::max(16, d_rows / std::max(dimensions, 1))};
        variance_recipe error = bound;
        const auto smooth = static_cast<float>(d_noise.smooth);
        const std::vector<float>& local_smooth =
            d_noise.local_smooth.empty() ? none : d_noise.local_smooth;
        const auto share_left_out = [&](int k) {
            const float exposure = std::clamp(leverage[k] / usual, 1.0F, 6.0F);
            const float left_out = truncation * exposure * exposure;
            error.of_neighbours[k] =
                white * (leverage[k] + left_out) * (d_split.weight[k] == 0 ? 2.0F : 1.0F);
            error.of_own[k] = white * (bound.of_own[k] + rough) + smooth + local_smooth[k];
            return left_out / (leverage[k] + left_out);
        };
        result.truncated_share = sum_along(0, d_rows, share_left_out) / d_rows;
        for (int k = 0; d_pooled && !d_from_links && k < d_rows; ++k)
            error.in_a_notch[k] = white * d_pooled->leverage[k];
        result.variance = fitted_variance(d_fit.variance, d_split.weight, error);
        result.centred = fitted_variance(d_fit.centred, d_split.weight, error);
        result.bound = fitted_variance(d_fit.bound, d_split.weight, bound);
    }

    row_solution& d_fit;
    const delay_grid& d_grid;
    const pooled_band* d_pooled;
    const std::vector<pole>& d_known_poles;
    noise_split d_noise;
    separable_variance d_split;
    int d_rows, d_nodes;
    log_coefficients d_logs;
    complex_columns<float> d_own; // each row's own step from log g
    bool d_from_links = false;
};

} // namespace

std::optional<smoothed_band> smooth_coefficients(row_solution& fit, const delay_grid& grid,
                                                 const pooled_band* pooled,
                                                 const std::vector<std::uint8_t>& left_out,
                                                 noise_split noise,
                                                 const std::vector<pole>& known_poles)
{
    separable_variance split = separate(fit.centred, left_out, noise.white);
    if (2 * split.used < fit.g.rows())
        return std::nullopt;
    return smoother(fit, grid, pooled, std::move(noise), std::move(split), known_poles).run();
}

} // namespace gr::tddcal::core
