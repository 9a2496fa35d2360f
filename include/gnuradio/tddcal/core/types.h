// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace gr::tddcal::core
{

using cf32 = std::complex<float>;
using cf64 = std::complex<double>;

/// Sizes past which input is refused, before anything is allocated for it.
inline constexpr int max_antennas = 1024;
inline constexpr int max_slots = 4096;
inline constexpr int max_fft_size = 65536;

/// A row-major matrix of plain values. Public headers use it so that callers need no algebra
/// library.
template <typename T>
class matrix
{
    static_assert(std::is_trivially_copyable_v<T>);

public:
    matrix() = default;
    matrix(int rows, int cols, T value = T()) : matrix(unfilled(rows, cols))
    {
        std::fill_n(data(), size(), value);
    }
    matrix(const matrix& other) : matrix(unfilled(other.d_rows, other.d_cols))
    {
        std::copy_n(other.data(), size(), data());
    }
    matrix(matrix&& other) noexcept { swap(other); }
    matrix& operator=(matrix other) noexcept
    {
        swap(other);
        return *this;
    }
    ~matrix() { std::allocator<T>().deallocate(d_values, size()); }

    /// For a matrix that is about to be written whole.
    static matrix unfilled(int rows, int cols)
    {
        matrix result;
        result.d_values = std::allocator<T>().allocate(static_cast<std::size_t>(rows) * cols);
        result.d_rows = rows;
        result.d_cols = cols;
        return result;
    }

    int rows() const { return d_rows; }
    int cols() const { return d_cols; }
    std::size_t size() const { return static_cast<std::size_t>(d_rows) * d_cols; }
    bool empty() const { return size() == 0; }
    T* data() { return d_values; }
    const T* data() const { return d_values; }
    T* row(int index) { return data() + static_cast<std::size_t>(index) * d_cols; }
    const T* row(int index) const { return data() + static_cast<std::size_t>(index) * d_cols; }
    T& operator()(int r, int c) { return row(r)[c]; }
    const T& operator()(int r, int c) const { return row(r)[c]; }
    bool operator==(const matrix& other) const
    {
        return d_cols == other.d_cols &&
               std::equal(data(), data() + size(), other.data(), other.data() + other.size());
    }

private:
    void swap(matrix& other) noexcept
    {
        std::swap(d_rows, other.d_rows);
        std::swap(d_cols, other.d_cols);
        std::swap(d_values, other.d_values);
    }

    int d_rows = 0;
    int d_cols = 0;
    T* d_values = nullptr;
};

} // namespace gr::tddcal::core
