// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../simd/product.h"

namespace gr::tddcal::core
{

/// Functions of the row that are orthonormal under a weight per row. Where the weight is 0 they
/// interpolate. A function is one real column, or with two parts, a real and an imaginary one.
class weighted_basis
{
public:
    weighted_basis(std::vector<float> weight, int parts);

    int parts() const { return d_parts; }
    int size() const { return d_vectors.cols() / d_parts; }
    int rows() const { return static_cast<int>(d_weight.size()); }
    const columns<float>& vectors() const { return d_vectors; }
    const std::vector<float>& weight() const { return d_weight; }

    /// Adds what is new in one of the functions.
    void add(const columns<float>& functions, int index);

    /// The weighted inner products of the vectors from `first` on with each function.
    matrix<cf32> overlap(const columns<float>& functions, int first = 0) const
    {
        return inner_products(as_rows(d_weighted, d_parts * first), as_rows(functions), d_parts);
    }

    /// The same, with each column.
    matrix<cf32> coefficients(const complex_columns<float>& values, int first) const
    {
        return inner_products(as_rows(d_weighted, d_parts * first), as_rows(values.parts), 2);
    }

    /// The same, of each function with each column.
    matrix<cf32> correlate(const columns<float>& functions,
                           const complex_columns<float>& values) const;

    /// Removes from the columns what the basis spans.
    void deflate(complex_columns<float>& values) const;

    /// The weighted energy of some columns together.
    float energy(const columns<float>& values, int first, int end) const;

    /// Per row, the variance of a fit to data of variance 1 / weight.
    std::vector<float> leverage() const;

private:
    columns<float> weighted(const columns<float>& values) const;
    matrix<cf32> inner_products(const dense_rows& left, const dense_rows& right,
                                int right_parts) const;
    void remove_span(columns<float>& values, int first, int end) const;

    std::vector<float> d_weight;
    int d_parts;
    columns<float> d_vectors, d_weighted;
};

} // namespace gr::tddcal::core
