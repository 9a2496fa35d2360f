// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/touchstone.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace gr::tddcal::core
{

/// The reciprocal channel C between the antennas of an array: symmetric, with a zero diagonal.
/// It is immutable, and cheap to copy.
class coupling
{
public:
    /// Independent links of unit mean power. Taps are one sample apart, each 3 dB under the last.
    static coupling rayleigh(int antennas, double sample_rate, int taps = 3,
                             std::uint64_t seed = 0);

    /// A grid at half-wavelength spacing, numbered row by row; one row makes a line. Neighbours
    /// couple at -20 dB, which falls by 30 dB per decade of distance. Three Rayleigh taps at -70 dB
    /// stand for the surroundings.
    static coupling panel(int rows, int columns, double sample_rate, double carrier,
                          std::uint64_t seed = 0);

    /// (S + S^T) / 2 around the carrier, interpolated by cubics; a NaN is no link. The network must
    /// cover the bandwidth, unless it has a single frequency, which gives a flat coupling.
    static coupling measured(const touchstone& network, double carrier, double bandwidth = 0);

    /// "rayleigh", "line", "panel" (as square as the count allows) or the path of a Touchstone
    /// file, whose first ports are used. Without a carrier, a file is read at the middle of its
    /// range, and a geometry at 3.5 GHz.
    static coupling named(const std::string& model, int antennas, double sample_rate,
                          std::optional<double> carrier = {}, std::uint64_t seed = 0);

    int antennas() const { return d_antennas; }

    /// C at a baseband frequency in Hz.
    matrix<cf64> at(double frequency) const;

    /// The seconds either side of zero within which the impulse responses lie.
    double delay_span() const { return d_delay_span; }

private:
    using response = std::function<void(double frequency, matrix<cf64>& c)>;
    coupling(int antennas, double delay_span, response fill);

    int d_antennas;
    double d_delay_span;
    response d_fill;
};

} // namespace gr::tddcal::core
