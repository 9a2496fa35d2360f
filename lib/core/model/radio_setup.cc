// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/radio_setup.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{
/// Drivers report the tuned carrier, which differs from the requested one by a synthesiser step.
constexpr double relative_carrier_tolerance = 1e-8;

/// A rate such as 100e6 / 30 is typed with about five digits.
constexpr double relative_rate_tolerance = 1e-4;

/// Well under the finest gain step of a radio, 0.25 dB.
constexpr double gain_tolerance_db = 0.01;

bool is_close(double first, double second, double relative_tolerance)
{
    const double difference = std::abs(first - second);
    return difference <= relative_tolerance * std::min(std::abs(first), std::abs(second));
}

bool have_different_gains(const std::vector<double>& a, const std::vector<double>& b)
{
    const auto is_same = [](double x, double y) { return std::abs(x - y) <= gain_tolerance_db; };
    return !a.empty() && !b.empty() && !std::equal(a.begin(), a.end(), b.begin(), b.end(), is_same);
}
} // namespace

bool is_same_carrier(double first_hz, double second_hz)
{
    return is_close(first_hz, second_hz, relative_carrier_tolerance);
}

bool is_same_rate(double first, double second)
{
    return is_close(first, second, relative_rate_tolerance);
}

std::string setup_mismatch(const radio_setup& saved, const radio_setup& stream)
{
    std::vector<std::string> differences;
    const auto note = [&](const char* what, const auto& was, const auto& is, const char* unit) {
        differences.push_back(fmt::format("{} {}{}, not {}{}", what, was, unit, is, unit));
    };
    const auto list = [](const auto& values) {
        return fmt::format("[{}]", fmt::join(values, ", "));
    };
    if (saved.carrier && stream.carrier && !is_same_carrier(*saved.carrier, *stream.carrier))
        note("carrier", *saved.carrier, *stream.carrier, " Hz");
    if (saved.sample_rate && stream.sample_rate &&
        !is_same_rate(*saved.sample_rate, *stream.sample_rate))
        note("sample rate", *saved.sample_rate, *stream.sample_rate, " S/s");
    if (!saved.antenna_map.empty() && !stream.antenna_map.empty() &&
        saved.antenna_map != stream.antenna_map)
        note("antenna map", list(saved.antenna_map), list(stream.antenna_map), "");
    if (have_different_gains(saved.tx_gain_db, stream.tx_gain_db))
        note("transmit gains", list(saved.tx_gain_db), list(stream.tx_gain_db), " dB");
    if (have_different_gains(saved.rx_gain_db, stream.rx_gain_db))
        note("receive gains", list(saved.rx_gain_db), list(stream.rx_gain_db), " dB");
    if (differences.empty())
        return {};
    return fmt::format("the calibration was made with {}; restore that setting or calibrate again",
                       fmt::join(differences, ", and "));
}

} // namespace gr::tddcal::core
