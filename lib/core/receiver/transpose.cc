// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimation/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/transpose.cc"
#include <hwy/foreach_target.h>

#include "estimation/simd/transpose-inl.h"
#include "kernels.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

void part_columns(const cf32* x, int rows, int cols, cf32* const* out)
{
    using V = double_lanes; // a lane carries one complex value
    constexpr int width = lane_count<V>;
    const std::size_t stride = cols;
    const int whole_rows = rows / width * width, whole_cols = cols / width * width;
    for (int first = 0; first < whole_cols; first += width) {
        cf32 *to[width], *next[width];
        for (int c = 0; c < width; ++c) {
            const int later = first + width + c;
            to[c] = out[first + c];
            next[c] = later < cols ? out[later] : out[later % cols] + rows;
        }
        const cf32* ahead = x + rows * stride + static_cast<std::size_t>(first) * rows;
        for (int r = 0; r < whole_rows; r += width) {
            V tile[width];
#pragma GCC unroll 8
            for (int lane = 0; lane < width; ++lane) {
                std::memcpy(tile + lane, x + (r + lane) * stride + first, sizeof(V));
                __builtin_prefetch(next[lane] + r);
                __builtin_prefetch(ahead + (r + lane) * width, 0, 2);
            }
            transpose(tile);
#pragma GCC unroll 8
            for (int c = 0; c < width; ++c)
                std::memcpy(static_cast<void*>(to[c] + r), tile + c, sizeof(V));
        }
    }
    for (int c = 0; c < cols; ++c) {
        const int done = c < whole_cols ? whole_rows : 0;
        kernels::copy_strided(x + done * stride + c, stride, out[c] + done, rows - done);
    }
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(part_columns);

void kernels::transpose(const cf32* x, int rows, int cols, cf32* const* out)
{
    HWY_DYNAMIC_DISPATCH(part_columns)(x, rows, cols, out);
}

} // namespace gr::tddcal::core
#endif
