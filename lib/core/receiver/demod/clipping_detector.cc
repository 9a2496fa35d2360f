// SPDX-License-Identifier: GPL-3.0-or-later
#include "clipping_detector.h"

#include "receiver/kernels.h"

#include <Eigen/Core>

namespace gr::tddcal::core
{
namespace
{
/// How often the symmetry of a pilot symbol repeats a value without any clipping.
constexpr int symmetric_repeat_count = 4;

/// Values that differ by less, relatively, are one level: a few units in the last place.
constexpr float level_tolerance = 1e-6F;

/// The histogram's counts at the largest value and at the next level below it. A coarse converter
/// also repeats its largest value, but gives the next level more often still.
struct top_level_counts {
    Eigen::Index top = 0, next = 0;

    /// Adds one rail. The level below is only searched for if the top one repeats.
    template <typename Values>
    void add(const Values& values)
    {
        const auto get_threshold = [](float level) {
            return level - level_tolerance * std::abs(level);
        };
        const float top_level = values.maxCoeff(), threshold = get_threshold(top_level);
        const Eigen::Index top_count = (values >= threshold).count();
        if (top_count <= 1 || top_level == 0)
            return;
        const float next_level = (values < threshold).select(values, -HUGE_VALF).maxCoeff();
        top += top_count;
        if (top_count < values.size())
            next += (values >= get_threshold(next_level)).count() - top_count;
    }

    bool shows_clipping() const { return top > 2 * next + symmetric_repeat_count; }
};
} // namespace

bool is_clipped(const cf32* samples, int count, std::vector<float>& scratch)
{
    scratch.resize(count);
    kernels::powers(samples, scratch.data(), count);
    top_level_counts magnitude, symmetric, rails;
    magnitude.add(Eigen::Map<const Eigen::ArrayXf>(scratch.data(), count));
    if (magnitude.shows_clipping())
        return true;

    const Eigen::Map<const Eigen::ArrayXf> parts(reinterpret_cast<const float*>(samples),
                                                 2 * count);
    symmetric.add(parts.abs());
    if (symmetric.shows_clipping())
        return true;

    // Two's complement, a DC offset or an I/Q correction after the converter separate the rails.
    Eigen::Map<Eigen::ArrayXf> rail(scratch.data(), count);
    for (const int part : {0, 1}) {
        rail = parts(Eigen::seqN(part, count, 2));
        rails.add(rail);
        rails.add(-rail);
    }
    return rails.top > 2 * symmetric_repeat_count && rails.shows_clipping();
}

} // namespace gr::tddcal::core
