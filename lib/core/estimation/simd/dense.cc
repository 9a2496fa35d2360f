// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/dense.cc"
#include <hwy/foreach_target.h>

#include "dense.h"
#include "transpose-inl.h"

#include <tbb/parallel_for.h>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

using V = float_lanes;
constexpr int width = lane_count<V>;

/// Adds the squares of each entry of the listed rows to its sum, reading memory in order.
template <typename W>
void add_squares(const samples& y, const int* rows, int count, double* sums)
{
    using T = scalar_of<W>;
    constexpr int lanes = lane_count<W>;
    const int values = 2 * y.entries(), whole = values / lanes;
    lane_array<W> total(whole + 1);
    for (int k = 0; k < count; k += 2) {
        const T *one = y.row<T>(rows[k]), *other = y.row<T>(rows[std::min(k + 1, count - 1)]);
        const T used = k + 1 < count;
        W* sum = total.data();
        for (; sum < total.data() + whole; ++sum, one += lanes, other += lanes)
            *sum += norm(load_as<W>(one)) + used * norm(load_as<W>(other));
        *sum += norm(load_some<W>(one, values % lanes)) +
                used * norm(load_some<W>(other, values % lanes));
    }
    const T* flat = reinterpret_cast<const T*>(total.data());
    for (std::size_t entry = 0; entry < static_cast<std::size_t>(y.entries()); ++entry)
        sums[entry] = flat[2 * entry] + flat[2 * entry + 1];
}

void square_rows(const samples& y, const int* rows, int count, double* sums)
{
    if (y.is_double)
        add_squares<double_lanes>(y, rows, count, sums);
    else
        add_squares<float_lanes>(y, rows, count, sums);
}

/// Sums `Vectors` vectors of columns of two rows over the receivers, in registers. Two rows at once
/// come from memory sooner, and share the weights.
template <int Vectors, typename In>
HWY_INLINE void fold_columns(const In* const* rows, const float* weight, int receivers, int length,
                             int first, int count, float* const* out)
{
    V sum[2][Vectors] = {};
    for (int at = first; at < receivers * length; at += length)
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
            const V scale = load_some<V>(weight + at + v * width, count);
#pragma GCC unroll 2
            for (int r = 0; r < 2; ++r) {
                const In* value = rows[r] + at + v * width;
                if (v * lane_bytes % 64 == 0)
                    __builtin_prefetch(value + 512, 0, 2);
                sum[r][v] += scale != 0 ? scale * load_some<V>(value, count) : V{};
            }
        }
    for (int r = 0; r < 2; ++r)
        for (int v = 0; v < Vectors; ++v)
            store_some(load_some<V>(out[r] + first + v * width, count) + sum[r][v],
                       out[r] + first + v * width, count);
}

template <typename In>
void fold_values(const samples& y, const int* listed, const float* weight, float* const* out)
{
    const int length = 2 * y.slots, together = std::max(256 / length, 2); // receivers
    for (int rx = 0; rx < y.receivers; rx += together, weight += together * length) {
        const In* rows[] = {y.row<In>(listed[0]) + rx * length, y.row<In>(listed[1]) + rx * length};
        const int taken = std::min(together, y.receivers - rx);
        int at = 0;
        for (; at + 4 * width <= length; at += 4 * width)
            fold_columns<4>(rows, weight, taken, length, at, width, out);
        for (; at < length; at += width)
            fold_columns<1>(rows, weight, taken, length, at, length - at, out);
    }
}

void fold_rows(const samples& y, const int* listed, int first, int end, const float* weight,
               columns<float>& out)
{
    matrix<float> folded(row_step, out.cols());
    for (int one = 0, other = row_step / 2; other < row_step; ++one, ++other) {
        const int pair[] = {listed[std::min(first + one, end - 1)],
                            listed[std::min(first + other, end - 1)]};
        float* sums[] = {folded.row(one), folded.row(other)};
        (y.is_double ? fold_values<double> : fold_values<float>)(y, pair, weight, sums);
    }
    for (int row = first; row < end; row += width) {
        const float* rows[width];
        for (int lane = 0; lane < width; ++lane)
            rows[lane] = folded.row(row - first + lane);
        each_tile<V>(rows, out.cols(), [&](const V* tile, int at) HWY_ATTR {
            for (int part = at; part < std::min(at + width, out.cols()); ++part)
                store_some(tile[part - at], out[part] + row, end - row);
        });
    }
}

template <int... Lane>
HWY_INLINE V swap_parts(V x, std::integer_sequence<int, Lane...> /*lanes*/)
{
    return __builtin_shufflevector(x, x, (Lane ^ 1)...);
}

/// Takes two rows at a time, and fetches the next two meanwhile.
template <typename In>
void sum_values(const samples& y, const row_sums& sums, int sum, int first, int count, float* out)
{
    V sign;
    for (int lane = 0; lane < width; ++lane)
        sign[lane] = lane % 2 ? 1 : -1;
    std::fill_n(out, count, 0);
    const int end = sums.starts[sum + 1], last = sums.starts.back() - 1;
    const auto row = [&](int term) { return y.row<In>(sums.rows[std::min(term, last)]) + first; };
    for (int term = sums.starts[sum]; term < end; term += 2) {
        const int second = std::min(term + 1, end - 1);
        const In *one = row(term), *other = row(second);
        const In *next = row(second + 1), *next_other = row(second + 2);
        const cf32 a = sums.factors[term], b = second > term ? sums.factors[second] : 0;
        const auto add = [&](int at, int left) HWY_ATTR {
            const V x = load_some<V>(one + at, left), z = load_some<V>(other + at, left);
            const V across =
                swap_parts(x * a.imag() + z * b.imag(), std::make_integer_sequence<int, width>());
            store_some(load_some<V>(out + at, left) + x * a.real() + z * b.real() + across * sign,
                       out + at, left);
        };
        int at = 0;
        for (constexpr int line = 16; at + line <= count; at += line) {
            __builtin_prefetch(next + at, 0, 2);
            __builtin_prefetch(next_other + at, 0, 2);
            for (int part = 0; part < line; part += width)
                add(at + part, width);
        }
        for (; at < count; at += width)
            add(at, count - at);
    }
}

void sum_terms(const samples& y, const row_sums& sums, int sum, int first, int count, float* out)
{
    (y.is_double ? sum_values<double> : sum_values<float>)(y, sums, sum, first, count, out);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(square_rows);
HWY_EXPORT(fold_rows);
HWY_EXPORT(sum_terms);

matrix<double> entry_power(const samples& y, const std::vector<int>& rows)
{
    // The shares are fixed, so that no sum depends on the number of threads.
    const int count = static_cast<int>(rows.size()), shares = std::clamp(count / 32, 1, 8);
    matrix<double> sums(shares, y.entries()), power(y.receivers, y.slots);
    tbb::parallel_for(0, shares, [&](int share) {
        const int first = share * count / shares, end = (share + 1) * count / shares;
        HWY_DYNAMIC_DISPATCH(square_rows)(y, rows.data() + first, end - first, sums.row(share));
    });
    for (int share = 0; share < shares; ++share)
        for (int entry = 0; entry < y.entries(); ++entry)
            power.data()[entry] += sums(share, entry) * (1.0 / count);
    return power;
}

complex_columns<float> fold_receivers(const samples& y, const std::vector<int>& rows,
                                      const matrix<float>& weight)
{
    const auto paired = hwy::AllocateAligned<float>(2 * weight.size());
    if (!paired)
        throw std::bad_alloc();
    for (std::size_t value = 0; value < 2 * weight.size(); ++value)
        paired[value] = weight.data()[value / 2];
    const int count = static_cast<int>(rows.size());
    complex_columns<float> folded(count, y.slots);
    tbb::parallel_for(0, count, row_step, [&](int first) {
        HWY_DYNAMIC_DISPATCH(fold_rows)
        (y, rows.data(), first, std::min(first + row_step, count), paired.get(), folded.parts);
    });
    return folded;
}

void sum_rows(const samples& y, const row_sums& sums, int sum, int first, int count, float* out)
{
    HWY_DYNAMIC_DISPATCH(sum_terms)(y, sums, sum, first, count, out);
}

} // namespace gr::tddcal::core
#endif
