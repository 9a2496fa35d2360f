// SPDX-License-Identifier: GPL-3.0-or-later
#include "statement.h"

#include "estimation/log_variance.h"
#include "estimation/parallel.h"
#include "estimation/statistics.h"

namespace gr::tddcal::core
{
namespace
{

/// Calls work(row, col) in an order that suits both matrices and columns.
template <typename Work>
void in_tiles(int rows, int cols, const Work& work)
{
    constexpr int height = 8;
    in_strips(rows, cols, [&](int first, int end) {
        for (; first < end; first += height)
            for (int col = 0; col < cols; ++col)
                for (int row = first; row < std::min(first + height, end); ++row)
                    work(row, col);
    });
}

/// For an estimate without an error budget, any variance above its noise bound may be systematic.
std::shared_ptr<const evidence> infer_evidence(const estimate& round)
{
    std::vector<double> noise_fractions;
    for (std::size_t index = 0; index < round.bound.size(); ++index)
        if (const double ratio = round.bound.data()[index] / round.std.data()[index]; ratio > 0)
            noise_fractions.push_back(std::min(ratio * ratio, 1.0));
    auto inferred = std::make_shared<evidence>();
    inferred->lasting_share = noise_fractions.empty() ? 0 : 1 - quantile(noise_fractions, 0.5);
    return inferred;
}

} // namespace

statement::statement(const estimate& round)
    : f(round.rows(), round.antennas()), variance(rows(), antennas()), bound(rows(), antennas()),
      converged(round.converged), usable(round.usable), frequencies(round.frequencies),
      reference(round.reference), channel_row(round.channel_row), rounds(round.rounds),
      is_band(round.method == "sbl" && !frequencies.empty()),
      evidence(round.evidence ? round.evidence : infer_evidence(round))
{
    in_tiles(rows(), antennas(), [&](int k, int j) {
        const cf64 value = round.f(k, j);
        const double scale = 1 / std::norm(value);
        f[j].set(k, value);
        variance(k, j) = static_cast<float>(std::norm(round.std(k, j)) * scale);
        bound(k, j) =
            round.bound.empty() ? 0 : static_cast<float>(std::norm(round.bound(k, j)) * scale);
    });
    separate_chains();
}

void statement::separate_chains()
{
    chain = {rows(), antennas()};
    in_strips(rows(), antennas(), [&](int first, int end) {
        float* least = chain[reference];
        std::fill(least + first, least + end, HUGE_VALF);
        for (int j = 0; j < antennas(); ++j)
            if (j != reference)
                along(first, end,
                      [&, both = variance[j], own = chain[j], is_usable = usable[j]](int k) {
                          const float value = both[k], so_far = least[k];
                          own[k] = (is_usable & converged[k]) && value >= 0
                                       ? std::max(value, 1e-30F)
                                       : HUGE_VALF;
                          least[k] = own[k] < so_far ? own[k] : so_far;
                      });
        along(first, end,
              [least, share = antennas() > 2 ? 0.7F : 0.5F](int k) { least[k] *= share; });
        for (int j = 0; j < antennas(); ++j)
            if (j != reference)
                along(first, end, [least, own = chain[j]](int k) {
                    own[k] -= least[k] < HUGE_VALF ? least[k] : 0;
                });
    });
}

void statement::write(estimate& result, const columns<float>& stated_variance) const
{
    columns<float> error(rows(), antennas()), least(rows(), antennas());
    if (result.bound.empty())
        result.bound = {rows(), antennas()};
    each_column(rows(), antennas(), [&](int j) {
        along(0, rows(), [&, own = f[j]](int k) {
            const auto power = static_cast<float>(std::norm(own[k]));
            error(k, j) = rms_of(stated_variance(k, j), power);
            least(k, j) = rms_of(bound(k, j), power);
        });
    });
    in_tiles(rows(), antennas(), [&](int k, int j) {
        result.f(k, j) = f(k, j);
        result.std(k, j) = error(k, j);
        result.bound(k, j) = least(k, j);
    });
}

} // namespace gr::tddcal::core
