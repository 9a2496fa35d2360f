// SPDX-License-Identifier: GPL-3.0-or-later
#include "link_faults.h"

#include "statistics.h"

#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

double typical_residual(const network& net, const row_solution& fit, double rows)
{
    std::vector<double> residuals;
    each_pair(net,
              [&](int, int, std::size_t pair) { residuals.push_back(fit.pair_residual[pair]); });
    return typical_level(residuals, rows) / net.spare_share();
}

/// The residual, in units of the normal one, that chance gives no link of a healthy array.
double outlier_level(const network& net, double rows)
{
    return 1.3 * chance_level(rows, 1e-4 / static_cast<double>(pair_index(net.group_count(), 0)));
}

/// The pairs whose score passes `least` and is the highest at both ends: one bad link also
/// disturbs its neighbours.
std::vector<std::pair<int, int>> local_peaks(const network& net, const std::vector<double>& score,
                                             double least)
{
    std::vector<double> highest(net.group_count(), least);
    each_pair(net, [&](int a, int b, std::size_t pair) {
        highest[a] = std::max(highest[a], score[pair]);
        highest[b] = std::max(highest[b], score[pair]);
    });
    std::vector<std::pair<int, int>> peaks;
    each_pair(net, [&](int a, int b, std::size_t pair) {
        if (score[pair] >= highest[a] && score[pair] >= highest[b])
            peaks.emplace_back(a, b);
    });
    return peaks;
}

void set_trust(health& state, const network& net, int a, int b, double trust)
{
    const int i = net.groups[a].source, j = net.groups[b].source;
    state.trust(i, j) = state.trust(j, i) = static_cast<float>(trust);
}

/// Holds every link to the power of a typical one at either end, among those that stand out of the
/// noise. One jammed link is then outvoted.
void equalise(network& net, const std::vector<double>& snr, double looks)
{
    const double audible = 2 * (1.15 * chance_level(2 * looks, 1e-3) - 1);
    std::vector<std::vector<double>> powers(net.group_count());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        for (const int end : {a, b})
            if (snr[pair] > audible)
                powers[end].push_back(snr[pair]);
    });
    std::vector<double> cap;
    for (auto& own : powers) {
        const double last = static_cast<double>(own.size()) - 1;
        const double strong =
            quantile(own, last > 2 ? 1 - std::clamp(last / 3, 2.0, 4.0) / last : 0);
        cap.push_back(
            std::max({audible, std::min(strong, 100.0), std::min(strong, quantile(own, 0.4))}));
    }
    each_pair(net, [&](int a, int b, std::size_t pair) {
        const double own = std::max(snr[pair], 0.1);
        const double share = std::clamp(std::min(cap[a], cap[b]) / own, 1e-12, own / (1 + own));
        net.weight(a, b) = net.weight(b, a) = std::min(net.weight(a, b), static_cast<float>(share));
    });
}

row_solution solve_some_rows(const sounding& round, const network& net, bool judges_links)
{
    row_job job;
    job.y = round.y;
    job.net = &net;
    job.max_iterations = net.single_links ? 6 : 30;
    job.tolerance = 1e-3;
    job.residual_only = true;
    const int spare = net.spare_equations();
    job.rows = spread_over(round.rows, spare <= 60 ? 64 : judges_links || spare <= 1000 ? 16 : 8);
    return solve_rows(job);
}

/// The pairs that are still trusted although their residual is far above `normal`. They are scored
/// by their pull on the solution. A strong link of little weight shows the error of g as residual,
/// so it counts only if that is a good part of its power.
std::vector<double> outlier_scores(const network& net, const row_solution& fit,
                                   const std::vector<double>& snr, double level, double normal,
                                   const health& state)
{
    const double least = normal * std::max(4.0, outlier_level(net, fit.g.rows()));
    std::vector<double> score(snr.size());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        const double residual = fit.pair_residual[pair];
        if (state.trust(net.groups[a].source, net.groups[b].source) == 1 && residual > least &&
            (residual * net.weight(a, b) > least || residual > 0.03 * level * (snr[pair] + 2)))
            score[pair] = residual * net.weight(a, b);
    });
    return score;
}

/// Whether one link is loud enough to bend the solution until it fits.
bool has_dominant_link(const network& net, const std::vector<double>& snr)
{
    std::vector<double> total(net.group_count()), loudest(net.group_count());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        for (const int end : {a, b}) {
            total[end] += snr[pair] + 2;
            loudest[end] = std::max(loudest[end], snr[pair] + 2);
        }
    });
    return !std::equal(loudest.begin(), loudest.end(), total.begin(),
                       [](double one, double all) { return one < 0.45 * all; });
}

} // namespace

probed_noise noise_of(const network& net, const row_solution& fit)
{
    const double rows = fit.g.rows(), spare = net.spare_equations();
    const double per_row = typical_level(fit.residual, spare);
    if (!net.can_place_faults())
        return {per_row / spare, rows * spare / 2};
    // A row with interference raises every link alike, so it is taken out by the rows' median.
    const double mean = std::accumulate(fit.residual.begin(), fit.residual.end(), 0.0) / rows;
    const double per_pair = typical_residual(net, fit, rows);
    return {per_row < mean / 2 ? per_pair * per_row / mean : per_pair, rows * spare / 2};
}

std::optional<probed_noise> probe_links(const sounding& round, health& state, bool find_jammed)
{
    const double rounding = round.least_noise / state.noise[state.reference];
    health probed = state;
    probed_noise noise{1, 0};
    for (int pass = 0; pass < 5; ++pass) {
        const signal_map signal = measure_signal(round, probed, std::max(noise.level, rounding));
        if (pass > 0)
            screen(round, signal, probed);
        network net = probed.working() ? build_network(round, probed, signal) : network();
        if (net.nodes() == 0 || net.spare_equations() <= 0)
            return pass > 0 ? std::optional(noise) : std::nullopt;
        const double level = std::max(noise.level, rounding);
        const std::vector<double> snr = pair_snr(round, probed, signal, net);
        if (pass > 0)
            equalise(net, snr, signal.looks);
        const row_solution fit = solve_some_rows(round, net, find_jammed);
        noise = noise_of(net, fit);
        if (!find_jammed || !net.can_place_faults())
            break;

        // The first pass only shows that something is wrong: a strong jammer fits itself.
        const double normal = std::max(noise.level, rounding);
        const std::vector<double> score = outlier_scores(net, fit, snr, level, normal, probed);
        const double highest = *std::max_element(score.begin(), score.end());
        if (highest == 0 && (pass > 0 || !has_dominant_link(net, snr)))
            break;
        for (const auto& [a, b] :
             local_peaks(net, score, pass > 0 && highest > 0 ? highest / 4 : HUGE_VAL))
            set_trust(probed, net, a, b, normal / fit.pair_residual[pair_index(a, b)]);
        state.trust = probed.trust;
    }
    return noise;
}

bool revise_trust(const sounding& round, const network& net, const row_solution& fit, double rows,
                  health& state)
{
    if (!net.can_place_faults())
        return false;
    const double normal = std::max(1.0, typical_residual(net, fit, rows));
    const double least = normal * std::max(1.5, outlier_level(net, rows));
    const std::vector<double> snr = pair_snr(round, state, measure_signal(round, state, 1), net);
    const auto trust_of = [&](int a, int b) {
        return state.trust(net.groups[a].source, net.groups[b].source);
    };

    std::vector<int> links(net.group_count()), outliers(net.group_count());
    std::vector<std::vector<double>> residuals(net.group_count());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        for (const int end : {a, b}) {
            ++links[end];
            outliers[end] += fit.pair_residual[pair] > least;
            if (fit.pair_residual[pair] > least)
                residuals[end].push_back(fit.pair_residual[pair]);
        }
    });
    std::vector<double> usual(net.group_count());
    for (int a = 0; a < net.group_count(); ++a)
        usual[a] = 2 * outliers[a] > links[a] ? quantile(residuals[a], 0.75) : 0;

    // A link is jammed if it is alone in its misfit, and that is large against its own power.
    // Other misfits, such as those of a noisy receiver, only lose weight.
    bool changed = false;
    each_pair(net, [&](int a, int b, std::size_t pair) {
        const double residual = fit.pair_residual[pair], before = trust_of(a, b);
        const bool alone = 3 * outliers[a] <= links[a] && 3 * outliers[b] <= links[b];
        const bool jammed =
            alone && residual > std::max(least, 4 * normal) && residual > 3e-3 * snr[pair];
        // Where most links of an antenna disagree with it, the few that agree may be the bad ones.
        const double doubt = std::max(usual[a], usual[b]);
        const double noise = std::max(residual > least ? residual : normal, doubt);
        const double trust = jammed ? 0 : normal / noise;
        if (trust > 1.4 * before || before > 1.4 * trust) {
            set_trust(state, net, a, b, trust);
            changed = true;
        }
    });
    return changed;
}

excess_residual measure_excess(const sounding& round, const health& state, const network& net,
                               const row_solution& fit, double rows, double white,
                               bool white_is_absorbed)
{
    std::vector<double> information = pair_snr(round, state, measure_signal(round, state, 1), net),
                        total(net.group_count());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        information[pair] = std::max(information[pair], 0.0) * net.weight(a, b);
        total[a] += information[pair];
        total[b] += information[pair];
    });
    double sum = 0, weight = 0, square = 0, trusted = 0, shares = 0;
    each_pair(net, [&](int a, int b, std::size_t pair) {
        const double own = information[pair];
        trusted += net.weight(a, b);
        shares += net.weight(a, b) > 0 ? net.signal_share(a, b) : 0;
        if (own == 0)
            return;
        const double left =
            1 - std::min(own / total[a] + own / total[b], 0.9) * (1 - 1.0 / net.nodes());
        const double excess =
            (fit.pair_residual[pair] - white * (white_is_absorbed ? left : 1)) / left;
        sum += own * excess * net.weight(a, b) / net.signal_share(a, b);
        weight += own;
        square += own * own;
    });
    const double looks = rows * weight * weight / square;
    // The leverages are rough, so what they alone could explain does not count.
    const double slack = white_is_absorbed ? 2 : 1.05;
    const bool significant = net.single_links && net.can_place_faults() && looks > 0 &&
                             sum / weight > white * (slack * chance_level(looks / 2, 1e-3) - 1);
    return {significant ? sum / weight : 0, trusted / shares};
}

} // namespace gr::tddcal::core
