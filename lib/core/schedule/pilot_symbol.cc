// SPDX-License-Identifier: GPL-3.0-or-later
#include "pilot_symbol.h"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <random>

namespace gr::tddcal::core
{
namespace
{

constexpr int oversampling = 2; // so that the peaks between samples are low too
constexpr int passes = 24;
constexpr double clip_level = 1.05; // times the rms
constexpr double overshoot = 2.5;   // taking off more than the excess converges far sooner

cf64 unit(cf64 value) { return value / std::sqrt(std::norm(value)); }

/// Makes conj(x[n]) = x[n + N/2]. An I/Q image is then an echo half a symbol away, which is
/// orthogonal to the signal through any short channel, and cannot pass for a phase drift.
void mirror(std::vector<cf64>& spectrum, const std::vector<int>& bins)
{
    const std::size_t count = bins.size();
    for (std::size_t row = 0; row < count / 2; ++row)
        spectrum[row] = std::conj(spectrum[count - 1 - row]) * (bins[row] % 2 ? -1.0 : 1.0);
}

} // namespace

// Clips and restores the spectrum in turn. Double precision keeps the result the same on every
// machine, to far better than the samples are stored.
pilot_symbol design_pilot_symbol(int fft_size, const std::vector<int>& bins, int seed)
{
    const int size = oversampling * fft_size;
    std::mt19937 random(seed); // the standard fixes its raw output, but not the distributions
    std::vector<cf64> spectrum(bins.size()), grid(size), samples(size);
    for (cf64& value : spectrum)
        value = std::polar(1.0, 2 * M_PI * std::ldexp(static_cast<double>(random()), -32));

    Eigen::FFT<double> fft;
    fft.SetFlag(Eigen::FFT<double>::Unscaled);
    const double scale = 1 / std::sqrt(static_cast<double>(bins.size()));
    for (int pass = 0;; ++pass) {
        mirror(spectrum, bins);
        std::fill(grid.begin(), grid.end(), 0.0);
        for (std::size_t row = 0; row < bins.size(); ++row)
            grid[(bins[row] + size) % size] = scale * spectrum[row];
        fft.inv(samples, grid);
        if (pass == passes)
            break;
        for (cf64& sample : samples)
            if (std::norm(sample) > clip_level * clip_level)
                sample -= overshoot * (sample - clip_level * unit(sample));
        fft.fwd(grid, samples);
        for (std::size_t row = 0; row < bins.size(); ++row)
            spectrum[row] = unit(grid[(bins[row] + size) % size]);
    }

    pilot_symbol symbol;
    symbol.spectrum.assign(spectrum.begin(), spectrum.end());
    for (int n = 0; n < size; n += oversampling) {
        symbol.samples.emplace_back(samples[n]);
        symbol.peak = std::max(symbol.peak, std::abs(samples[n]));
    }
    return symbol;
}

} // namespace gr::tddcal::core
