// SPDX-License-Identifier: GPL-3.0-or-later
// Prints the seconds that one core takes for each method named on the command line, called from
// C++ on a simulated 64 x 1,200 round. solver.py sets them against its other figures.
#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/core/simulator.h>

#include <algorithm>
#include <chrono>
#include <iostream>

using namespace gr::tddcal::core;

int main(int argc, char** argv)
{
    schedule_options numerology;
    numerology.fft_size = 2048;
    numerology.subcarriers = 1200;
    const schedule plan(grouping::single(64), numerology);
    simulator_options array_options;
    array_options.snr_db = 20;
    simulator array(coupling::rayleigh(64, plan.sample_rate()), array_options);
    const observation round = array.observe(plan.layout(), plan.frequencies());

    solver_options options;
    options.threads = 1;
    for (int index = 1; index < argc; ++index) {
        options.method = argv[index];
        std::chrono::duration<double> best(1e9);
        for (int run = 0; run < 15; ++run) {
            const auto began = std::chrono::steady_clock::now();
            const estimate found = calibrate(round, options);
            best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() -
                                                                     began);
            if (std::count(found.converged.begin(), found.converged.end(), 0) > 0)
                return 1;
        }
        std::cout << best.count() << '\n';
    }
}
