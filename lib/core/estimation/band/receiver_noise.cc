// SPDX-License-Identifier: GPL-3.0-or-later
#include "receiver_noise.h"

#include "../simd/vectorised.h"
#include "../statistics.h"

namespace gr::tddcal::core
{
namespace
{

constexpr int sample_count = 256;      // per receiver: measures its noise to 0.3 dB
constexpr int min_row_count = 8;       // so that the median over a receiver's entries is stable
constexpr int residual_row_count = 64; // measures one link's residual to 0.5 dB

/// Receivers that differ by less are treated as equal, which costs under 2 dB on any link.
constexpr double min_noise_ratio = 4;

/// Of the expected residual. Ripple of a receive chain is outside the subspace too, but leaves no
/// residual: mistaken for `min_noise_ratio` times the noise, it gives 0.4.
constexpr double min_residual_ratio = 0.6;

/// `indices` are into sounding::rows. A receiver without entries gets NaN.
std::vector<double> measure_out_of_subspace_power(const sounding& round, const pooled_band& band,
                                                  const std::vector<int>& indices)
{
    const samples& y = round.y;
    std::vector<double> energy(y.entries());
    std::vector<float> fitted(2 * energy.size());
    double dof = 0;
    for (const int k : indices) {
        std::fill(fitted.begin(), fitted.end(), 0.0F);
        vectorised([&] {
            for (int d = 0; d < band.basis.cols(); ++d)
                along(0, 2 * y.entries(),
                      [&, basis = band.basis(k, d), coefficient = band.coefficients->row(d)](
                          int part) { fitted[part] += basis * coefficient[part]; });
        });
        for (std::size_t entry = 0; entry < energy.size(); ++entry)
            energy[entry] +=
                std::norm(y.at(round.rows[k], static_cast<int>(entry)) -
                          cf64(band.phasor[k] * cf32(fitted[2 * entry], fitted[2 * entry + 1])));
        dof += 1 - band.leverage[k];
    }
    // Just under the median, so that of two entries the one with a jammer or ripple is ignored.
    constexpr double fraction = 0.4;
    const double scale = 1 / (dof * chance_level(dof, 1 - fraction));
    std::vector<double> power;
    for (int rx = 0; rx < y.receivers; ++rx) {
        std::vector<double> energies;
        for (int slot = 0; slot < y.slots; ++slot)
            if (round.power(rx, slot) > 0)
                energies.push_back(energy[rx * y.slots + slot]);
        power.push_back(energies.empty() ? NAN : scale * quantile(energies, fraction));
    }
    return power;
}

/// Whether the links of each receiver above `limit` have the residual that `state.noise` predicts.
bool is_confirmed_by_residual(const round_solver& solver, const health& state, double limit,
                              const std::vector<int>& indices)
{
    const sounding& round = solver.round;
    const network net = build_network(round, state, measure_signal(round, state, 1));
    if (net.spare_equations() <= 0)
        return false;
    std::vector<int> rows;
    for (const int k : spread_over(indices, residual_row_count))
        rows.push_back(round.rows[k]);
    row_job job = solver.job(net, rule::aml);
    job.rows = std::move(rows);
    job.residual_only = true;
    job.keep_history = false;
    const row_solution fit = solve_rows(job);
    std::vector<double> residual(net.nodes()), link_count(net.nodes());
    each_pair(net, [&](int a, int b, std::size_t pair) {
        for (const int node : {a, b}) {
            residual[node] += net.weight(a, b) * fit.pair_residual[pair];
            link_count[node] += net.weight(a, b) > 0;
        }
    });
    // A node's own coefficient absorbs one of its equations.
    for (int node = 0; node < net.nodes(); ++node)
        if (state.noise[net.antenna[node]] > limit &&
            !(link_count[node] > 1 && residual[node] > min_residual_ratio * (link_count[node] - 1)))
            return false;
    return true;
}

} // namespace

std::optional<std::vector<double>>
estimate_receiver_noise(const round_solver& solver, const pooled_band& band,
                        const std::vector<std::uint8_t>& excluded)
{
    const sounding& round = solver.round;
    if (!round.single_links || solver.state.working() == 0)
        return std::nullopt;
    std::vector<int> indices;
    for (int k = 0; k < static_cast<int>(excluded.size()); ++k)
        if (!excluded[k])
            indices.push_back(k);
    std::vector<double> noise = measure_out_of_subspace_power(
        round, band, spread_over(indices, std::max(sample_count / round.y.slots, min_row_count)));
    const double median = quantile(noise, 0.5);
    for (double& value : noise)
        value = std::max(std::isnan(value) ? median : value, round.least_noise);
    const double limit = min_noise_ratio * quantile(noise, 0);
    if (!(quantile(noise, 1) > limit))
        return std::nullopt;
    health state = solver.state;
    state.noise = noise;
    // A link that only lost weight may owe that to its receiver's noise.
    std::replace_if(
        state.trust.data(), state.trust.data() + state.trust.size(),
        [](float trust) { return trust > 0; }, 1.0F);
    return is_confirmed_by_residual(solver, state, limit, indices) ? std::optional(noise)
                                                                   : std::nullopt;
}

} // namespace gr::tddcal::core
