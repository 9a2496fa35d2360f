// SPDX-License-Identifier: GPL-3.0-or-later
// Elementary functions of many values at once.
#pragma once

#include "../columns.h"

#include <limits>

namespace gr::tddcal::core
{

/// The distance from the nearest whole number, for values far smaller than 1 / epsilon.
template <typename T>
T fraction(T value)
{
    constexpr T whole = 1.5 / std::numeric_limits<T>::epsilon(); // adding it rounds off the rest
    return value - (value + whole - whole);
}

/// Writes the cosine and the sine of 2 pi rate * position.
void write_wave(const std::vector<double>& positions, double rate, complex_column<float> wave);

/// In place, to single precision.
void complex_exp(complex_column<float> values, int rows);
void complex_log(complex_column<float> values, int rows);

// The compiler takes neighbouring values apart slowly. Counts are multiples of 16.

/// Adds each |value|^2 * scale to its sum, and raises its peak to it.
void add_powers(const cf32* values, int count, float scale, float* sum, float* peak);

/// Replaces the first `count` values by the sums of as many pairs.
void add_pairs(float* values, int count);

} // namespace gr::tddcal::core
