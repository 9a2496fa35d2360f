// SPDX-License-Identifier: GPL-3.0-or-later
#include "filter_design.h"

#include "fft.h"
#include "interpolator.h"
#include "refuse.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

constexpr double tolerated_loss = 1e-3; // of a response's energy, beyond the noise in it

/// The mean of |error / f|^2. Noise is spread over all delays, so cutting it off is no loss.
double noise_share(const estimate& calibration, int antenna)
{
    double sum = 0;
    int rows = 0;
    for (int row = 0; row < calibration.rows(); ++row)
        if (const double error = calibration.std(row, antenna);
            calibration.converged[row] != 0 && std::isfinite(error)) {
            sum += error * error / std::norm(calibration.f(row, antenna));
            ++rows;
        }
    return std::min(sum / std::max(rows, 1), 0.2);
}

/// Frequencies at which the response is sampled, and the share that each has in a bin. Between the
/// band's edges, across half the sample rate, one edge fades into the other. That keeps the
/// impulse response short, and leaves a whole number of samples' delay exact.
struct sampling {
    std::vector<double> hz, share;
    std::vector<int> bin;
};

sampling sample_band(const interpolator& band, double sample_rate, int size)
{
    sampling grid;
    const auto add = [&](double hz, double share, int bin) {
        grid.hz.push_back(hz);
        grid.share.push_back(share / size);
        grid.bin.push_back(bin);
    };
    const double gap = sample_rate - (band.highest() - band.lowest());
    for (int bin = 0; bin < size; ++bin) {
        double hz = sample_rate * bin / size;
        hz -= sample_rate * std::floor((hz - band.lowest()) / sample_rate);
        const double faded =
            hz > band.highest() ? std::pow(std::sin(M_PI_2 * (hz - band.highest()) / gap), 2) : 0;
        add(hz, 1 - faded, bin);
        if (faded > 0)
            add(hz - sample_rate, faded, bin);
    }
    return grid;
}

} // namespace

weights design_filters(const estimate& calibration, side where, double sample_rate, int delay)
{
    const interpolator band(calibration);
    if (std::max(-band.lowest(), band.highest()) > 0.5001 * sample_rate)
        refuse("the calibration spans {:g} to {:g} Hz, which is not baseband at {:g} S/s; {}",
               band.lowest(), band.highest(), sample_rate,
               band.lowest() > sample_rate / 2
                   ? "these are radio frequencies, so subtract the carrier"
                   : "calibrate at the stream's rate");
    for (std::size_t antenna = 0; antenna < calibration.delay.size(); ++antenna)
        if (const double samples = std::abs(calibration.delay[antenna]) * sample_rate;
            calibration.usable[antenna] && samples > 2.0 * delay + 32)
            refuse("antenna {}'s correction is a shift of about {:.0f} samples, beyond a filter "
                   "that reaches {} either way; raise the delay",
                   antenna, samples, delay);
    int size = 64;
    while (size < 4 * delay || (band.spacing() > 0 && size * band.spacing() < 1.999 * sample_rate &&
                                size < max_fft_size))
        size *= 2;
    const sampling grid = sample_band(band, sample_rate, size);
    const weights wanted = weights_for(calibration, grid.hz, where);

    weights taps{{calibration.antennas(), 2 * delay + 1}, wanted.gain};
    fft transform(size);
    for (int antenna = 0; antenna < calibration.antennas(); ++antenna) {
        if (calibration.usable[antenna] == 0)
            continue;
        std::fill_n(transform.input(), size, 0);
        for (std::size_t i = 0; i < grid.hz.size(); ++i)
            transform.input()[grid.bin[i]] +=
                static_cast<float>(grid.share[i]) * wanted.values.row(antenna)[i];
        const cf32* response = transform.backward();
        std::copy_n(response, delay + 1,
                    std::copy_n(response + size - delay, delay, taps.values.row(antenna)));

        double total = 0;
        double lost = 0;
        for (int n = 0; n < size; ++n) {
            total += std::norm(cf64(response[n]));
            lost += n > delay && n < size - delay ? std::norm(cf64(response[n])) : 0;
        }
        if (lost > total * (tolerated_loss + 3 * noise_share(calibration, antenna)))
            refuse("a filter that reaches {} samples either way misses {:.2g}% of antenna {}'s "
                   "correction; raise the delay",
                   delay, 100 * lost / total, antenna);
    }
    return taps;
}

} // namespace gr::tddcal::core
