// SPDX-License-Identifier: GPL-3.0-or-later
#include "coarse_band.h"

#include "../parallel.h"
#include "../simd/elementary.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

constexpr int fewest_runs = 64;
constexpr double widest_turn = 0.8; // radians over a run, at which an atom loses 5% of its power

} // namespace

std::optional<coarse_band> coarse_band::of(const delay_grid& grid, const std::vector<float>& weight,
                                           int reach)
{
    const double turn = 2 * M_PI * reach / grid.size() * grid.usual_step();
    int length = 1;
    while (2 * length * fewest_runs <= grid.rows() && 2 * length * turn <= widest_turn)
        length *= 2;
    if (length < 4)
        return std::nullopt;
    coarse_band coarse(grid, weight, length);
    const auto used = [](const std::vector<float>& values) {
        return static_cast<double>(values.size() - std::count(values.begin(), values.end(), 0.0F));
    };
    return used(coarse.d_share) > 0.95 * used(weight) && used(coarse.d_weight) > 0.8 * fewest_runs
               ? std::optional(std::move(coarse))
               : std::nullopt;
}

coarse_band::coarse_band(const delay_grid& grid, const std::vector<float>& weight, int length)
    : d_length(length), d_grid_size(grid.size()), d_share(grid.rows())
{
    for (int first = 0; first < grid.rows(); first += length) {
        const int end = std::min(first + length, grid.rows());
        float total = 0, mean = 0, square = 0;
        for (int k = first; k < end; ++k) {
            const auto offset = static_cast<float>(grid.position(k) - grid.position(first));
            total += weight[k];
            mean += weight[k] * offset;
            square += weight[k] * offset * offset;
        }
        const bool is_used = total > 0 && grid.position(end - 1) - grid.position(first) <
                                              2 * length * grid.usual_step();
        const float scale = is_used ? 1 / total : 0;
        for (int k = first; k < end; ++k)
            d_share[k] = weight[k] * scale;
        d_weight.push_back(is_used ? total : 0);
        d_position.push_back(grid.position(first) + mean * scale);
        d_spread.push_back((square - mean * mean * scale) * scale);
    }
}

columns<float> coarse_band::means(const columns<float>& values) const
{
    const int runs = static_cast<int>(d_weight.size());
    columns<float> result(runs, values.cols());
    in_shares(values.cols(), values.rows() / 2, 2 * column_group, [&](int first, int end) {
        // Sums of pairs, and of pairs of those, need no sum across a vector.
        const int whole = padded(runs) * d_length;
        columns<float> scratch(whole, 1);
        float* sums = scratch[0];
        for (int col = first; col < end; ++col) {
            along(0, values.rows(), [&, x = values[col]](int k) { sums[k] = d_share[k] * x[k]; });
            std::fill(sums + values.rows(), sums + whole, 0);
            for (int count = whole / 2; count >= padded(runs); count /= 2)
                add_pairs(sums, count);
            std::copy_n(sums, runs, result[col]);
        }
    });
    return result;
}

complex_columns<float> coarse_band::atoms(const std::vector<int>& delays) const
{
    complex_columns<float> atoms(static_cast<int>(d_weight.size()),
                                 static_cast<int>(delays.size()));
    vectorised([&] {
        for (int index = 0; index < atoms.cols(); ++index) {
            const double rate = static_cast<double>(delays[index]) / d_grid_size;
            const auto atom = atoms[index];
            write_wave(d_position, rate, atom);
            // The next terms are some 80 dB down, and the choice of delays stops well before.
            const auto bend = static_cast<float>(2 * M_PI * M_PI * rate * rate);
            along(0, atoms.rows(), [&](int k) { atom.set(k, atom[k] * (1 - bend * d_spread[k])); });
        }
    });
    return atoms;
}

} // namespace gr::tddcal::core
