// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <string>
#include <string_view>

namespace gr::tddcal::core
{

inline constexpr std::size_t max_touchstone_bytes = std::size_t{1} << 30;

/// The scattering parameters of a network.
struct touchstone {
    std::vector<double> frequencies; ///< Hz, increasing
    std::vector<matrix<cf64>> s;     ///< per frequency: (receiving port, driven port); NaN is kept

    int ports() const { return s.empty() ? 0 : s.front().rows(); }
};

/// Reads Touchstone version 1 or 2. Throws std::invalid_argument with the file, line and cause.
touchstone read_touchstone(const std::string& path);

/// The same from memory. The name appears in errors, and its .sNp ending gives the port count.
touchstone parse_touchstone(std::string_view text, const std::string& name);

} // namespace gr::tddcal::core
