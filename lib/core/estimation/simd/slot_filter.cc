// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/slot_filter.cc"
#include <hwy/foreach_target.h>

#include "lanes-inl.h"
#include "slot_filter.h"

#include <tbb/parallel_for.h>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Each vector of output columns sums only the slots that reach it. A line is one receiver's row.
template <typename V>
class slot_filter
{
    using T = scalar_of<V>;
    static constexpr int width = lane_count<V>, together = 5;

public:
    explicit slot_filter(const matrix<cf64>& filter)
        : d_in(2 * filter.rows()), d_out(2 * filter.cols()), d_reach((d_out + width - 1) / width),
          d_taps(static_cast<int>(d_reach.size()), filter.rows())
    {
        for (int vector = 0, at = 0; at < d_out; ++vector, at += width)
            for (int slot = 0; slot < filter.rows(); ++slot) {
                cplx<V> tap;
                for (int lane = 0; lane < width && at + lane < d_out; ++lane) {
                    const cf64 value = filter(slot, (at + lane) / 2);
                    tap.re[lane] = static_cast<T>(lane % 2 ? value.imag() : value.real());
                    tap.im[lane] = static_cast<T>(lane % 2 ? value.real() : -value.imag());
                }
                if (!any(norm(tap) != 0))
                    continue;
                reach& own = d_reach[vector];
                d_taps(vector, static_cast<int>(own.slots.size())) = tap;
                own.slots.push_back(slot);
                own.is_partial = own.is_partial || any(norm(tap) == 0);
            }
    }

    void apply(const T* from, std::size_t lines, T* to) const
    {
        for (std::size_t first = 0; first < lines; first += together) {
            const T* line[together];
            T* out[together];
            for (int r = 0; r < together; ++r) {
                line[r] = from + std::min(first + r, lines - 1) * d_in;
                out[r] = to + std::min(first + r, lines - 1) * d_out;
            }
            for (int vector = 0; vector * width < d_out; ++vector)
                d_reach[vector].is_partial ? apply_tile<true>(line, vector, out)
                                           : apply_tile<false>(line, vector, out);
        }
    }

private:
    struct reach {
        std::vector<int> slots;
        bool is_partial = false; ///< some slot misses some lane
    };

    /// Adding only where a tap reaches keeps a NaN within its own group.
    template <bool Partial>
    HWY_INLINE void apply_tile(const T* const* line, int vector, T* const* out) const
    {
        const int at = vector * width;
        const cplx<V>* tap = d_taps.row(vector);
        V of_real[together] = {}, of_imaginary[together] = {};
        for (const int slot : d_reach[vector].slots) {
            const mask_of<V> reached = Partial ? norm(*tap) != 0 : ~mask_of<V>{};
#pragma GCC unroll 5
            for (int r = 0; r < together; ++r) {
                const T* value = line[r] + 2 * slot;
                of_real[r] = reached ? of_real[r] + tap->re * value[0] : of_real[r];
                of_imaginary[r] = reached ? of_imaginary[r] + tap->im * value[1] : of_imaginary[r];
            }
            ++tap;
        }
#pragma GCC unroll 5
        for (int r = 0; r < together; ++r) {
            __builtin_prefetch(line[r] + 2 * together * d_in + at);
            __builtin_prefetch(out[r] + 2 * together * d_out + at, 1);
            store_some(of_real[r] + of_imaginary[r], out[r] + at, d_out - at);
        }
    }

    int d_in, d_out; // real values in a line
    std::vector<reach> d_reach;
    lane_matrix<cplx<V>> d_taps; // what a slot's real and imaginary part each add
};

template <typename V>
void filter_as(const samples& y, int first_row, int end_row, const matrix<cf64>& filter, void* out)
{
    using T = scalar_of<V>;
    const std::size_t receivers = y.receivers;
    slot_filter<V>(filter).apply(y.row<T>(first_row), (end_row - first_row) * receivers,
                                 static_cast<T*>(out) + first_row * receivers * 2 * filter.cols());
}

void filter_rows(const samples& y, int first_row, int end_row, const matrix<cf64>& filter,
                 void* out)
{
    (y.is_double ? filter_as<double_lanes> : filter_as<float_lanes>)(y, first_row, end_row, filter,
                                                                     out);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(filter_rows);

void filter_slots(const samples& y, int rows, const matrix<cf64>& filter, void* out)
{
    constexpr int step = 64; // rows that are worth laying out the taps for
    tbb::parallel_for(0, rows, step, [&](int first) {
        HWY_DYNAMIC_DISPATCH(filter_rows)(y, first, std::min(first + step, rows), filter, out);
    });
}

} // namespace gr::tddcal::core
#endif
