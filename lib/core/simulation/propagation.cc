// SPDX-License-Identifier: GPL-3.0-or-later
#include "propagation.h"

#include "refuse.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

// A response is tapered around half the sample rate, and what lies beyond is folded back. The
// taper and its fold add up to one, so whole delays are exact, and its tails end within 36 samples.
constexpr double taper_width = 0.022, taper_end = 0.57;
constexpr int taper_samples = 36;
constexpr double longest_coupling = 128; // samples; a finely swept file has only noise out there
constexpr double max_table_bytes = 4e9;

int delay_of(const coupling& links, const simulator_options& options)
{
    const double coupling_span =
        std::min(links.delay_span() * options.sample_rate, longest_coupling);
    return taper_samples +
           static_cast<int>(std::ceil(2 * (options.skew + options.echo_delay) + coupling_span));
}

int transform_size(int delay)
{
    int size = 256;
    while (size < 6 * delay)
        size *= 2;
    return size;
}

int pair_index(int a, int b) { return std::max(a, b) * (std::max(a, b) - 1) / 2 + std::min(a, b); }

} // namespace

propagation::propagation(const coupling& links, const std::vector<chain>& tx,
                         const std::vector<chain>& rx, const simulator_options& options)
    : d_sample_rate(options.sample_rate), d_delay(delay_of(links, options)),
      d_fft(transform_size(d_delay)), d_edge(static_cast<int>(taper_end * d_fft.size())),
      d_sum(bins()), d_term(bins())
{
    const int antennas = links.antennas();
    const int pairs = antennas * (antennas - 1) / 2;
    if (const double bytes = 1.0 * pairs * bins() * sizeof(cf32); bytes > max_table_bytes)
        refuse("simulating {} antennas with such long delays needs {:.0f} GB, and the limit is "
               "{:.0f}; use fewer antennas, or less skew and echo delay",
               antennas, bytes / 1e9, max_table_bytes / 1e9);
    d_links = matrix<cf32>(pairs, bins());
    d_tx = d_rx = d_sent = matrix<cf32>(antennas, bins());
    d_tail = matrix<cf32>(antennas, 2 * d_delay);
    for (int bin = 0; bin < bins(); ++bin) {
        const double hz = frequency(bin);
        const double taper = std::erfc((std::abs(hz) / d_sample_rate - 0.5) / taper_width) / 2;
        const cf64 common =
            std::polar(taper / d_fft.size(), -2 * M_PI * hz * d_delay / d_sample_rate);
        for (int antenna = 0; antenna < antennas; ++antenna) {
            d_tx(antenna, bin) = tx[antenna].at(hz);
            d_rx(antenna, bin) = rx[antenna].at(hz) * common;
        }
    }
    couple(links);
}

void propagation::couple(const coupling& links)
{
    for (int bin = 0; bin < bins(); ++bin) {
        const matrix<cf64> c = links.at(frequency(bin));
        for (int i = 0; i < c.rows(); ++i)
            for (int j = 0; j < i; ++j)
                d_links(pair_index(i, j), bin) = c(i, j);
    }
}

void propagation::transform(const cf32* samples, int transmitter)
{
    const int size = d_fft.size();
    std::fill(std::copy_n(samples, block(), d_fft.input()), d_fft.input() + size, 0);
    const cf32* spectrum = d_fft.forward();
    cf32* sent = d_sent.row(transmitter);
    std::copy_n(spectrum, d_edge + 1, std::copy_n(spectrum + size - d_edge, d_edge, sent));
    volk_32fc_x2_multiply_32fc(sent, sent, d_tx.row(transmitter), bins());
}

/// Leaves the receiver's spectrum in the transform's input.
void propagation::collect(int receiver, const std::vector<int>& active)
{
    std::fill(d_sum.begin(), d_sum.end(), 0);
    auto* sum = reinterpret_cast<float*>(d_sum.data());
    for (const int transmitter : active)
        if (transmitter != receiver) {
            volk_32fc_x2_multiply_32fc(d_term.data(), d_sent.row(transmitter),
                                       d_links.row(pair_index(receiver, transmitter)), bins());
            volk_32f_x2_add_32f(sum, sum, reinterpret_cast<const float*>(d_term.data()),
                                2 * bins());
        }
    volk_32fc_x2_multiply_32fc(d_sum.data(), d_sum.data(), d_rx.row(receiver), bins());

    const int size = d_fft.size();
    cf32* folded = d_fft.input();
    std::fill(std::copy_n(&d_sum[d_edge], d_edge + 1, folded), folded + size, 0);
    for (int bin = 0; bin < d_edge; ++bin)
        folded[size - d_edge + bin] += d_sum[bin];
}

void propagation::run(matrix<cf32>& samples)
{
    std::vector<int> active; // pilots leave most transmitters silent
    for (int antenna = 0; antenna < samples.rows(); ++antenna) {
        const cf32* sent = samples.row(antenna);
        const auto* parts = reinterpret_cast<const float*>(sent); // counting them vectorises
        if (std::count(parts, parts + 2 * block(), 0.0F) != 2 * block()) {
            active.push_back(antenna);
            transform(sent, antenna);
        }
    }
    const int overlap = d_tail.cols();
    for (int antenna = 0; antenna < samples.rows(); ++antenna) {
        cf32* heard = samples.row(antenna);
        cf32* tail = d_tail.row(antenna);
        if (active.empty()) {
            std::copy_n(tail, overlap, heard);
            std::fill_n(tail, overlap, 0);
            continue;
        }
        collect(antenna, active);
        const cf32* response = d_fft.backward();
        std::transform(response, response + overlap, tail, heard, std::plus<>());
        std::copy(response + overlap, response + block(), heard + overlap);
        std::copy_n(response + block(), overlap, tail);
    }
}

} // namespace gr::tddcal::core
