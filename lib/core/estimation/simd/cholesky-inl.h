// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_CHOLESKY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_CHOLESKY_INL_H
#undef TDDCAL_CHOLESKY_INL_H
#else
#define TDDCAL_CHOLESKY_INL_H
#endif

#include "lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Factors, solves and inverts one Hermitian matrix per lane, in place. E is V or cplx<V>.
template <typename V, typename E>
class cholesky
{
public:
    explicit cholesky(int size)
        : d_size(size), d_a(size + panel, size + panel), d_scale(size + panel),
          d_columns(panel, size + panel), d_sums(size + panel, panel)
    {
    }

    /// The lower triangle before factor(); the whole inverse after invert().
    E& operator()(int r, int c) { return d_a(r, c); }
    const E& operator()(int r, int c) const { return d_a(r, c); }
    E* row(int r) { return d_a.row(r); }
    void clear() { d_a.clear(); }

    /// Returns the lanes that are not positive definite; their factor is finite but meaningless.
    mask_of<V> factor() { return eliminate<false>(); }

    /// Factors a grounded graph Laplacian. Off the diagonal it holds minus the weights, and row
    /// `size` minus the weights to ground. Each pivot is summed from them, which loses no digits
    /// even where weights differ by 60 dB.
    mask_of<V> factor_laplacian() { return eliminate<true>(); }

    /// Replaces x by inverse * x. X is V or cplx<V>.
    template <typename X>
    void solve(X* x) const
    {
        const int whole = d_size / tile * tile;
        for (int first = 0; first < whole; first += tile)
            solve_forward<tile>(x, first);
        solve_last_rows<tile - 1>(x, whole);
        for (int first = whole - tile; first >= 0; first -= tile)
            solve_backward<tile>(x, first);
    }

    /// Replaces the factor by the inverse, a panel of columns at a time from the last, using
    /// inverse * L = inverse(L)^H, which is upper triangular.
    void invert()
    {
        const int n = d_size;
        for (int first = (n - 1) / panel * panel; first >= 0; first -= panel) {
            const int end = std::min(first + panel, n);
            for (int k = first + 1; k < n; ++k)
                for (int c = first; c < std::min(k, end); ++c)
                    d_columns(c - first, k) = conj(d_a(k, c));
            const panel_rows columns{d_columns.row(0) + end, d_columns.stride(), end - first};
            if (end < n) {
                subtract_products(end, n, end, n, columns, d_sums, 0);
                for (int i = end; i < n; ++i)
                    finish_inverse_row(i, first);
                subtract_products(first, end, end, n, columns, d_sums, 0);
            }
            invert_corner(first, end - first, end < n);
        }
    }

    /// As solve(), once the factor has become the inverse. `scratch` has the size of x.
    template <typename X>
    void multiply(X* x, X* scratch) const
    {
        for (int first = 0; first < d_size; first += tile) {
            X sum[tile] = {};
            for (int k = 0; k < d_size; ++k)
                for (int r = 0; r < tile; ++r)
                    sum[r] += x[k] * d_a(first + r, k);
            for (int i = first; i < std::min(first + tile, d_size); ++i)
                scratch[i] = sum[i - first];
        }
        for (int i = 0; i < d_size; ++i)
            x[i] = scratch[i];
    }

private:
    static constexpr bool is_real = std::is_same_v<E, V>;
    static constexpr int tile = 4, panel = is_real ? 2 * tile : tile;
    static constexpr int tile_rows = vector_registers / 16 * (is_real ? 3 : 1);

    struct panel_rows {
        const E* first;
        std::size_t stride;
        int count;
    };

    template <int Rows, typename X>
    HWY_INLINE void solve_last_rows(X* x, int first) const
    {
        if (first + Rows == d_size) {
            solve_forward<Rows>(x, first);
            solve_backward<Rows>(x, first);
        } else if constexpr (Rows > 1) {
            solve_last_rows<Rows - 1>(x, first);
        }
    }

    /// So many rows at a time share each load of x.
    template <int Rows, typename X>
    HWY_INLINE void solve_forward(X* x, int first) const
    {
        const E* l = d_a.row(first);
        const std::size_t stride = d_a.stride();
        X known[Rows];
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r)
            known[r] = x[first + r];
        for (int k = 0; k < first; ++k) {
#pragma GCC unroll 4
            for (int r = 0; r < Rows; ++r)
                known[r] -= x[k] * l[r * stride + k];
        }
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
            for (int k = 0; k < r; ++k)
                known[r] -= known[k] * l[r * stride + first + k];
            x[first + r] = known[r] = known[r] * d_scale[first + r];
        }
    }

    template <int Rows, typename X>
    HWY_INLINE void solve_backward(X* x, int first) const
    {
        const E* l = d_a.row(first);
        const std::size_t stride = d_a.stride();
        X known[Rows];
#pragma GCC unroll 4
        for (int r = Rows - 1; r >= 0; --r) {
            known[r] = x[first + r];
#pragma GCC unroll 4
            for (int k = Rows - 1; k > r; --k)
                known[r] -= known[k] * conj(l[k * stride + first + r]);
            x[first + r] = known[r] = known[r] * d_scale[first + r];
        }
        for (int k = first - 1; k >= 0; --k) {
            X value = x[k];
#pragma GCC unroll 4
            for (int r = Rows - 1; r >= 0; --r)
                value -= known[r] * conj(l[r * stride + k]);
            x[k] = value;
        }
    }

    /// Takes the sums of left(r, k) * conj(right(c, k)) over k from one tile of `out`, or from
    /// zero. Inlined, the sums would not all stay in registers.
    HWY_NOINLINE void subtract_tile(const E* left, const E* right, std::size_t right_stride,
                                    int depth, bool from_zero, E* out, std::size_t out_stride) const
    {
        const std::size_t stride = d_a.stride();
        E sum[tile_rows][tile] = {};
        const E* const end = left + depth;
        do {
#pragma GCC unroll 4
            for (int c = 0; c < tile; ++c)
#pragma GCC unroll 6
                for (int r = 0; r < tile_rows; ++r)
                    sum[r][c] -= left[r * stride] * conj(right[c * right_stride]);
            ++right;
        } while (++left < end);
#pragma GCC unroll 6
        for (int r = 0; r < tile_rows; ++r, out += out_stride)
#pragma GCC unroll 4
            for (int c = 0; c < tile; ++c)
                out[c] = from_zero ? sum[r][c] : out[c] + sum[r][c];
    }

    /// Takes from out(i, out_col + c) the product of a stretch of row i with the conjugate of
    /// `right`'s row c. d_sums starts from zero. Whole tiles reach a little further.
    void subtract_products(int first_row, int end_row, int first_col, int end_col, panel_rows right,
                           lane_matrix<E>& out, int out_col)
    {
        constexpr int step = 16384 / (panel * sizeof(E)); // of `right`, stays in the first cache
        const int depth = end_col - first_col;
        for (int k = 0; k < depth; k += step)
            for (int i = first_row; i < end_row; i += tile_rows)
                for (int c = 0; c < right.count; c += tile)
                    subtract_tile(d_a.row(i) + first_col + k, right.first + c * right.stride + k,
                                  right.stride, std::min(step, depth - k),
                                  k == 0 && &out == &d_sums, out.row(i) + out_col + c,
                                  out.stride());
    }

    template <bool Laplacian>
    mask_of<V> eliminate()
    {
        const int rows = d_size + Laplacian;
        mask_of<V> failed{};
        for (int first = 0; first < d_size; first += panel) {
            const int end = std::min(first + panel, d_size);
            subtract_products(first, rows, 0, first, {d_a.row(first), d_a.stride(), end - first},
                              d_a, first);
            failed |= eliminate_corner<Laplacian>(first, end - first);
            for (int i = end; end < d_size && i < rows; ++i)
                eliminate_row(i, first);
        }
        return failed;
    }

    /// Factors the square on a panel's diagonal, filled up with zeros.
    template <bool Laplacian>
    HWY_NOINLINE mask_of<V> eliminate_corner(int first, int count)
    {
        const std::size_t stride = d_a.stride();
        E* const corner = d_a.row(first) + first;
        E a[panel + 1][panel]; // the rows below the panel add to its pivots as their sum would
#pragma GCC unroll 9
        for (int r = 0; r <= panel; ++r)
#pragma GCC unroll 8
            for (int c = 0; c < panel; ++c)
                a[r][c] = r < count && c + Laplacian <= r ? corner[r * stride + c] : E{};
        for (int r = count; Laplacian && first + r <= d_size; ++r)
#pragma GCC unroll 8
            for (int c = 0; c < panel; ++c)
                a[panel][c] += corner[r * stride + c];
        mask_of<V> failed{};
#pragma GCC unroll 8
        for (int c = 0; c < panel; ++c) {
            if (c == count)
                break;
            V halves[2] = {Laplacian ? -real(a[panel][c]) : real(a[c][c])};
#pragma GCC unroll 8
            for (int r = c + 1; r < (Laplacian ? panel : 0); ++r)
                halves[r % 2] -= real(a[r][c]);
            const V pivot = halves[0] + halves[1];
            const mask_of<V> positive = pivot > tiny<V>();
            failed |= ~positive;
            // The next pivot waits for the division, but not for the root.
            const V inverse = positive ? 1 / pivot : V{},
                    scale = d_scale[first + c] = root(inverse);
#pragma GCC unroll 8
            for (int k = c + 1; k < panel; ++k) {
                const E share = conj(a[k][c]) * inverse;
#pragma GCC unroll 9
                for (int r = k + Laplacian; r < panel + Laplacian; ++r)
                    a[r][k] -= a[r][c] * share;
            }
#pragma GCC unroll 8
            for (int r = c + 1; r < panel; ++r)
                corner[r * stride + c] = a[r][c] * scale;
        }
        return failed;
    }

    /// Finishes the factor in a row below a whole panel.
    HWY_INLINE void eliminate_row(int i, int first)
    {
        E *l = d_a.row(i) + first, x[panel];
        const E* own = d_a.row(first) + first;
        const V* scale = d_scale.data() + first;
        const std::size_t stride = d_a.stride();
#pragma GCC unroll 8
        for (int c = 0; c < panel; ++c, own += stride) {
            x[c] = l[c];
#pragma GCC unroll 8
            for (int k = 0; k < c; ++k)
                x[c] -= x[k] * conj(own[k]);
            l[c] = x[c] = x[c] * scale[c];
        }
    }

    /// Finishes the inverse in a row below a whole panel, and mirrors it.
    HWY_INLINE void finish_inverse_row(int i, int first)
    {
        E *row = d_a.row(i) + first, *column = d_a.row(first) + i, x[panel];
        const E *sums = d_sums.row(i), *l = d_columns.row(0) + first;
        const V* scale = d_scale.data() + first;
        const std::size_t stride = d_a.stride(), l_stride = d_columns.stride();
#pragma GCC unroll 8
        for (int c = panel - 1; c >= 0; --c) {
            x[c] = sums[c];
#pragma GCC unroll 8
            for (int k = panel - 1; k > c; --k)
                x[c] -= x[k] * conj(l[c * l_stride + k]);
            row[c] = x[c] = x[c] * scale[c];
            column[c * stride] = conj(x[c]);
        }
    }

    /// Finishes the inverse in the square on a panel's diagonal. The factor is 0 past its last row.
    HWY_NOINLINE void invert_corner(int first, int count, bool has_sums)
    {
        const std::size_t stride = d_a.stride(), l_stride = d_columns.stride();
        E* const corner = d_a.row(first) + first;
        const E* const l = d_columns.row(0) + first;
        E x[panel][panel] = {};
#pragma GCC unroll 8
        for (int c = panel - 1; c >= 0; --c) {
            if (c >= count)
                continue;
            const V scale = d_scale[first + c];
#pragma GCC unroll 8
            for (int r = panel - 1; r >= c; --r) {
                E value = has_sums ? d_sums(first + r, c) : E{};
#pragma GCC unroll 8
                for (int k = panel - 1; k > c; --k)
                    value -= (r >= k ? x[r][k] : conj(x[k][r])) * conj(l[c * l_stride + k]);
                x[r][c] = r == c ? E{(scale + real(value)) * scale} : value * scale;
                corner[c * stride + r] = conj(x[r][c]);
                corner[r * stride + c] = x[r][c];
            }
        }
    }

    int d_size;
    lane_matrix<E> d_a;
    lane_array<V> d_scale;    // 1 / the diagonal of L
    lane_matrix<E> d_columns; // of one panel of L, conjugated
    lane_matrix<E> d_sums;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
