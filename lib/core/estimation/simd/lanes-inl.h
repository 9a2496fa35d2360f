// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_LANES_INL_H
#undef TDDCAL_LANES_INL_H
#else
#define TDDCAL_LANES_INL_H
#endif

#include "targets.h"

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <new>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

// Each lane holds the same quantity for another row. Highway compiles and dispatches the code;
// the compiler's vector types let it read as scalar arithmetic.
inline constexpr int lane_bytes = HWY_TARGET == HWY_AVX3 ? 64 : HWY_TARGET == HWY_AVX2 ? 32 : 16;
inline constexpr int vector_registers = lane_bytes == 64 ? 32 : 16;

template <typename T, int Count>
struct vector_of {
    typedef T type __attribute__((vector_size(Count * sizeof(T)))); // NOLINT(modernize-use-using)
};
using float_lanes = vector_of<float, lane_bytes / 4>::type;
using double_lanes = vector_of<double, lane_bytes / 8>::type;

template <typename V>
using scalar_of = std::decay_t<decltype(V{}[0])>;
template <typename V>
using mask_of = decltype(V{} < V{});
template <typename V>
inline constexpr int lane_count = sizeof(V) / sizeof(scalar_of<V>);

template <typename V>
HWY_INLINE V all_of(double value)
{
    return static_cast<scalar_of<V>>(value) - V{};
}

/// Keeps divisions finite, yet leaves room to square the quotient.
template <typename V>
HWY_INLINE V tiny()
{
    return all_of<V>(sizeof(scalar_of<V>) == 4 ? 1e-18 : 1e-100);
}

template <typename V>
using half_of = typename vector_of<scalar_of<V>, lane_count<V> / 2>::type;

template <typename Half, int... Lane>
HWY_INLINE auto pick(Half low, Half high, std::integer_sequence<int, Lane...> /*lanes*/)
{
    return __builtin_shufflevector(low, high, Lane...);
}

template <typename Half>
HWY_INLINE auto join(Half low, Half high)
{
    return pick(low, high, std::make_integer_sequence<int, 2 * lane_count<Half>>());
}

/// Loads consecutive values of either precision from any address.
template <typename V, typename T>
HWY_INLINE V load_as(const T* from)
{
    if constexpr (lane_count<V> * sizeof(T) > lane_bytes) { // it would pass through memory
        return join(load_as<half_of<V>>(from), load_as<half_of<V>>(from + lane_count<V> / 2));
    } else {
        typename vector_of<T, lane_count<V>>::type loaded;
        std::memcpy(&loaded, from, sizeof loaded);
        return __builtin_convertvector(loaded, V);
    }
}

/// As load_as, with zeros past `count` values.
template <typename V, typename T>
HWY_INLINE V load_some(const T* from, int count)
{
    if (HWY_LIKELY(count >= lane_count<V>))
        return load_as<V>(from);
    V loaded{};
    for (int lane = 0; lane < count; ++lane)
        loaded[lane] = static_cast<scalar_of<V>>(from[lane]);
    return loaded;
}

template <typename V, typename T>
HWY_INLINE void store_some(V value, T* to, int count)
{
    if (HWY_UNLIKELY(count < lane_count<V>)) {
        for (int lane = 0; lane < count; ++lane)
            to[lane] = static_cast<T>(value[lane]);
    } else if constexpr (std::is_same_v<T, scalar_of<V>>) {
        std::memcpy(to, &value, sizeof value);
    } else {
        scalar_of<V> values[lane_count<V>];
        std::memcpy(values, &value, sizeof value);
#pragma omp simd
        for (int lane = 0; lane < lane_count<V>; ++lane)
            to[lane] = static_cast<T>(values[lane]);
    }
}

template <typename V>
HWY_INLINE V root(V x)
{
    for (int lane = 0; lane < lane_count<V>; ++lane)
        x[lane] = std::sqrt(x[lane]);
    return x;
}

template <typename V>
HWY_INLINE V larger(V a, V b)
{
    return a > b ? a : b;
}

template <typename V>
HWY_INLINE V smaller(V a, V b)
{
    return a < b ? a : b;
}

template <typename V>
HWY_INLINE V clamped(V x, double low, double high)
{
    return smaller(larger(x, all_of<V>(low)), all_of<V>(high));
}

template <typename V>
HWY_INLINE mask_of<V> is_finite(V x)
{
    return x * 0 == 0;
}

/// Adds the halves of a vector, then those of the result, and so on.
template <typename V>
HWY_INLINE scalar_of<V> lane_sum(V x)
{
    if constexpr (lane_count<V> == 2) {
        return x[0] + x[1];
    } else {
        half_of<V> halves[2];
        std::memcpy(halves, &x, sizeof x);
        return lane_sum(halves[0] + halves[1]);
    }
}

template <typename Mask>
HWY_INLINE bool any(Mask mask)
{
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::ScalableTag<std::int32_t> d;
    const auto* bits = reinterpret_cast<const unsigned char*>(&mask);
    auto all = hn::Zero(d);
    for (std::size_t at = 0; at < sizeof mask; at += sizeof all) {
        decltype(all) some;
        std::memcpy(&some, bits + at, sizeof some);
        all = hn::Or(all, some);
    }
    return !hn::AllFalse(d, hn::MaskFromVec(all));
}

template <typename V>
struct cplx {
    V re{}, im{};

    cplx() = default;
    HWY_INLINE explicit cplx(V real) : re(real) {}
    HWY_INLINE cplx(V real, V imaginary) : re(real), im(imaginary) {}

    // By default GCC copies in 16-byte pieces, which stalls the next load of a whole vector.
    // NOLINTNEXTLINE(modernize-use-equals-default)
    HWY_INLINE cplx(const cplx& other) : re(other.re), im(other.im) {}
    HWY_INLINE cplx& operator=(const cplx& other) // NOLINT(modernize-use-equals-default)
    {
        re = other.re;
        im = other.im;
        return *this;
    }
};

// clang-format off
template <typename V> HWY_INLINE cplx<V> operator+(cplx<V> a, cplx<V> b) { return {a.re + b.re, a.im + b.im}; }
template <typename V> HWY_INLINE cplx<V> operator-(cplx<V> a, cplx<V> b) { return {a.re - b.re, a.im - b.im}; }
template <typename V> HWY_INLINE cplx<V> operator-(cplx<V> a) { return {-a.re, -a.im}; }
template <typename V> HWY_INLINE cplx<V> operator*(cplx<V> a, V b) { return {a.re * b, a.im * b}; }
template <typename V> HWY_INLINE cplx<V> operator*(cplx<V> a, cplx<V> b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
template <typename V> HWY_INLINE void operator+=(cplx<V>& a, cplx<V> b) { a = a + b; }
template <typename V> HWY_INLINE void operator-=(cplx<V>& a, cplx<V> b) { a = a - b; }
template <typename V> HWY_INLINE cplx<V> conj(cplx<V> a) { return {a.re, -a.im}; }
template <typename V> HWY_INLINE V conj(V a) { return a; }
template <typename V> HWY_INLINE V real(cplx<V> a) { return a.re; }
template <typename V> HWY_INLINE V real(V a) { return a; }
/// The real part of conj(a) * b.
template <typename V> HWY_INLINE V dot(cplx<V> a, cplx<V> b) { return a.re * b.re + a.im * b.im; }
template <typename V> HWY_INLINE V norm(cplx<V> a) { return dot(a, a); }
template <typename V> HWY_INLINE V norm(V a) { return a * a; }
template <typename V> HWY_INLINE cplx<V> inverse(cplx<V> a) { return conj(a) * (1 / (norm(a) + tiny<V>())); }
template <typename V> HWY_INLINE cplx<V> all_of(std::complex<double> a) { return {all_of<V>(a.real()), all_of<V>(a.imag())}; }
template <typename V> HWY_INLINE std::complex<double> in_lane(const cplx<V>& a, int lane) { return {a.re[lane], a.im[lane]}; }
// clang-format on

/// An aligned array. Standard containers would be compiled without the instruction set.
template <typename E>
class lane_array
{
public:
    explicit lane_array(std::size_t size, bool zeroed = true)
        : d_size(size), d_bytes(hwy::AllocateAligned<unsigned char>((size + 1) * sizeof(E)))
    {
        if (!d_bytes)
            throw std::bad_alloc();
        if (zeroed)
            clear();
    }

    void clear() { std::memset(d_bytes.get(), 0, d_size * sizeof(E)); }
    void copy(const lane_array& other)
    {
        std::memcpy(d_bytes.get(), other.d_bytes.get(), d_size * sizeof(E));
    }
    std::size_t size() const { return d_size; }
    E* data() { return reinterpret_cast<E*>(d_bytes.get()); }
    const E* data() const { return reinterpret_cast<const E*>(d_bytes.get()); }
    E& operator[](std::size_t index) { return data()[index]; }
    const E& operator[](std::size_t index) const { return data()[index]; }

private:
    std::size_t d_size;
    hwy::AlignedFreeUniquePtr<unsigned char[]> d_bytes; // NOLINT(modernize-avoid-c-arrays)
};

template <typename E>
class lane_matrix : public lane_array<E>
{
public:
    /// An odd stride keeps the rows of a column out of each other's cache sets.
    lane_matrix(int rows, int cols)
        : lane_array<E>(static_cast<std::size_t>(rows) * (cols | 1)), d_stride(cols | 1)
    {
    }

    std::size_t stride() const { return d_stride; }
    E* row(int index) { return this->data() + index * d_stride; }
    const E* row(int index) const { return this->data() + index * d_stride; }
    E& operator()(int r, int c) { return row(r)[c]; }
    const E& operator()(int r, int c) const { return row(r)[c]; }

private:
    std::size_t d_stride;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
