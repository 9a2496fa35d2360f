// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_HERMITIAN_EIGEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_HERMITIAN_EIGEN_INL_H
#undef TDDCAL_HERMITIAN_EIGEN_INL_H
#else
#define TDDCAL_HERMITIAN_EIGEN_INL_H
#endif

#include "lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Diagonalises a small Hermitian matrix in every lane by Jacobi rotations. `a` points at `size`
/// rows, which end with the eigenvalues on their diagonal; `vectors` gets the eigenvectors as
/// columns.
template <typename V>
void diagonalise(cplx<V>* a, cplx<V>* vectors, std::size_t stride, int size)
{
    using C = cplx<V>;
    V trace{};
    for (int r = 0; r < size; ++r) {
        trace += a[r * stride + r].re;
        for (int c = 0; c < size; ++c)
            vectors[r * stride + c] = C{all_of<V>(r == c)};
    }
    const V negligible = trace * trace * 1e-30 + tiny<V>();
    bool rotated = true;
    for (int pass = 0; rotated && pass < 30; ++pass) {
        rotated = false;
        for (int p = 0; p < size; ++p)
            for (int q = p + 1; q < size; ++q) {
                const C off = a[p * stride + q];
                if (!any(norm(off) > negligible))
                    continue;
                rotated = true;
                const V half_gap = (a[q * stride + q].re - a[p * stride + p].re) / 2;
                const V radius = root(half_gap * half_gap + norm(off) + tiny<V>());
                const C tangent = off * (1 / (half_gap + (half_gap < 0 ? -radius : radius)));
                const V cosine = 1 / root(1 + norm(tangent));
                const C sine = tangent * cosine;
                const auto rotate = [&](C& x, C& y, C s) HWY_ATTR {
                    const C old = x;
                    x = old * cosine - y * conj(s);
                    y = y * cosine + old * s;
                };
                for (int k = 0; k < size; ++k) {
                    rotate(a[k * stride + p], a[k * stride + q], sine);
                    rotate(vectors[k * stride + p], vectors[k * stride + q], sine);
                }
                for (int k = 0; k < size; ++k)
                    rotate(a[p * stride + k], a[q * stride + k], conj(sine));
            }
    }
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
