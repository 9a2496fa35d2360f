// SPDX-License-Identifier: GPL-3.0-or-later
#include "log_coefficients.h"

#include "../parallel.h"
#include "../simd/elementary.h"

#include <array>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

constexpr float turn = 2 * M_PI;

/// The phase of a delay at one row, less whole turns.
float delay_phase(double slope, double position)
{
    return turn * static_cast<float>(fraction(slope * (0.5 / M_PI) * position));
}

/// An angle brought into [-pi, pi].
float wrapped(float angle) { return turn * fraction(angle * (1 / turn)); }

/// The mean turn between close rows, first of neighbours and then of rows further apart.
std::vector<double> find_slopes(const complex_columns<float>& logs, const delay_grid& grid,
                                const std::vector<float>& weight)
{
    const int rows = logs.rows();
    const double usual = (grid.position(rows - 1) - grid.position(0)) / (rows - 1);
    std::vector<double> slope(logs.cols());
    std::vector<float> share(rows), step(rows);
    for (const int lag : {1, std::max(2, rows / 40)}) {
        along(lag, rows, [&](int k) {
            step[k] = static_cast<float>(grid.position(k) - grid.position(k - lag));
            share[k] = step[k] > 1.2 * lag * usual
                           ? 0
                           : std::min(std::min(weight[k], weight[k - lag]), 1e3F);
        });
        const float distance = sum_along(lag, rows, [&](int k) { return share[k] * step[k]; });
        each_column(rows, distance > 0 ? logs.cols() : 0, [&](int j) {
            const float *phase = logs[j].im, expected = static_cast<float>(slope[j]);
            slope[j] += sum_along(lag, rows,
                                  [&](int k) {
                                      return share[k] * wrapped(phase[k] - phase[k - lag] -
                                                                expected * step[k]);
                                  }) /
                        distance;
        });
    }
    return slope;
}

/// Takes the delay out of the phases, and makes the rest continuous.
void unwrap(log_coefficients& logs, const delay_grid& grid, const std::vector<float>& weight)
{
    const int rows = grid.rows();
    const auto surest =
        static_cast<int>(std::max_element(weight.begin(), weight.end()) - weight.begin());
    in_shares(logs.values.cols(), rows, column_group, [&](int first, int end) {
        std::vector<float*> turning;
        for (int j = first; j < end; ++j) {
            float* phase = logs.values[j].im;
            const double slope = logs.slope[j];
            const float usual = wrapped(phase[surest] - delay_phase(slope, grid.position(surest)));
            // Phases that all lie on one half of the circle need no track.
            const float strays = sum_along(0, rows, [&](int k) {
                const float offset =
                    wrapped(phase[k] - delay_phase(slope, grid.position(k)) - usual);
                phase[k] = usual + offset;
                return std::abs(offset) < turn / 4 ? 0.0F : 1.0F;
            });
            if (strays > 0)
                turning.push_back(phase);
        }
        std::array<float, column_group> track{};
        float known = 0; // the weight behind the track, which fades with every row
        for (int k = 0; !turning.empty() && k < rows; ++k) {
            known = std::min(known, 20.0F) + weight[k];
            const float gain = weight[k] > 0 ? weight[k] / known : 0;
            for (std::size_t j = 0; j < turning.size(); ++j) {
                const float surprise = wrapped(turning[j][k] - track[j]);
                turning[j][k] = track[j] + surprise;
                track[j] += gain * surprise;
            }
        }
    });
}

} // namespace

log_coefficients take_logarithm(const complex_columns<double>& g, const delay_grid& grid,
                                const std::vector<float>& weight)
{
    const int rows = g.rows(), nodes = g.cols();
    log_coefficients logs{{rows, nodes}, {}};
    complex_columns<double> anchors(rows, 1);
    const auto anchor = anchors[0];
    vectorised([&] {
        along(0, rows, [&, last = g[nodes - 1]](int k) {
            anchor.set(k, std::conj(last[k]) * (1 / std::norm(last[k])));
        });
    });
    const columns<float> energy = sum_over_columns(rows, nodes, 1, [&](int j, columns<float>& to) {
        along(0, rows, [anchor, own = g[j], ratio = logs.values[j], sum = to[0]](int k) {
            ratio.set(k, cf32(own[k] * anchor[k]));
            sum[k] += std::norm(ratio[k]);
        });
        complex_log(logs.values[j], rows);
    });
    for (int k = 0; k < rows; ++k)
        for (int j = 0; !std::isfinite(energy(k, 0)) && j < nodes; ++j)
            logs.values[j].set(k, 0);
    logs.slope = find_slopes(logs.values, grid, weight);
    unwrap(logs, grid, weight);
    return logs;
}

complex_columns<double> exponentiate(log_coefficients logs, const delay_grid& grid, int reference)
{
    const int rows = logs.values.rows(), nodes = logs.values.cols();
    complex_columns<double> g(rows, nodes);
    // Were the last node to run away, it would take all others to the limit of the range.
    const std::vector<float> level(logs.values[reference].re, logs.values[reference].re + rows);
    each_column(rows, nodes, [&](int j) {
        const auto values = logs.values[j];
        along(0, rows, [&, slope = logs.slope[j]](int k) {
            values.set(k, values[k] + cf32(-level[k], delay_phase(slope, grid.position(k))));
        });
        complex_exp(values, rows);
        along(0, rows, [values, column = g[j]](int k) { column.set(k, values[k]); });
    });
    return g;
}

} // namespace gr::tddcal::core
