// SPDX-License-Identifier: GPL-3.0-or-later
#include "weighted_basis.h"

#include "../parallel.h"
#include "column_sums.h"

#include <cmath>

namespace gr::tddcal::core
{
namespace
{

constexpr int parts_together = 12; // real columns, which fill the tiles of both products

} // namespace

weighted_basis::weighted_basis(std::vector<float> weight, int parts)
    : d_weight(std::move(weight)), d_parts(parts), d_vectors(rows(), 0), d_weighted(rows(), 0)
{
    constexpr int usual_size = 16;
    d_vectors.reserve(usual_size * parts);
    d_weighted.reserve(usual_size * parts);
}

columns<float> weighted_basis::weighted(const columns<float>& values) const
{
    columns<float> result(rows(), values.cols());
    each_column(rows(), values.cols(), [&](int col) {
        along(0, rows(),
              [&, from = values[col], to = result[col]](int k) { to[k] = d_weight[k] * from[k]; });
    });
    return result;
}

float weighted_basis::energy(const columns<float>& values, int first, int end) const
{
    float sum = 0;
    vectorised([&] {
        for (int col = first; col < end; ++col)
            sum += sum_along(0, rows(),
                             [&, x = values[col]](int k) { return d_weight[k] * x[k] * x[k]; });
    });
    return sum;
}

void weighted_basis::remove_span(columns<float>& values, int first, int end) const
{
    matrix<float> taken = dot_rows(as_rows(values, first, end), as_rows(d_weighted));
    // For complex vectors, each 2 x 2 block of dots becomes the real form of its inner product.
    for (int re = 0, im = 1; d_parts == 2 && re < taken.rows(); re += 2, im += 2)
        for (int v = 0; v < taken.cols(); v += 2) {
            taken(re, v) = taken(im, v + 1) += taken(re, v);
            taken(re, v + 1) = -(taken(im, v) -= taken(re, v + 1));
        }
    std::transform(taken.data(), taken.data() + taken.size(), taken.data(), std::negate());
    add_product({taken.data(), taken.rows(), static_cast<std::size_t>(taken.cols()), 1},
                as_rows(d_vectors, 0, d_weighted.cols()), values[first], values.stride());
}

void weighted_basis::add(const columns<float>& functions, int index)
{
    const int first = d_vectors.cols(), end = first + d_parts;
    d_vectors.append(functions, d_parts * index, d_parts);
    for (int pass = 0; pass < 2; ++pass) // the second removes the rounding of the first
        remove_span(d_vectors, first, end);
    const float scale = 1 / std::sqrt(energy(d_vectors, first, end));
    d_weighted.append(d_vectors, first, d_parts);
    vectorised([&] {
        for (int part = first; part < end; ++part)
            along(0, rows(), [&, scale, x = d_vectors[part], heavy = d_weighted[part]](int k) {
                heavy[k] = d_weight[k] * (x[k] *= scale);
            });
    });
}

/// conj(left) * right
matrix<cf32> weighted_basis::inner_products(const dense_rows& left, const dense_rows& right,
                                            int right_parts) const
{
    const matrix<float> dots = dot_rows(left, right);
    auto products = matrix<cf32>::unfilled(left.rows / d_parts, right.rows / right_parts);
    for (int l = 0; l < products.rows(); ++l) {
        const float *re = dots.row(d_parts * l), *im = re + dots.cols();
        for (int r = 0; r < products.cols(); ++r)
            products(l, r) = right_parts == 1 ? re[r]
                             : d_parts == 1
                                 ? cf32(re[2 * r], re[2 * r + 1])
                                 : cf32(re[2 * r] + im[2 * r + 1], re[2 * r + 1] - im[2 * r]);
    }
    return products;
}

matrix<cf32> weighted_basis::correlate(const columns<float>& functions,
                                       const complex_columns<float>& values) const
{
    const columns<float> heavy = weighted(functions);
    auto products = matrix<cf32>::unfilled(heavy.cols() / d_parts, values.cols());
    in_shares(heavy.cols(), rows(), parts_together, [&](int first, int end) {
        const matrix<cf32> some =
            inner_products(as_rows(heavy, first, end), as_rows(values.parts), 2);
        std::copy_n(some.data(), some.size(), products.row(first / d_parts));
    });
    return products;
}

void weighted_basis::deflate(complex_columns<float>& values) const
{
    in_shares(values.parts.cols(), rows(), parts_together,
              [&](int first, int end) { remove_span(values.parts, first, end); });
}

std::vector<float> weighted_basis::leverage() const { return row_energies(d_vectors); }

} // namespace gr::tddcal::core
