// SPDX-License-Identifier: GPL-3.0-or-later
#include "pooling.h"

#include "../eigen_view.h"
#include "../parallel.h"
#include "../simd/dense.h"
#include "../statistics.h"
#include "column_sums.h"
#include "projection.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Single precision cannot follow delays further under the signal than this.
constexpr double finest_noise = 1e-9;

double sketch_noise(const round_solver& solver, int rx)
{
    return std::max(solver.state.noise[rx] * solver.level, finest_noise * solver.round.mean_power);
}

/// Entry power in the subspace over the noise in it.
signal_map pooled_signal(const round_solver& solver, const pooled_band& band, double level)
{
    const samples& y = solver.round.y;
    const matrix<float>& coefficients = *band.coefficients;
    const int dimensions = band.basis.cols();
    std::vector<float> energy(2 * static_cast<std::size_t>(y.entries()));
    const auto scale = static_cast<float>(1 / std::sqrt(solver.round.mean_power));
    signal_map signal{matrix<double>(y.receivers, y.slots), 1.0 * dimensions};
    in_shares(y.receivers, dimensions * y.slots, 32, [&](int first, int end) {
        for (int d = 0; d < dimensions; ++d)
            along(2 * first * y.slots, 2 * end * y.slots,
                  [&, scale, x = coefficients.row(d)](int part) {
                      energy[part] += std::norm(scale * x[part]);
                  });
        for (int rx = first; rx < end; ++rx) {
            const double per_noise =
                solver.round.mean_power / (dimensions * level * solver.state.noise[rx]);
            for (int entry = rx * y.slots; entry < (rx + 1) * y.slots; ++entry)
                signal.snr.data()[entry] =
                    (energy[2 * entry] + energy[2 * entry + 1]) * per_noise - 1;
        }
    });
    return signal;
}

/// Whether the entries of some receiver, or of some slot, hold more than noise in one dimension.
bool some_antenna_needs(const round_solver& solver, const float* coefficients, double level)
{
    const sounding& round = solver.round;
    matrix<double> power(round.antennas(), round.y.slots);
    for (int rx = 0; rx < power.rows(); ++rx) {
        const double per_noise =
            1 / std::max(level * solver.state.noise[rx], finest_noise * round.mean_power);
        for (int slot = 0; slot < power.cols(); ++slot, coefficients += 2)
            power(rx, slot) = round.power(rx, slot) > 0
                                  ? std::norm(cf64(coefficients[0], coefficients[1])) * per_noise
                                  : 1;
    }
    const auto stands_out = [](const auto& lines) {
        const auto count = static_cast<double>(lines.rows()),
                   looks = static_cast<double>(lines.cols());
        return lines.rowwise().mean().maxCoeff() > chance_level(looks, 1e-3 / count);
    };
    return stands_out(view(power)) || stands_out(view(power).transpose());
}

/// The sketch dilutes a delay that only one antenna's links reach. Leaving it out would be a large
/// error where that antenna fades, so the entries themselves decide on the spare dimensions.
void drop_unneeded(int spares, pooled_band& band, const round_solver& solver, double level)
{
    int dimensions = band.basis.cols();
    for (; spares > 0; --spares, --dimensions)
        if (some_antenna_needs(solver, band.coefficients->row(dimensions - 1), level))
            break;
    band.basis.keep_first(dimensions);
    band.leverage = row_energies(band.basis);
}

} // namespace

sketch sketch_entries(const round_solver& solver)
{
    // Each entry counts by its amplitude, as it does in the likelihood.
    const sounding& round = solver.round;
    const int slots = round.y.slots;
    matrix<float> weight(round.antennas(), slots);
    std::vector<double> noise(slots);
    for (int from = 0; from < round.sender_count(); ++from)
        for (const int slot : round.senders[from].slots)
            for (int rx = 0; rx < round.antennas(); ++rx) {
                const double trust = solver.state.trust(round.sender_of[rx], from),
                             own_noise = sketch_noise(solver, rx);
                if (round.power(rx, slot) == 0 || trust < 0.25)
                    continue;
                const double snr = std::max(round.power(rx, slot) / own_noise - 1, 0.03);
                weight(rx, slot) = static_cast<float>(std::sqrt(snr / own_noise));
                noise[slot] += snr;
            }
    const complex_columns<float> by_slot = fold_receivers(round.y, round.rows, weight);

    // Slots share columns by rank, so that numbering the antennas otherwise changes nothing.
    std::vector<int> order(slots);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int a, int b) { return noise[a] > noise[b]; });
    order.resize(slots - std::count(noise.begin(), noise.end(), 0.0));
    const int used = static_cast<int>(order.size()), cols = std::clamp(used, 1, 16);
    std::vector<double> column_noise(cols);
    for (int rank = 0; rank < used; ++rank)
        column_noise[rank % cols] += noise[order[rank]];
    std::vector<float> scale(used);
    for (int rank = 0; rank < used; ++rank)
        scale[rank] = static_cast<float>(1 / std::sqrt(column_noise[rank % cols]));
    sketch sketched{sum_in_turn(by_slot, order, scale, cols), {}};
    sketched.power = row_energies(sketched.sums.parts);
    for (float& power : sketched.power)
        power /= static_cast<float>(cols);
    return sketched;
}

std::vector<std::uint8_t> find_loud_rows(const sketch& sketched)
{
    const std::vector<float>& power = sketched.power;
    const int rows = sketched.sums.rows(), looks = sketched.sums.cols(),
              reach = std::max(8, rows / 16);
    const double factor =
        std::max(5.0, 1.5 * chance_level(looks, 1e-4 / rows) / chance_level(looks, 0.5));
    std::vector<std::uint8_t> loud(rows);
    std::vector<double> medians; // of each stretch, and of one more before and after
    for (int from = -reach; from < rows + reach; from += reach)
        medians.push_back(quantile({power.begin() + std::clamp(from, 0, rows - reach),
                                    power.begin() + std::clamp(from + reach, reach, rows)},
                                   0.5));
    for (int first = 0; first < rows; first += reach) {
        // The louder side decides, so that the edge of a filter is not taken for a tone.
        const double usual = std::max(medians[first / reach], medians[first / reach + 2]);
        for (int k = first; k < std::min(first + reach, rows); ++k)
            loud[k] = power[k] > factor * usual;
    }
    return loud;
}

std::optional<pooling> pool_entries(const round_solver& solver, const delay_grid& grid,
                                    const sketch& sketched,
                                    const std::vector<std::uint8_t>& set_aside, bool is_noise_known)
{
    const int rows = sketched.sums.rows();
    std::vector<float> weight(rows);
    along(0, rows, [&](int k) { weight[k] = set_aside[k] ? 0 : 1; });
    const double used = sum_along(0, rows, [&](int k) { return weight[k]; }),
                 power = sum_along(0, rows, [&](int k) { return weight[k] * sketched.power[k]; });
    const delay_model model = learn_delays(grid, sketched.sums, weight, delay_family::mirrored,
                                           std::min(static_cast<int>(used) / 2, 320));
    const double white = std::accumulate(model.noise.begin(), model.noise.end(), 0.0) /
                         static_cast<double>(model.noise.size());
    if (!model.complete || model.basis.size() == 0 ||
        (white > 1.5 && white > power / used / (is_noise_known ? 30 : 1.2)))
        return std::nullopt;

    pooling pooled;
    pooled.poles = model.poles;
    pooled.white = white * sketch_noise(solver, solver.state.reference) /
                   solver.state.noise[solver.state.reference];
    pooled.band = project_entries(solver.round.y, solver.round.rows, grid, model);
    const double level = solver.noise_known ? solver.level : pooled.white;
    drop_unneeded(model.spares, pooled.band, solver, std::max(level, pooled.white));
    pooled.signal = pooled_signal(solver, pooled.band, level);
    return pooled;
}

} // namespace gr::tddcal::core
