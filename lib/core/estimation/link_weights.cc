// SPDX-License-Identifier: GPL-3.0-or-later
#include "link_weights.h"

#include "eigen_view.h"

#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Fits log |g|^2 to the ratios of the two directions' powers, leaning to equal amplitudes.
void fit_typical_amplitudes(const signal_map& signal, network& net)
{
    const int nodes = net.nodes();
    const double least = 1 / std::sqrt(signal.looks);
    matrix<float> ratio(nodes, nodes), weight(nodes, nodes);
    each_pair(net, [&](int a, int b, std::size_t) {
        const double of_a = std::max(signal.snr(net.antenna[b], net.groups[a].slots[0]), least);
        const double of_b = std::max(signal.snr(net.antenna[a], net.groups[b].slots[0]), least);
        const double variance = ((2 + 1 / of_a) / of_a + (2 + 1 / of_b) / of_b) / signal.looks;
        ratio(a, b) = std::log(static_cast<float>(of_a / of_b));
        ratio(b, a) = -ratio(a, b);
        weight(a, b) = weight(b, a) = net.weight(a, b) / static_cast<float>(variance + 0.25);
    });
    const Eigen::VectorXf pull = view(weight).cwiseProduct(view(ratio)).rowwise().sum(),
                          total = view(weight).rowwise().sum().array() + 0.2F;
    Eigen::RowVectorXf level = Eigen::RowVectorXf::Zero(nodes);
    for (int pass = 0; pass < 8; ++pass)
        for (int a = nodes - 1; a >= 0; --a)
            level[a] = (view(weight).row(a).dot(level) + pull[a]) / total[a];
    for (int a = 0; a < nodes; ++a)
        net.typical[a] = std::exp(level[a]);
}

} // namespace

void weigh_by_signal(const sounding& round, const health& state, const signal_map& signal,
                     network& net)
{
    if (!net.single_links)
        return;
    const std::vector<double> snr = pair_snr(round, state, signal, net);
    const double least = 0.7 / std::sqrt(signal.looks);
    std::vector<double> precision(net.nodes());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        const auto share = static_cast<float>(1 - 1 / (1 + std::max(snr[pair], least)));
        net.signal_share(a, b) = net.signal_share(b, a) = share;
        net.weight(a, b) = net.weight(b, a) = net.weight(a, b) * share;
        for (const int end : {a, b})
            precision[end] += net.weight(a, b) * std::max(snr[pair], least);
    });
    net.centre_by(precision);
    fit_typical_amplitudes(signal, net);
}

double expected_residual(const network& net)
{
    double equations = 0;
    std::vector<double> best(net.group_count());
    each_pair(net, [&](int a, int b, std::size_t) {
        if (net.weight(a, b) == 0)
            return;
        const double share = net.signal_share(a, b);
        equations += share * net.groups[a].pilots.cols() * net.groups[b].pilots.cols();
        best[a] = std::max(best[a], share);
        best[b] = std::max(best[b], share);
    });
    // Each unknown absorbs about one of its node's strongest equations.
    const double absorbed = std::accumulate(best.begin(), best.end(), 0.0) / net.group_count();
    const double mean = equations / (net.spare_equations() + net.nodes() - 1);
    return std::max(equations - (net.nodes() - 1) * absorbed, mean * net.spare_equations() / 2);
}

} // namespace gr::tddcal::core
