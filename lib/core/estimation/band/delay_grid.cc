// SPDX-License-Identifier: GPL-3.0-or-later
#include "delay_grid.h"

#include "../parallel.h"
#include "../simd/elementary.h"
#include "../statistics.h"
#include "fft.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace gr::tddcal::core
{
namespace
{

double lattice_step(const std::vector<double>& hz)
{
    const double finest = (hz.back() - hz.front()) / (8.0 * static_cast<double>(hz.size()));
    double closest = HUGE_VAL;
    for (std::size_t k = 1; k < hz.size(); ++k)
        closest = std::min(closest, hz[k] - hz[k - 1]);
    for (int parts = 1; closest / parts >= finest; ++parts) {
        const double span = hz.back() - hz.front(),
                     step = span / std::round(span * parts / closest);
        if (std::all_of(hz.begin(), hz.end(), [&](double f) {
                return std::abs(fraction((f - hz.front()) * (1 / step))) < 0.05;
            }))
            return step;
    }
    return finest;
}

/// Planning takes as long as many transforms, so each thread keeps its last plan.
fft& transform_of(int size)
{
    thread_local std::optional<fft> kept;
    return kept && kept->size() == size ? *kept : kept.emplace(size);
}

} // namespace

delay_grid::delay_grid(const std::vector<double>& frequencies) : d_position(frequencies.size())
{
    const double step = lattice_step(frequencies),
                 span = (frequencies.back() - frequencies.front()) / step;
    for (int k = 0, next_bin = -1; k < rows(); ++k) {
        const double steps = (frequencies[k] - frequencies.front()) / step;
        const auto bin = static_cast<int>(steps - fraction(steps));
        d_position[k] = steps - span / 2;
        if (std::exchange(next_bin, bin + 1) != bin)
            d_stretches.push_back({k, k, bin});
        d_stretches.back().end = k + 1;
    }
    while (d_transform_size < 1.5 * span)
        d_transform_size *= 2;
    d_cell = size() / span;
    d_dc_position = -frequencies.front() / step - span / 2;
    std::vector<double> steps;
    for (int k = 1; k < rows(); k += 1 + rows() / 100)
        steps.push_back(d_position[k] - d_position[k - 1]);
    d_usual_step = quantile(steps, 0.5);
}

complex_columns<float> delay_grid::atoms(const std::vector<int>& delays) const
{
    complex_columns<float> atoms(rows(), static_cast<int>(delays.size()));
    each_column(rows(), atoms.cols(), [&](int index) {
        write_wave(d_position, static_cast<double>(delays[index]) / size(), atoms[index]);
    });
    return atoms;
}

delay_grid::spectrum delay_grid::periodogram(const complex_columns<float>& values,
                                             const std::vector<float>& row_scale,
                                             const std::vector<double>& column_scale) const
{
    const int bins = d_transform_size, groups = (values.cols() - 1) / column_group + 1;
    columns<float> sums(bins, groups, 0), peaks(bins, groups, 0);
    in_shares(values.cols(), bins, column_group, [&](int first_col, int end_col) {
        fft& transform = transform_of(bins);
        std::fill_n(transform.input(), bins, 0);
        for (int col = first_col; col < end_col; ++col) {
            int last_bin = -1;
            for (const auto [first, end, bin] : d_stretches) {
                cf32* input = transform.input() + bin;
                const cf32 shared =
                    bin == last_bin ? *input : 0; // off a lattice, rows may share one
                along(0, end - first, [&, x = values[col], first = first](int k) {
                    input[k] = x[first + k] * row_scale[first + k];
                });
                *input += shared;
                last_bin = bin + end - first - 1;
            }
            add_powers(transform.forward(), bins, static_cast<float>(column_scale[col]),
                       sums[col / column_group], peaks[col / column_group]);
        }
    });
    float *sum = sums[0], *peak = peaks[0];
    for (int group = 1; group < groups; ++group)
        along(0, bins, [&](int bin) {
            sum[bin] += sums(bin, group);
            peak[bin] = std::max(peak[bin], peaks(bin, group));
        });
    spectrum result{std::vector<float>(size()), std::vector<float>(size())};
    const float share = 1 / static_cast<float>(values.cols());
    const auto fill = [&](int bin, int above) {
        result.mean[2 * bin] = sum[bin] * share;
        result.peak[2 * bin] = peak[bin];
        result.mean[2 * bin + 1] = (sum[bin] + sum[above]) * share / 2;
        result.peak[2 * bin + 1] = (peak[bin] + peak[above]) / 2;
    };
    along(0, bins - 1, [&](int bin) { fill(bin, bin + 1); });
    fill(bins - 1, 0);
    return result;
}

} // namespace gr::tddcal::core
