// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/bursts.h>

#include <pmt/pmt.h>

#include <optional>

/// The tags of gr-uhd's blocks, in the exact types that they read and write.
namespace gr::tddcal::uhd
{

inline const pmt::pmt_t tx_time = pmt::intern("tx_time");
inline const pmt::pmt_t tx_sob = pmt::intern("tx_sob");
inline const pmt::pmt_t tx_eob = pmt::intern("tx_eob");
inline const pmt::pmt_t rx_time = pmt::intern("rx_time");
inline const pmt::pmt_t rx_rate = pmt::intern("rx_rate");
inline const pmt::pmt_t rx_freq = pmt::intern("rx_freq");

inline pmt::pmt_t time_value(const core::device_time& time)
{
    return pmt::make_tuple(pmt::from_uint64(time.seconds), pmt::from_double(time.fraction));
}

/// The sample position of a (seconds, fraction) tuple; nothing for any other value.
inline std::optional<core::sample_position> position_of(const pmt::pmt_t& value, double sample_rate)
{
    if (!pmt::is_tuple(value) || pmt::length(value) != 2)
        return {};
    try {
        const core::device_time time{pmt::to_uint64(pmt::tuple_ref(value, 0)),
                                     pmt::to_double(pmt::tuple_ref(value, 1))};
        if (time.fraction >= 0)
            return time.to_position(sample_rate);
    } catch (const std::logic_error&) { // pmt::wrong_type, which is not a pmt::exception
    }
    return {};
}

/// The same, rounded to the nearest sample.
inline std::optional<std::int64_t> sample_of(const pmt::pmt_t& value, double sample_rate)
{
    const auto position = position_of(value, sample_rate);
    return position ? std::optional(position->index) : std::nullopt;
}

} // namespace gr::tddcal::uhd
