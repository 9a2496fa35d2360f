// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_RUN_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_RUN_BLOCK_INL_H
#undef TDDCAL_RUN_BLOCK_INL_H
#else
#define TDDCAL_RUN_BLOCK_INL_H
#endif

#include "../columns.h"
#include "transpose-inl.h"

#include <array>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Consecutive runs of rows, one in each lane. Lanes past the last run repeat it. Values are held
/// as (offset in the run, column), for a whole number of vectors of offsets.
template <typename V>
struct run_block {
    static constexpr int width = lane_count<V>;

    run_block(const std::vector<int>& runs, int first_run)
    {
        for (int lane = 0; lane < width; ++lane) {
            const int run = std::min(first_run + lane, static_cast<int>(runs.size()) - 2);
            first[lane] = runs[run];
            length[lane] = runs[run + 1] - runs[run];
            is_new[lane] = run == first_run + lane;
            longest = std::max(longest, length[lane]);
            end = runs[run + 1];
        }
    }

    /// Past the end of its run, a lane gets the rows that follow.
    void load(const columns<double>& from, lane_matrix<V>& values) const
    {
        const std::size_t stride = values.stride();
        for (int offset = 0; offset < longest; offset += width) {
            const std::array<int, width> rows = rows_at(offset);
            for (int col = 0, cols = from.cols(), limit = from.rows(); col < cols; ++col) {
                const double* const column = from[col];
                V tile[width], *out = &values(offset, col);
#pragma GCC unroll 16
                for (int lane = 0; lane < width; ++lane)
                    tile[lane] = load_some<V>(column + rows[lane], limit - rows[lane]);
                transpose(tile);
#pragma GCC unroll 16
                for (int step = 0; step < width; ++step)
                    out[step * stride] = tile[step];
            }
        }
    }

    void store(const lane_matrix<V>& values, columns<float>& to) const
    {
        write(to, [&](int col, int offset, V* tile) HWY_ATTR {
#pragma GCC unroll 16
            for (int step = 0; step < width; ++step)
                tile[step] = values(offset + step, col);
            transpose(tile);
        });
    }

    /// Gives all rows of a run the same values.
    void store(const V* values, columns<float>& to) const
    {
        write(to, [&](int col, int /*offset*/, V* tile) HWY_ATTR {
#pragma GCC unroll 16
            for (int lane = 0; lane < width; ++lane)
                tile[lane] = reinterpret_cast<const scalar_of<V>*>(values + col)[lane] - V{};
        });
    }

    std::array<int, width> first{}, length{};
    std::array<bool, width> is_new{};
    int longest = 0, end = 0;

private:
    /// In this order, what a vector writes past the end of its run is put right by a later one.
    template <typename Fill>
    HWY_INLINE void write(columns<float>& to, Fill fill) const
    {
        for (int offset = (longest - 1) / width * width; offset >= 0; offset -= width) {
            const std::array<int, width> rows = rows_at(offset);
            const int cols = to.cols(), limit = end;
            for (int col = 0; col < cols; ++col) {
                float* const column = to[col];
                V tile[width];
                fill(col, offset, tile);
#pragma GCC unroll 16
                for (int lane = 0; lane < width; ++lane)
                    store_some(tile[lane], column + rows[lane], limit - rows[lane]);
            }
        }
    }

    std::array<int, width> rows_at(int offset) const
    {
        std::array<int, width> rows;
        for (int lane = 0; lane < width; ++lane)
            rows[lane] = std::min(first[lane] + offset, end);
        return rows;
    }
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
