// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <array>

namespace gr::tddcal::core
{

/// Whether the chosen instruction set includes AVX2.
bool has_wide_vectors();

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_wide_vectors(const Work& work)
{
    work();
}
#endif

/// Runs plain loops, which the compiler vectorises, on the instructions chosen at run time.
template <typename Work>
void vectorised(const Work& work)
{
#ifdef __x86_64__
    if (has_wide_vectors())
        return with_wide_vectors(work);
#endif
    work();
}

/// Calls work(k) for each k of a range, several at once: no call may depend on another.
template <typename Work>
void along(int first, int end, const Work& work)
{
#pragma omp simd
    for (int k = first; k < end; ++k)
        work(k);
}

template <typename Term>
float sum_along(int first, int end, const Term& term)
{
    constexpr int side_by_side = 16;
    std::array<float, side_by_side> sums{};
    const auto add = [&](int k) { sums[k] += term(first + k); };
    for (; first + side_by_side <= end; first += side_by_side)
        along(0, side_by_side, add);
    along(0, end - first, add);
#pragma GCC unroll 4
    for (int half = side_by_side / 2; half > 0; half /= 2)
        for (int k = 0; k < half; ++k)
            sums[k] += sums[half + k];
    return sums[0];
}

} // namespace gr::tddcal::core
