// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/product.cc"
#include <hwy/foreach_target.h>

#include "lanes-inl.h"
#include "product.h"

#include <array>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{
namespace
{

using V = float_lanes;
constexpr int width = lane_count<V>;

/// The piece of the right matrix that stays in the first cache while the left one passes by.
constexpr int panel_rows = 32, panel_cols = 128;

/// Adds the tile of the product from row `first` and column `at` on. Inlined, its sums would not
/// all stay in registers.
template <int Rows, int Vectors>
HWY_NOINLINE void add_tile(const strided& left, const dense_rows& right, int first, int at,
                           float* out, std::size_t out_stride)
{
    const std::size_t row_stride = left.row_stride, col_stride = left.col_stride;
    const float *factor = left.data + first * row_stride, *row = right.data + at,
                *end = row + right.rows * right.stride;
    V sum[Rows][Vectors] = {};
    do {
#pragma GCC unroll 12
        for (int r = 0; r < Rows; ++r)
#pragma GCC unroll 4
            for (int v = 0; v < Vectors; ++v)
                sum[r][v] += factor[r * row_stride] * load_as<V>(row + v * width);
        factor += col_stride;
    } while ((row += right.stride) < end);
    out += first * out_stride + at;
#pragma GCC unroll 12
    for (int r = 0; r < Rows; ++r, out += out_stride)
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
            store_some(load_as<V>(out + v * width) + sum[r][v], out + v * width, width);
}

/// Adds as many tiles of each height as fit, over columns that are whole pairs of vectors.
template <int Rows = vector_registers * 3 / 8>
void add_panel(const strided& left, const dense_rows& right, int first, float* out,
               std::size_t out_stride)
{
    for (; first + Rows <= left.rows; first += Rows) {
        int at = 0;
        for (; Rows <= 2 && at + 4 * width <= right.cols; at += 4 * width)
            add_tile<std::min(Rows, 2), 4>(left, right, first, at, out, out_stride);
        for (; at < right.cols; at += 2 * width)
            add_tile<Rows, 2>(left, right, first, at, out, out_stride);
    }
    if constexpr (Rows > 1)
        add_panel<(Rows > 2 ? Rows - 2 : 1)>(left, right, first, out, out_stride);
}

/// The dot products of up to three rows with up to four others.
template <int Left>
HWY_NOINLINE void dot_tile(const dense_rows& left, int first_left, const dense_rows& right,
                           int first_right, float* out, std::size_t left_step,
                           std::size_t right_step)
{
    constexpr int Right = 4;
    const float *one = left.data + first_left * left.stride, *other[Right];
    for (int c = 0; c < Right; ++c)
        other[c] = right.data + std::min(first_right + c, right.rows - 1) * right.stride;
    V sum[Left][Right] = {};
    int at = 0;
    do {
#pragma GCC unroll 4
        for (int c = 0; c < Right; ++c)
#pragma GCC unroll 3
            for (int r = 0; r < Left; ++r)
                sum[r][c] += load_as<V>(one + r * left.stride + at) * load_as<V>(other[c] + at);
    } while ((at += width) < left.cols);
    float totals[Left][Right];
#pragma GCC unroll 12
    for (int index = 0; index < Left * Right; ++index)
        totals[index / Right][index % Right] = lane_sum(sum[index / Right][index % Right]);
    for (int r = 0; r < Left; ++r)
        for (int c = 0; c < std::min(Right, right.rows - first_right); ++c)
            out[(first_left + r) * left_step + (first_right + c) * right_step] = totals[r][c];
}

} // namespace

void multiply_rows(strided left, const dense_rows& right, float* out, std::size_t out_stride)
{
    for (int first = 0; first < right.rows;
         first += panel_rows, left.data += panel_rows * left.col_stride)
        for (int at = 0; at < right.cols; at += panel_cols)
            add_panel(left,
                      {right.data + first * right.stride + at,
                       std::min(panel_rows, right.rows - first),
                       std::min(panel_cols, right.cols - at), right.stride},
                      0, out + at, out_stride);
}

void dot_all_rows(const dense_rows& few, const dense_rows& many, float* out, std::size_t few_step,
                  std::size_t many_step)
{
    constexpr std::array tiles{dot_tile<1>, dot_tile<2>, dot_tile<3>};
    for (int r = 0; r < few.rows; r += 3)
        for (int c = 0; c < many.rows; c += 4)
            tiles[std::min(few.rows - r, 3) - 1](few, r, many, c, out, few_step, many_step);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(multiply_rows);
HWY_EXPORT(dot_all_rows);

void add_product(const strided& left, const dense_rows& right, float* out, std::size_t out_stride)
{
    HWY_DYNAMIC_DISPATCH(multiply_rows)(left, right, out, out_stride);
}

matrix<float> dot_rows(const dense_rows& left, const dense_rows& right)
{
    auto products = matrix<float>::unfilled(left.rows, right.rows);
    if (left.rows <= right.rows)
        HWY_DYNAMIC_DISPATCH(dot_all_rows)(left, right, products.data(), right.rows, 1);
    else
        HWY_DYNAMIC_DISPATCH(dot_all_rows)(right, left, products.data(), 1, right.rows);
    return products;
}

} // namespace gr::tddcal::core
#endif
