// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/kernels.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::kernels::HWY_NAMESPACE
{
namespace hn = hwy::HWY_NAMESPACE;
using tag = hn::CappedTag<float, width>;
using lanes = hn::Vec<tag>;

HWY_INLINE float total(lanes value) { return hn::GetLane(hn::SumOfLanes(tag(), value)); }
HWY_INLINE float largest(lanes value) { return hn::GetLane(hn::MaxOfLanes(tag(), value)); }
HWY_INLINE int step() { return static_cast<int>(hn::Lanes(tag())); }

HWY_INLINE void load(const cf32* source, lanes& re, lanes& im)
{
    hn::LoadInterleaved2(tag(), reinterpret_cast<const float*>(source), re, im);
}

HWY_INLINE void store(lanes re, lanes im, cf32* target)
{
    hn::StoreInterleaved2(re, im, tag(), reinterpret_cast<float*>(target));
}

HWY_INLINE lanes dot(lanes a_re, lanes a_im, lanes b_re, lanes b_im)
{
    return hn::MulAdd(a_re, b_re, hn::Mul(a_im, b_im));
}

/// Im(a conj(b))
HWY_INLINE lanes cross(lanes a_re, lanes a_im, lanes b_re, lanes b_im)
{
    return hn::MulSub(a_im, b_re, hn::Mul(a_re, b_im));
}

HWY_INLINE void load_product(const cf32* source, lanes w_re, lanes w_im, lanes& re, lanes& im)
{
    lanes x_re, x_im;
    load(source, x_re, x_im);
    re = hn::MulSub(x_re, w_re, hn::Mul(x_im, w_im));
    im = hn::MulAdd(x_re, w_im, hn::Mul(x_im, w_re));
}

pair_sums sum_pair(const cf32* x, const cf32* y, cf32 origin, int count)
{
    const lanes o_re = hn::Set(tag(), origin.real()), o_im = hn::Set(tag(), origin.imag());
    lanes p_re = hn::Zero(tag()), p_im = p_re, energy = p_re;
    lanes sx_re = p_re, sx_im = p_re, sy_re = p_re, sy_im = p_re;
    for (int n = 0; n < count; n += step()) {
        lanes x_re, x_im, y_re, y_im;
        load(x + n, x_re, x_im);
        load(y + n, y_re, y_im);
        x_re = hn::Sub(x_re, o_re), x_im = hn::Sub(x_im, o_im);
        y_re = hn::Sub(y_re, o_re), y_im = hn::Sub(y_im, o_im);
        p_re = hn::Add(p_re, dot(y_re, y_im, x_re, x_im));
        p_im = hn::Add(p_im, cross(y_re, y_im, x_re, x_im));
        energy = hn::Add(energy, hn::Add(dot(x_re, x_im, x_re, x_im), dot(y_re, y_im, y_re, y_im)));
        sx_re = hn::Add(sx_re, x_re), sx_im = hn::Add(sx_im, x_im);
        sy_re = hn::Add(sy_re, y_re), sy_im = hn::Add(sy_im, y_im);
    }
    return {{total(p_re), total(p_im)},
            {total(sx_re), total(sx_im)},
            {total(sy_re), total(sy_im)},
            total(energy)};
}

masked_sums sum_masked(const cf32* x, const cf32* y, const float* mask, int count)
{
    lanes x_re = hn::Zero(tag()), x_im = x_re, y_re = x_re, y_im = x_re, all = x_re;
    int n = 0;
    for (; n + step() <= count; n += step()) {
        const lanes mask_lanes = hn::LoadU(tag(), mask + n);
        lanes re, im;
        load(x + n, re, im);
        x_re = hn::MulAdd(mask_lanes, re, x_re), x_im = hn::MulAdd(mask_lanes, im, x_im);
        load(y + n, re, im);
        y_re = hn::MulAdd(mask_lanes, re, y_re), y_im = hn::MulAdd(mask_lanes, im, y_im);
        all = hn::Add(all, mask_lanes);
    }
    masked_sums sums{{total(x_re), total(x_im)}, {total(y_re), total(y_im)}, total(all)};
    for (; n < count; ++n) {
        sums.x += mask[n] * x[n];
        sums.y += mask[n] * y[n];
        sums.count += mask[n];
    }
    return sums;
}

#if HWY_TARGET != HWY_SCALAR
/// Works on real and imaginary parts as they lie, in turn: parting them would take longer than the
/// arithmetic. Returns the first bin that it has left.
HWY_INLINE int combine_vectors(const half_spectra bins, cf32 back, int n, int end, half_sums& sums)
{
    const auto read = [](const cf32* x)
                          HWY_ATTR { return hn::LoadU(tag(), reinterpret_cast<const float*>(x)); };
    const auto twice =
        hn::IndicesFromVec(tag(), hn::ShiftRight<1>(hn::Iota(hn::RebindToSigned<tag>(), 0)));
    const auto for_both_parts = [&](const float* x) HWY_ATTR {
        return hn::TableLookupLanes(hn::ZeroExtendVector(tag(), hn::LoadU(hn::Half<tag>(), x)),
                                    twice);
    };
    const lanes sign = hn::OddEven(hn::Set(tag(), 1), hn::Set(tag(), -1));
    const auto times = [](lanes x, lanes along, lanes across) HWY_ATTR {
        return hn::MulAdd(x, along, hn::Mul(hn::Reverse2(tag(), x), across));
    };
    const lanes back_along = hn::Set(tag(), back.real()),
                back_across = hn::Mul(hn::Set(tag(), back.imag()), sign);
    lanes energy = hn::Zero(tag()), imbalance = energy, along = energy, across = energy;
    for (; n + step() / 2 <= end; n += step() / 2) {
        const lanes w = read(bins.weight + n), mask_lanes = for_both_parts(bins.mask + n);
        const lanes w_along = hn::DupEven(w), w_across = hn::Mul(hn::DupOdd(w), sign);
        const lanes u = times(read(bins.first + n), w_along, w_across);
        const lanes v =
            times(times(read(bins.second + n), back_along, back_across), w_along, w_across);
        const lanes z = hn::Add(u, v), masked_v = hn::Mul(mask_lanes, v),
                    masked_z = hn::Mul(mask_lanes, z);
        hn::StoreU(z, tag(), reinterpret_cast<float*>(bins.sum + n));
        hn::StoreU(hn::Mul(z, for_both_parts(bins.taper + n)), tag(),
                   reinterpret_cast<float*>(bins.tapered + n));
        energy = hn::MulAdd(masked_z, z, energy);
        imbalance = hn::MulAdd(masked_z, hn::Sub(v, u), imbalance);
        along = hn::MulAdd(masked_v, u, along);
        across = hn::MulAdd(masked_v, hn::Reverse2(tag(), u), across);
    }
    sums.energy += total(energy);
    sums.imbalance += total(imbalance);
    sums.rotation += cf32(total(along), total(hn::Mul(across, sign)));
    return n;
}
#endif

void combine_halves(const half_spectra& bins, cf32 back, int first, int end, half_sums& sums)
{
#if HWY_TARGET != HWY_SCALAR
    first = combine_vectors(bins, back, first, end, sums);
#endif
    for (int n = first; n < end; ++n) {
        const cf32 u = bins.first[n] * bins.weight[n], v = bins.second[n] * bins.weight[n] * back;
        bins.sum[n] = u + v;
        bins.tapered[n] = bins.sum[n] * bins.taper[n];
        sums.energy += bins.mask[n] * std::norm(bins.sum[n]);
        sums.imbalance += bins.mask[n] * (std::norm(v) - std::norm(u));
        sums.rotation += bins.mask[n] * v * std::conj(u);
    }
}

int powers(const cf32* x, float* out, int count)
{
    lanes best = hn::Zero(tag()), best_index = best, index = hn::Iota(tag(), 0);
    int n = 0;
    for (; n + step() <= count; n += step()) {
        lanes re, im;
        load(x + n, re, im);
        const lanes power = dot(re, im, re, im);
        hn::StoreU(power, tag(), out + n);
        const auto better = hn::Gt(power, best);
        best = hn::IfThenElse(better, power, best);
        best_index = hn::IfThenElse(better, index, best_index);
        index = hn::Add(index, hn::Set(tag(), static_cast<float>(step())));
    }
    const auto at_top = hn::Eq(best, hn::Set(tag(), largest(best)));
    int top = static_cast<int>(largest(hn::IfThenElseZero(at_top, best_index)));
    for (; n < count; ++n) {
        out[n] = std::norm(x[n]);
        if (out[n] > out[top])
            top = n;
    }
    return top;
}

float add_rotated(const cf32* x, cf32 back, cf32* out, int count)
{
    const lanes back_re = hn::Set(tag(), back.real()), back_im = hn::Set(tag(), back.imag());
    lanes peaks = hn::Zero(tag());
    int n = 0;
    for (; n + step() <= count; n += step()) {
        lanes re, im, sum_re, sum_im;
        load_product(x + n, back_re, back_im, re, im);
        load(out + n, sum_re, sum_im);
        store(hn::Add(sum_re, re), hn::Add(sum_im, im), out + n);
        peaks = hn::Max(peaks, hn::Max(hn::Abs(re), hn::Abs(im)));
    }
    float peak = largest(peaks);
    for (; n < count; ++n) {
        out[n] += back * x[n];
        peak = std::max({peak, std::abs(x[n].real()), std::abs(x[n].imag())});
    }
    return peak;
}

float copy_with_peak(const cf32* x, cf32* out, int count)
{
    const auto* source = reinterpret_cast<const float*>(x);
    auto* target = reinterpret_cast<float*>(out);
    lanes peaks = hn::Zero(tag());
    int n = 0;
    for (; n + step() <= 2 * count; n += step()) {
        const lanes value = hn::LoadU(tag(), source + n);
        hn::StoreU(value, tag(), target + n);
        peaks = hn::Max(peaks, hn::Abs(value));
    }
    float peak = largest(peaks);
    for (; n < 2 * count; ++n) {
        target[n] = source[n];
        peak = std::max(peak, std::abs(source[n]));
    }
    return peak;
}

void copy(const cf32* x, cf32* out, int count, bool past_caches)
{
    constexpr int line = 64 / sizeof(cf32);
    int n = 0;
    for (; n < count && reinterpret_cast<std::uintptr_t>(out + n) % 64 != 0; ++n)
        out[n] = x[n];
    for (; n + line <= count; n += line)
        for (int part = 0; part < 2 * line; part += step()) {
            const lanes value = hn::LoadU(tag(), reinterpret_cast<const float*>(x + n) + part);
            float* target = reinterpret_cast<float*>(out + n) + part;
            past_caches ? hn::Stream(value, tag(), target) : hn::Store(value, tag(), target);
        }
    if (past_caches)
        hwy::FlushStream();
    std::copy(x + n, x + count, out + n);
}

} // namespace gr::tddcal::core::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core::kernels
{
HWY_EXPORT(sum_pair);
HWY_EXPORT(sum_masked);
HWY_EXPORT(combine_halves);
HWY_EXPORT(powers);
HWY_EXPORT(add_rotated);
HWY_EXPORT(copy_with_peak);
HWY_EXPORT(copy);

pair_sums sum_pair(const cf32* x, const cf32* y, cf32 origin, int count)
{
    return HWY_DYNAMIC_DISPATCH(sum_pair)(x, y, origin, count);
}

masked_sums sum_masked(const cf32* x, const cf32* y, const float* mask, int count)
{
    return HWY_DYNAMIC_DISPATCH(sum_masked)(x, y, mask, count);
}

void combine_halves(const half_spectra& bins, cf32 back, int first, int end, half_sums& sums)
{
    HWY_DYNAMIC_DISPATCH(combine_halves)(bins, back, first, end, sums);
}

int powers(const cf32* x, float* out, int count)
{
    return HWY_DYNAMIC_DISPATCH(powers)(x, out, count);
}

float add_rotated(const cf32* x, cf32 back, cf32* out, int count)
{
    return HWY_DYNAMIC_DISPATCH(add_rotated)(x, back, out, count);
}

float copy_with_peak(const cf32* x, cf32* out, int count)
{
    return HWY_DYNAMIC_DISPATCH(copy_with_peak)(x, out, count);
}

void copy(const cf32* x, cf32* out, int count, bool past_caches)
{
    HWY_DYNAMIC_DISPATCH(copy)(x, out, count, past_caches);
}

} // namespace gr::tddcal::core::kernels
#endif
