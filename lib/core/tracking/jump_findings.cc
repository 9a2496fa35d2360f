// SPDX-License-Identifier: GPL-3.0-or-later
#include "jump_findings.h"

#include "estimation/band/log_coefficients.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// The least-squares delay, in seconds, of a chain's change in the listed rows. It is 0 unless its
/// phase ramp is large enough to report and explains most of the variance of the phase.
double fit_delay_step(complex_column<const float> change, std::vector<int> rows,
                      const std::vector<double>& frequencies)
{
    const int row_count = static_cast<int>(rows.size());
    if (frequencies.empty() || row_count < 3)
        return 0;
    std::sort(rows.begin(), rows.end(),
              [&](int a, int b) { return frequencies[a] < frequencies[b]; });
    std::vector<double> hz(row_count);
    complex_columns<double> ratio(row_count, 2);
    for (int k = 0; k < row_count; ++k) {
        hz[k] = frequencies[rows[k]];
        ratio[0].set(k, std::exp(cf64(change[rows[k]])));
        ratio[1].set(k, 1);
    }
    if (std::adjacent_find(hz.begin(), hz.end()) != hz.end())
        return 0;
    const delay_grid grid(hz);
    const log_coefficients logs = take_logarithm(ratio, grid, std::vector<float>(row_count, 20));
    const double mean_hz = std::accumulate(hz.begin(), hz.end(), 0.0) / row_count;
    double phase_sum = 0, phase_energy = 0, covariance = 0, hz_energy = 0;
    for (int k = 0; k < row_count; ++k) {
        const double phase = logs.values(k, 0).imag() + logs.slope[0] * grid.position(k);
        phase_sum += phase;
        phase_energy += phase * phase;
        covariance += phase * (hz[k] - mean_hz);
        hz_energy += std::norm(hz[k] - mean_hz);
    }
    const double ramp_variance = covariance * covariance / hz_energy / row_count,
                 phase_variance = phase_energy / row_count - std::norm(phase_sum / row_count);
    return 2 * ramp_variance > std::max(phase_variance, std::norm(min_reported_change))
               ? -covariance / hz_energy / (2 * M_PI)
               : 0;
}

} // namespace

void add_jump_findings(const chain_changes& changes, const std::vector<std::uint8_t>& had_jumped,
                       estimate& result)
{
    for (int j = 0; j < result.antennas(); ++j) {
        std::vector<int> rows;
        double energy = 0, log_gain = 0;
        for (int k = 0; changes.jumped[j] && k < result.rows(); ++k)
            if (std::isfinite(changes.variance(k, j))) {
                rows.push_back(k);
                energy += std::norm(changes.change(k, j));
                log_gain += changes.change(k, j).real();
            }
        const auto row_count = static_cast<double>(rows.size());
        if (!(energy > row_count * std::norm(min_reported_change)))
            continue;
        const double delay_s = fit_delay_step(changes.change[j], rows, result.frequencies);
        cf64 phasor = 0; // at 0 Hz
        for (const int k : rows)
            phasor += std::polar(
                1.0, changes.change(k, j).imag() +
                         (delay_s == 0 ? 0 : 2 * M_PI * delay_s * result.frequencies[k]));
        std::string text = fmt::format(
            "Antenna {} jumped by {:.0f} degrees and {:.1f} dB, and was started afresh.", j,
            std::arg(phasor) * 180 / M_PI, log_gain / row_count * 20 / M_LN10);
        if (delay_s != 0)
            text +=
                fmt::format(" The delay of its f changed by {:.3g} ns: check its sample timing.",
                            delay_s * 1e9);
        if (2 * log_gain * log_gain > row_count * energy)
            text += " Its gain changed: keep the gains fixed and AGC off.";
        else if (had_jumped[j])
            text += " It moves in every round, as under a frequency offset: check the reference "
                    "clock.";
        result.findings.push_back({cause::phase_jump, j, -1, -1, -1, text});
    }
}

void add_drift_finding(const std::vector<double>& variance, estimate& result)
{
    std::vector<int> antennas;
    for (int j = 0; j < result.antennas(); ++j)
        if (variance[j] > std::norm(min_reported_change / 2) &&
            std::none_of(result.findings.begin(), result.findings.end(), [j](const finding& item) {
                return item.what == cause::phase_jump && item.antenna == j;
            }))
            antennas.push_back(j);
    if (!antennas.empty())
        result.findings.push_back(
            {cause::unstable_chain, -1, -1, -1, -1,
             fmt::format("The phase or gain of antenna {} drifts from round to round; check the "
                         "reference clock, and let the radios warm up.",
                         fmt::join(antennas, ", "))});
}

} // namespace gr::tddcal::core
