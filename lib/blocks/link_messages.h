// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pmt/pmt.h>

#include <utility>
#include <vector>

namespace gr::tddcal
{

namespace ports
{
inline const pmt::pmt_t channel = pmt::intern("channel");
inline const pmt::pmt_t prediction = pmt::intern("prediction");
inline const pmt::pmt_t symbols = pmt::intern("symbols");
} // namespace ports

inline pmt::pmt_t to_f64vector(const std::vector<double>& values)
{
    return pmt::init_f64vector(values.size(), values);
}

inline pmt::pmt_t make_pdu(const std::vector<std::pair<const char*, pmt::pmt_t>>& entries,
                           const std::vector<std::complex<float>>& values)
{
    pmt::pmt_t metadata = pmt::make_dict();
    for (const auto& [key, value] : entries)
        metadata = pmt::dict_add(metadata, pmt::intern(key), value);
    return pmt::cons(metadata, pmt::init_c32vector(values.size(), values));
}

} // namespace gr::tddcal
