// SPDX-License-Identifier: GPL-3.0-or-later
#include "pole_atoms.h"

#include "../simd/vectorised.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

/// In row spacings. The rows cannot resolve a narrower pole, and short delays fit a wider one.
constexpr std::array pole_widths{0.5, 3.0};

/// Bounds the search time. More runs than this are scattered interference, not notches.
constexpr std::size_t max_run_count = 8;

} // namespace

std::vector<pole> list_candidate_poles(const delay_grid& grid, const std::vector<float>& weight)
{
    std::vector<double> centres;
    for (auto first = std::find(weight.begin(), weight.end(), 0.0F); first != weight.end();) {
        const auto end = std::find_if(first, weight.end(), [](float value) { return value > 0; });
        centres.push_back((grid.positions()[first - weight.begin()] +
                           grid.positions()[end - weight.begin() - 1]) /
                          2);
        first = std::find(end, weight.end(), 0.0F);
    }
    if (centres.size() > max_run_count)
        centres.clear();
    if (std::abs(grid.dc_position()) <
        grid.positions().back() + pole_widths.back() * grid.usual_step())
        centres.insert(centres.begin(), grid.dc_position());
    std::vector<pole> poles;
    for (const double centre : centres)
        for (const double width : pole_widths)
            poles.push_back({centre, width * grid.usual_step()});
    return poles;
}

columns<float> make_pole_atoms(const delay_grid& grid, const std::vector<pole>& poles,
                               const std::vector<float>& weight, int parts)
{
    const int row_count = grid.rows(), pole_count = static_cast<int>(poles.size());
    columns<float> atoms(row_count, 2 * parts * pole_count, 0);
    vectorised([&] {
        const float total_weight = sum_along(0, row_count, [&](int k) { return weight[k]; });
        for (int index = 0; index < pole_count; ++index) {
            float *odd = atoms[2 * index * parts], *even = atoms[(2 * index + 1) * parts];
            along(0, row_count,
                  [odd, even, position = grid.positions().data(), centre = poles[index].centre,
                   inverse_width = 1 / poles[index].width](int k) {
                      const auto offset =
                          static_cast<float>((position[k] - centre) * inverse_width);
                      even[k] = 1 / (1 + offset * offset);
                      odd[k] = offset * even[k];
                  });
            for (float* atom : {odd, even}) {
                const float energy =
                    sum_along(0, row_count, [&](int k) { return weight[k] * atom[k] * atom[k]; });
                along(0, row_count, [atom, scale = std::sqrt(total_weight / energy)](int k) {
                    atom[k] *= scale;
                });
            }
        }
    });
    return atoms;
}

} // namespace gr::tddcal::core
