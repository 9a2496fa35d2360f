// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/elementary.cc"
#include <hwy/foreach_target.h>

#include "elementary.h"

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

/// Applies `map` to vectors of the real and imaginary parts of a column.
template <typename Map>
HWY_INLINE void map_complex(complex_column<float> values, int rows, Map map)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    for (int at = 0; at < rows; at += lanes) {
        // The last vector reaches into the column's padding, which stays as it is.
        const auto wanted = hn::FirstN(d, rows - at);
        const auto old_re = hn::LoadU(d, values.re + at), old_im = hn::LoadU(d, values.im + at);
        auto re = old_re, im = old_im;
        map(d, re, im);
        const bool is_whole = HWY_LIKELY(at + lanes <= rows);
        hn::StoreU(is_whole ? re : hn::IfThenElse(wanted, re, old_re), d, values.re + at);
        hn::StoreU(is_whole ? im : hn::IfThenElse(wanted, im, old_im), d, values.im + at);
    }
}

/// The cosine and sine of up to half a turn either way, from the series of the half angle. That
/// takes a third of the time of the two general functions.
template <typename D, typename X>
HWY_INLINE void unit_circle(D d, X turns, X& cosine, X& sine)
{
    const X x = hn::Mul(turns, hn::Set(d, float(M_PI))), square = hn::Mul(x, x);
    X along = hn::Zero(d), across = along;
    double term = 1.0 / 6227020800; // 1 / 13!
#pragma GCC unroll 7
    for (int power = 13; power > 0; power -= 2) {
        across = hn::NegMulAdd(across, square, hn::Set(d, static_cast<float>(term)));
        along = hn::NegMulAdd(along, square, hn::Set(d, static_cast<float>(term * power)));
        term *= power * (power - 1);
    }
    across = hn::Mul(across, x);
    cosine = hn::MulSub(along, along, hn::Mul(across, across));
    sine = hn::Mul(hn::Add(along, along), across);
}

void exp_values(complex_column<float> values, int rows)
{
    map_complex(values, rows, [](auto d, auto& re, auto& im) HWY_ATTR {
        const auto length = hn::Exp(d, hn::Min(re, hn::Set(d, 40.0F)));
        const auto turns = hn::Mul(im, hn::Set(d, float(0.5 / M_PI)));
        unit_circle(d, hn::Sub(turns, hn::Round(turns)), re, im);
        re = hn::Mul(length, re);
        im = hn::Mul(length, im);
    });
}

void wave_values(const double* positions, int count, double rate, complex_column<float> wave)
{
    for (int k = 0; k < count; ++k) {
        wave.re[k] = 0;
        wave.im[k] = static_cast<float>(fraction(rate * positions[k]));
    }
    map_complex(wave, count,
                [](auto d, auto& re, auto& im) HWY_ATTR { unit_circle(d, im, re, im); });
}

void log_values(complex_column<float> values, int rows)
{
    map_complex(values, rows, [](auto d, auto& re, auto& im) HWY_ATTR {
        const auto least = hn::Set(d, 1e-30F);
        const auto power = hn::MulAdd(re, re, hn::MulAdd(im, im, least));
        const auto angle = hn::Atan(d, hn::Div(hn::Abs(im), hn::Max(hn::Abs(re), least)));
        im = hn::CopySign(
            hn::IfThenElse(hn::Lt(re, hn::Zero(d)), hn::Sub(hn::Set(d, float(M_PI)), angle), angle),
            im);
        re = hn::Mul(hn::Log(d, power), hn::Set(d, 0.5F));
    });
}

void power_values(const cf32* values, int count, float scale, float* sum, float* peak)
{
    const hn::ScalableTag<float> d;
    for (int at = 0; at < count; at += static_cast<int>(hn::Lanes(d))) {
        hn::Vec<decltype(d)> re, im;
        hn::LoadInterleaved2(d, reinterpret_cast<const float*>(values + at), re, im);
        const auto power = hn::Mul(hn::MulAdd(re, re, hn::Mul(im, im)), hn::Set(d, scale));
        hn::StoreU(hn::Add(hn::LoadU(d, sum + at), power), d, sum + at);
        hn::StoreU(hn::Max(power, hn::LoadU(d, peak + at)), d, peak + at);
    }
}

void pair_values(float* values, int count)
{
    const hn::ScalableTag<float> d;
    for (int at = 0; at < count; at += static_cast<int>(hn::Lanes(d))) {
        hn::Vec<decltype(d)> even, odd;
        hn::LoadInterleaved2(d, values + 2 * at, even, odd);
        hn::StoreU(hn::Add(even, odd), d, values + at);
    }
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(wave_values);
HWY_EXPORT(exp_values);
HWY_EXPORT(log_values);
HWY_EXPORT(power_values);
HWY_EXPORT(pair_values);

void write_wave(const std::vector<double>& positions, double rate, complex_column<float> wave)
{
    HWY_DYNAMIC_DISPATCH(wave_values)
    (positions.data(), static_cast<int>(positions.size()), rate, wave);
}

void complex_exp(complex_column<float> values, int rows)
{
    HWY_DYNAMIC_DISPATCH(exp_values)(values, rows);
}

void complex_log(complex_column<float> values, int rows)
{
    HWY_DYNAMIC_DISPATCH(log_values)(values, rows);
}

void add_powers(const cf32* values, int count, float scale, float* sum, float* peak)
{
    HWY_DYNAMIC_DISPATCH(power_values)(values, count, scale, sum, peak);
}

void add_pairs(float* values, int count) { HWY_DYNAMIC_DISPATCH(pair_values)(values, count); }

} // namespace gr::tddcal::core
#endif
