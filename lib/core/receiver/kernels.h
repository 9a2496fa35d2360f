// SPDX-License-Identifier: GPL-3.0-or-later
// The stacker's inner loops. The instruction set is chosen at run time.
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <cstring>

namespace gr::tddcal::core::kernels
{

inline constexpr int width = 16; ///< the most lanes that are used

/// Starts to bring values into the cache. The processor cannot foresee short runs that lie apart.
inline void prefetch(const cf32* x, std::size_t count)
{
    for (std::size_t n = 0; n < count; n += 64 / sizeof(cf32))
        __builtin_prefetch(x + n, 0, 2);
}

inline void copy_strided(const cf32* x, std::size_t stride, cf32* out, std::size_t count)
{
#pragma GCC unroll 8
    for (std::size_t n = 0; n < count; ++n)
        std::memcpy(out + n, x + n * stride, sizeof(cf32)); // one move, not two
}

/// Writes each column of x to out[column], and prefetches what follows x and the outputs.
void transpose(const cf32* x, int rows, int cols, cf32* const* out);

/// Sums over x and y, each less `origin`. The count is a multiple of `width`.
struct pair_sums {
    cf32 product; ///< y conj(x)
    cf32 x, y;
    float energy = 0; ///< of both
};
pair_sums sum_pair(const cf32* x, const cf32* y, cf32 origin, int count);

/// The sums of mask * x, mask * y and mask.
struct masked_sums {
    cf32 x, y;
    float count = 0;
};
masked_sums sum_masked(const cf32* x, const cf32* y, const float* mask, int count);

/// Sums over u = first * weight and v = second * weight * back, the two halves of a burst.
struct half_sums {
    float energy = 0;    ///< |u + v|^2
    float imbalance = 0; ///< |v|^2 - |u|^2
    cf32 rotation;       ///< v conj(u)
};

/// What combine_halves() reads and writes, by FFT bin. It adds a range of bins to the sums.
struct half_spectra {
    const cf32 *first, *second, *weight;
    const float *mask, *taper; ///< the sums count each bin `mask` times
    cf32 *sum, *tapered;       ///< u + v, and that times the taper
};
void combine_halves(const half_spectra& bins, cf32 back, int first, int end, half_sums& sums);

/// Writes |x|^2, and returns the index of the largest.
int powers(const cf32* x, float* out, int count);

/// Adds x times a power of j to `out`, and returns the largest I or Q of x.
float add_rotated(const cf32* x, cf32 back, cf32* out, int count);

/// Copies x, and returns its largest I or Q.
float copy_with_peak(const cf32* x, cf32* out, int count);

/// Unlike memcpy, it is as quick from any address. Passing the caches by saves reading what is
/// replaced, where the copy would not stay in them anyway.
void copy(const cf32* x, cf32* out, int count, bool past_caches);

} // namespace gr::tddcal::core::kernels
