// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/correction.h>
#include <gnuradio/tddcal/core/validation.h>

#include "interpolator.h"
#include "refuse.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

interpolator aimed(const estimate& calibration, const std::vector<double>& frequencies)
{
    require_applicable(calibration);
    if (frequencies.size() > 4 * max_fft_size)
        refuse("the grid has {} frequencies; at most {} are supported", frequencies.size(),
               4 * max_fft_size);
    interpolator band(calibration);
    band.aim(frequencies);
    return band;
}

} // namespace

side parse_side(const std::string& name)
{
    if (name != "transmit" && name != "receive")
        refuse("the side is '{}'; it must be 'transmit' or 'receive'", name);
    return name == "transmit" ? side::transmit : side::receive;
}

void require_applicable(const estimate& calibration, const radio_setup& stream)
{
    if (const std::string reason = get_unusable_reason(calibration); !reason.empty())
        refuse("the calibration must not be used: {}", reason);
    check_calibration(calibration);
    if (const std::string mismatch = setup_mismatch(calibration.setup, stream); !mismatch.empty())
        throw std::invalid_argument(mismatch);
}

void add_delays(estimate& calibration, const std::vector<double>& delays_s)
{
    for (int antenna = 0; antenna < calibration.antennas(); ++antenna) {
        const double delay_s = delays_s.at(antenna) - delays_s.at(calibration.reference);
        if (delay_s == 0)
            continue;
        for (std::size_t row = 0; row < calibration.frequencies.size(); ++row)
            calibration.f(row, antenna) *=
                std::polar(1.0, -2 * M_PI * calibration.frequencies[row] * delay_s);
        if (!calibration.delay.empty())
            calibration.delay[antenna] += delay_s;
    }
}

std::vector<double> fft_frequencies(int size, double sample_rate, bool shifted)
{
    if (size < 1 || size > max_fft_size || !(sample_rate > 0))
        refuse("an FFT of {} points at {} S/s was asked for; give 1 to {} and a positive rate",
               size, sample_rate, max_fft_size);
    std::vector<double> hz(size);
    for (int bin = 0; bin < size; ++bin)
        hz[bin] = sample_rate * ((shifted ? bin : (bin + size / 2) % size) - (size >> 1)) / size;
    return hz;
}

interpolation interpolate(const estimate& calibration, const std::vector<double>& frequencies)
{
    const interpolator band = aimed(calibration, frequencies);
    const int points = static_cast<int>(frequencies.size());
    interpolation result{{points, calibration.antennas()}, {points, calibration.antennas()}};
    for (int antenna = 0; antenna < calibration.antennas(); ++antenna) {
        const auto f = band.f(antenna);
        const auto std = band.std(antenna);
        for (int point = 0; point < points; ++point) {
            result.f(point, antenna) = f[point];
            result.std(point, antenna) = std[point];
        }
    }
    return result;
}

weights weights_for(const estimate& calibration, const std::vector<double>& frequencies, side where)
{
    const interpolator band = aimed(calibration, frequencies);
    require_band_coverage(calibration, frequencies);
    weights result{{calibration.antennas(), static_cast<int>(frequencies.size())}};
    double largest = 0;
    for (int antenna = 0; antenna < calibration.antennas(); ++antenna) {
        cf32* weight = result.values.row(antenna);
        for (const cf64 f : band.f(antenna)) {
            *weight = where == side::receive || f == 0.0 ? f : std::conj(f) / std::norm(f);
            largest = std::max(largest, std::norm(cf64(*weight++)));
        }
    }
    if (!std::isfinite(largest))
        refuse("the calibration's f spans more than single precision can apply; calibrate again");
    if (where == side::transmit && largest > 1) {
        result.gain = (1 - 2e-7) / std::sqrt(largest); // the margin covers rounding
        std::for_each_n(result.values.data(), result.values.size(),
                        [gain = static_cast<float>(result.gain)](cf32& weight) { weight *= gain; });
    }
    return result;
}

} // namespace gr::tddcal::core
