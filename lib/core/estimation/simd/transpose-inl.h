// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_TRANSPOSE_INL_H
#undef TDDCAL_TRANSPOSE_INL_H
#else
#define TDDCAL_TRANSPOSE_INL_H
#endif

#include "lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Interleaves the low or the high halves of each group of `Group` lanes, `Step` lanes at a time.
template <int Group, int Step, int Half, typename V, int... Lane>
HWY_INLINE V interleave(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/)
{
    return __builtin_shufflevector(a, b,
                                   (Lane / Group * Group + Half * Group / 2 +
                                    Lane % Group / (2 * Step) * Step + Lane % Step +
                                    Lane / Step % 2 * lane_count<V>)...);
}

/// Perfect shuffles among `Count` vectors that lie `Step` apart transpose their groups of lanes.
template <int Count, int Step, int Stage = 1, typename V>
HWY_INLINE void shuffle_stages(V* tile)
{
    if constexpr (Stage < Count) {
        constexpr std::make_integer_sequence<int, lane_count<V>> lanes;
        V next[Count];
#pragma GCC unroll 2
        for (int i = 0; i < Count / 2; ++i) {
            const V a = tile[i * Step], b = tile[(i + Count / 2) * Step];
            next[2 * i] = interleave<Count * Step, Step, 0>(a, b, lanes);
            next[2 * i + 1] = interleave<Count * Step, Step, 1>(a, b, lanes);
        }
#pragma GCC unroll 4
        for (int i = 0; i < Count; ++i)
            tile[i * Step] = next[i];
        shuffle_stages<Count, Step, 2 * Stage>(tile);
    }
}

/// Transposes a square tile: first within each 16 bytes, where shuffles are cheap, then among them.
template <typename V>
HWY_INLINE void transpose(V* tile)
{
    constexpr int inner = 16 / sizeof(scalar_of<V>), outer = lane_count<V> / inner;
#pragma GCC unroll 4
    for (int first = 0; first < lane_count<V>; first += inner)
        shuffle_stages<inner, 1>(tile + first);
#pragma GCC unroll 4
    for (int first = 0; first < inner; ++first)
        shuffle_stages<outer, inner>(tile + first);
}

/// 16 bytes of `Inner` values from every `Inner`th row. Loading them apart spares the shuffles
/// among them.
template <typename V, int Inner, typename In>
HWY_INLINE V load_pieces(const In* const* rows, int at)
{
    if constexpr (lane_count<V> == Inner) {
        return load_as<V>(*rows + at);
    } else {
        using half = half_of<V>;
        return join(load_pieces<half, Inner>(rows, at),
                    load_pieces<half, Inner>(rows + lane_count<half>, at));
    }
}

/// Calls use(tile, at) with a square of values from `at` on, with one of the rows in each lane.
/// Past `count` values it holds zeros.
template <typename V, typename In, typename Use>
HWY_INLINE void each_tile(const In* const* rows, int count, Use use)
{
    constexpr int width = lane_count<V>;
    int at = 0;
    for (; at + width <= count; at += width) {
        V tile[width];
        if (at % (64 / sizeof(In)) == 0)
#pragma GCC unroll 16
            for (int lane = 0; lane < width; ++lane)
                __builtin_prefetch(rows[lane] + at + 128, 0, 2); // the rows share sets of L1
        constexpr int inner = 16 / sizeof(scalar_of<V>);
#pragma GCC unroll 4
        for (int first = 0; first < width; first += inner) {
#pragma GCC unroll 4
            for (int row = 0; row < inner; ++row)
                tile[first + row] = load_pieces<V, inner>(rows + row, at + first);
            shuffle_stages<inner, 1>(tile + first);
        }
        use(tile, at);
    }
    if (at == count)
        return;
    V tile[width] = {};
    for (int lane = 0; lane < width; ++lane)
        for (int value = 0; at + value < count; ++value)
            tile[value][lane] = static_cast<scalar_of<V>>(rows[lane][at + value]);
    use(tile, at);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
