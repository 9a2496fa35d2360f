// SPDX-License-Identifier: GPL-3.0-or-later
// Calibrates four antennas from their measured links, and prints f.
#include <gnuradio/tddcal/core/calibrate.h>

#include <iostream>

int main()
{
    namespace tddcal = gr::tddcal::core;
    const std::vector<tddcal::cf64> f{1, {0, 2}, -0.5, {1, 1}};
    const int antennas = static_cast<int>(f.size());
    tddcal::matrix<tddcal::cf64> links(antennas, antennas);
    for (int rx = 0; rx < antennas; ++rx)
        for (int tx = 0; tx < antennas; ++tx)
            links(rx, tx) = std::polar(1.0, 1.0 + rx * tx) * f[tx];

    tddcal::observation_info info(tddcal::grouping::single(antennas));
    info.noise_var = {1e-8};
    const auto result = tddcal::calibrate(links.data(), 1, info);
    for (int antenna = 0; antenna < antennas; ++antenna)
        std::cout << result.f(0, antenna).real() << ' ' << result.f(0, antenna).imag() << '\n';
}
