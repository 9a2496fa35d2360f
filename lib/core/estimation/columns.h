// SPDX-License-Identifier: GPL-3.0-or-later
// Values by row and node, held column by column. Loops then run along the band, which fills whole
// vectors however few the nodes are.
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <boost/align/aligned_allocator.hpp>
#include <boost/core/noinit_adaptor.hpp>

namespace gr::tddcal::core
{

/// Products of columns run over so many rows at a time. Zeros pad each column to such a step.
inline constexpr int row_step = 32;

inline int padded(int rows) { return (rows + row_step - 1) / row_step * row_step; }

template <typename T>
class columns
{
public:
    columns() = default;

    /// Unfilled, but for the padding.
    columns(int rows, int cols)
        : d_rows(rows), d_cols(cols), d_stride(padded(rows) + line / sizeof(T)),
          d_values(d_stride * cols)
    {
        for (int col = 0; col < cols; ++col)
            std::fill((*this)[col] + rows, (*this)[col + 1], 0);
    }
    columns(int rows, int cols, T value) : columns(rows, cols)
    {
        for (int col = 0; col < cols; ++col)
            std::fill_n((*this)[col], rows, value);
    }

    int rows() const { return d_rows; }
    int cols() const { return d_cols; }
    bool empty() const { return d_values.empty(); }

    std::size_t stride() const { return d_stride; }

    T* operator[](int col) { return d_values.data() + col * stride(); }
    const T* operator[](int col) const { return d_values.data() + col * stride(); }
    T& operator()(int row, int col) { return (*this)[col][row]; }
    T operator()(int row, int col) const { return (*this)[col][row]; }

    void reserve(int cols) { d_values.reserve(stride() * cols); }

    void keep_first(int cols)
    {
        d_values.resize(stride() * cols);
        d_cols = cols;
    }

    /// Appends `count` of another's columns, from `first` on.
    void append(const columns& other, int first, int count)
    {
        d_values.resize(stride() * (d_cols + count));
        std::copy(other[first], other[first + count], (*this)[d_cols]);
        d_cols += count;
    }

private:
    static constexpr std::size_t line = 64;

    int d_rows = 0, d_cols = 0;
    std::size_t d_stride = 0; // an odd number of lines, so that columns share no cache sets
    std::vector<T, boost::noinit_adaptor<boost::alignment::aligned_allocator<T, line>>> d_values;
};

template <typename T>
struct complex_column {
    using value = std::complex<std::remove_const_t<T>>;
    T *re, *im;

    value operator[](int row) const { return {re[row], im[row]}; }
    void set(int row, value to) const
    {
        re[row] = to.real();
        im[row] = to.imag();
    }
};

template <typename T>
struct complex_columns {
    columns<T> parts; ///< the real and the imaginary one of each column in turn

    complex_columns() = default;
    complex_columns(int rows, int cols) : parts(rows, 2 * cols) {}

    int rows() const { return parts.rows(); }
    int cols() const { return parts.cols() / 2; }
    bool empty() const { return parts.empty(); }

    complex_column<T> operator[](int col) { return {parts[2 * col], parts[2 * col + 1]}; }
    complex_column<const T> operator[](int col) const
    {
        return {parts[2 * col], parts[2 * col + 1]};
    }
    std::complex<T> operator()(int row, int col) const { return (*this)[col][row]; }
};

} // namespace gr::tddcal::core
