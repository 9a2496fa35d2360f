// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/simulator.h>

namespace gr::tddcal::core
{

/// The linear response of one transmit or receive chain: a direct path and its echoes.
class chain
{
public:
    /// The index tells apart the chains of one seed.
    chain(const simulator_options& options, int index);

    cf64 at(double frequency) const;
    void scale(double gain);

private:
    std::vector<std::pair<cf64, double>> d_paths; // gain, seconds
};

} // namespace gr::tddcal::core
