// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/coupling.h>

#include "random.h"
#include "refuse.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>

namespace gr::tddcal::core
{
namespace
{

void require_array(long antennas, double sample_rate)
{
    if (antennas < 2 || antennas > max_antennas)
        refuse("the array has {} antennas; 2 to {} are supported", antennas, max_antennas);
    if (!(sample_rate > 0) || std::isinf(sample_rate))
        refuse("the sample rate is {}; it must be positive", sample_rate);
}

void accumulate(matrix<cf64>& sum, cf64 weight, const matrix<cf64>& term)
{
    for (std::size_t i = 0; i < sum.size(); ++i)
        sum.data()[i] += weight * term.data()[i];
}

matrix<cf64> reciprocal_part(const matrix<cf64>& s)
{
    const auto known = [](cf64 link) { return !std::isnan(std::norm(link)); };
    matrix<cf64> c(s.rows(), s.rows());
    for (int i = 0; i < s.rows(); ++i)
        for (int j = 0; j < i; ++j) {
            const cf64 there = known(s(i, j)) ? s(i, j) : s(j, i);
            const cf64 back = known(s(j, i)) ? s(j, i) : there;
            c(i, j) = c(j, i) = known(there) ? (there + back) / 2.0 : 0.0;
        }
    return c;
}

/// A cubic Hermite curve with centred slopes, held beyond the ends.
void interpolate(const touchstone& network, double hz, matrix<cf64>& c)
{
    const auto& x = network.frequencies;
    if (hz <= x.front() || hz >= x.back()) {
        c = hz <= x.front() ? network.s.front() : network.s.back();
        return;
    }
    const std::size_t right = std::upper_bound(x.begin(), x.end(), hz) - x.begin();
    const std::size_t left = right - 1;
    const std::size_t before = left > 0 ? left - 1 : left;
    const std::size_t after = std::min(right + 1, x.size() - 1);
    const double step = x[right] - x[left];
    const double u = (hz - x[left]) / step;
    const double rise = u * u * (3 - 2 * u);
    const double left_slope = u * (1 - u) * (1 - u) * step / (x[right] - x[before]);
    const double right_slope = u * u * (u - 1) * step / (x[after] - x[left]);
    accumulate(c, -left_slope, network.s[before]);
    accumulate(c, 1 - rise - right_slope, network.s[left]);
    accumulate(c, rise + left_slope, network.s[right]);
    accumulate(c, right_slope, network.s[after]);
}

touchstone first_ports(touchstone network, int ports)
{
    for (auto& s : network.s) {
        matrix<cf64> part(ports, ports);
        for (int row = 0; row < ports; ++row)
            std::copy_n(s.row(row), ports, part.row(row));
        s = std::move(part);
    }
    return network;
}

} // namespace

coupling::coupling(int antennas, double delay_span, response fill)
    : d_antennas(antennas), d_delay_span(delay_span), d_fill(std::move(fill))
{
}

matrix<cf64> coupling::at(double frequency) const
{
    if (!std::isfinite(frequency))
        refuse("the frequency is {}; give baseband Hz", frequency);
    matrix<cf64> c(d_antennas, d_antennas);
    d_fill(frequency, c);
    return c;
}

coupling coupling::rayleigh(int antennas, double sample_rate, int taps, std::uint64_t seed)
{
    require_array(antennas, sample_rate);
    if (taps < 1 || taps > 32)
        refuse("a Rayleigh coupling of {} taps was asked for; 1 to 32 are supported", taps);
    random_stream random(seed, draw::coupling);
    auto gains =
        std::make_shared<std::vector<matrix<cf64>>>(taps, matrix<cf64>(antennas, antennas));
    for (int tap = 0; tap < taps; ++tap) {
        const double rms = std::sqrt(std::pow(0.5, tap + 1) / (1 - std::pow(0.5, taps)));
        for (int i = 0; i < antennas; ++i)
            for (int j = 0; j < i; ++j)
                (*gains)[tap](i, j) = (*gains)[tap](j, i) = rms * random.gaussian();
    }
    return {antennas, (taps - 1) / sample_rate, [=](double hz, matrix<cf64>& c) {
                for (int tap = 0; tap < taps; ++tap)
                    accumulate(c, std::polar(1.0, -2 * M_PI * hz * tap / sample_rate),
                               (*gains)[tap]);
            }};
}

coupling coupling::panel(int rows, int columns, double sample_rate, double carrier,
                         std::uint64_t seed)
{
    require_array(static_cast<long>(std::max(rows, 0)) * columns, sample_rate);
    if (!(carrier >= sample_rate / 2) || std::isinf(carrier))
        refuse("the carrier is {} Hz; it must be at least half the sample rate", carrier);
    const int antennas = rows * columns;
    const coupling scatter = rayleigh(antennas, sample_rate, 3, seed);
    const double span = std::max(scatter.delay_span(), std::hypot(rows, columns) / (2 * carrier));
    return {antennas, span, [=](double hz, matrix<cf64>& c) {
                matrix<cf64> direct(rows, columns); // by the offset between two antennas
                for (int offset = 1; offset < antennas; ++offset) {
                    const double spacings = std::hypot(offset / columns, offset % columns);
                    direct.data()[offset] = std::polar(0.1 / (spacings * std::sqrt(spacings)),
                                                       -M_PI * spacings * (1 + hz / carrier));
                }
                scatter.d_fill(hz, c);
                const double scatter_gain = std::pow(10, -70.0 / 20);
                for (int i = 0; i < antennas; ++i) {
                    cf64* link = c.row(i);
                    for (int row = 0; row < rows; ++row)
                        for (int column = 0; column < columns; ++column, ++link)
                            *link = scatter_gain * *link + direct(std::abs(row - i / columns),
                                                                  std::abs(column - i % columns));
                }
            }};
}

coupling coupling::measured(const touchstone& network, double carrier, double bandwidth)
{
    require_array(network.ports(), 1);
    const auto& x = network.frequencies;
    if (x.size() > 1 &&
        !(carrier - bandwidth / 2 >= x.front() && carrier + bandwidth / 2 <= x.back()))
        refuse("the band from {:g} to {:g} Hz is outside the network's {:g} to {:g} Hz; choose "
               "another carrier or a lower sample rate",
               carrier - bandwidth / 2, carrier + bandwidth / 2, x.front(), x.back());
    auto links = std::make_shared<touchstone>(touchstone{x, {}});
    std::transform(network.s.begin(), network.s.end(), std::back_inserter(links->s),
                   reciprocal_part);
    // Points a step apart resolve delays up to 1 / step, and the cubics add a tail beyond that.
    const double span =
        x.size() > 1 ? 3 * static_cast<double>(x.size()) / (x.back() - x.front()) : 0;
    return {network.ports(), span,
            [links, carrier](double hz, matrix<cf64>& c) { interpolate(*links, carrier + hz, c); }};
}

coupling coupling::named(const std::string& model, int antennas, double sample_rate,
                         std::optional<double> carrier, std::uint64_t seed)
{
    require_array(antennas, sample_rate);
    if (model == "rayleigh")
        return rayleigh(antennas, sample_rate, 3, seed);
    if (model == "line" || model == "panel") {
        int rows = model == "line" ? 1 : static_cast<int>(std::sqrt(antennas));
        while (antennas % rows != 0)
            --rows;
        return panel(rows, antennas / rows, sample_rate, carrier.value_or(3.5e9), seed);
    }
    if (std::error_code error; !std::filesystem::exists(model, error))
        refuse("the coupling '{}' is not rayleigh, line, panel or a Touchstone file that exists",
               model);
    touchstone network = read_touchstone(model);
    if (network.ports() < antennas)
        refuse("{} has {} ports, too few for {} antennas", model, network.ports(), antennas);
    const double middle = (network.frequencies.front() + network.frequencies.back()) / 2;
    return measured(first_ports(std::move(network), antennas), carrier.value_or(middle),
                    0.8 * sample_rate);
}

} // namespace gr::tddcal::core
