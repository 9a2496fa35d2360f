// SPDX-License-Identifier: GPL-3.0-or-later
#include "input_tags.h"

#include "uhd_tags.h"

#include <cmath>

namespace gr::tddcal
{
namespace
{
const pmt::pmt_t tx_freq = pmt::intern("tx_freq");

double to_seconds(const core::device_time& time)
{
    return static_cast<double>(time.seconds) + time.fraction;
}
} // namespace

bool input_tags::is_known_key(const pmt::pmt_t& key)
{
    return key == uhd::rx_freq || key == tx_freq || key == uhd::rx_rate || key == uhd::rx_time;
}

std::string input_tags::read(int port, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    if (key == uhd::rx_time && uhd::sample_of(value, 1)) {
        const core::device_time time{pmt::to_uint64(pmt::tuple_ref(value, 0)),
                                     pmt::to_double(pmt::tuple_ref(value, 1))};
        const auto first =
            std::find(d_is_on_shared_clock.begin(), d_is_on_shared_clock.end(), true);
        if (!d_times[port])
            d_is_on_shared_clock[port] =
                first == d_is_on_shared_clock.end() ||
                std::abs(to_seconds(time) -
                         to_seconds(*d_times[first - d_is_on_shared_clock.begin()])) <=
                    core::time_tag_rules::max_start_offset_s;
        d_times[port] = time;
    }
    if (key == uhd::rx_time || !is_known_key(key) ||
        !(pmt::is_real(value) || pmt::is_integer(value) || pmt::is_uint64(value)))
        return {};
    const core::radio_setup before = d_tunings[port];
    const auto member =
        key == uhd::rx_rate ? &core::radio_setup::sample_rate : &core::radio_setup::carrier;
    d_latest.*member = d_tunings[port].*member = pmt::is_uint64(value)
                                                     ? static_cast<double>(pmt::to_uint64(value))
                                                     : pmt::to_double(value);
    return core::setup_mismatch(before, d_tunings[port]);
}

core::radio_setup input_tags::get_setup(core::radio_setup declared) const
{
    for (const auto member : {&core::radio_setup::carrier, &core::radio_setup::sample_rate})
        if (d_latest.*member)
            declared.*member = d_latest.*member;
    return declared;
}

std::string input_tags::get_mismatch(const core::radio_setup& saved) const
{
    for (const core::radio_setup& tuning : d_tunings)
        if (std::string mismatch = core::setup_mismatch(saved, tuning); !mismatch.empty())
            return mismatch;
    return {};
}

std::vector<double> input_tags::get_sampling_delays_s(double sample_rate) const
{
    constexpr double resolution = 1e-4; // samples: above the rounding of a time tag
    std::vector<double> delays_s(d_times.size());
    std::optional<double> origin;
    for (std::size_t port = 0; port < d_times.size(); ++port) {
        const auto position =
            d_is_on_shared_clock[port] ? d_times[port]->to_position(sample_rate) : std::nullopt;
        if (!position)
            continue;
        origin = origin.value_or(position->fraction);
        const double fraction = std::remainder(position->fraction - *origin, 1);
        delays_s[port] = std::round(fraction / resolution) * resolution / sample_rate;
    }
    return delays_s;
}

} // namespace gr::tddcal
