// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/simulator.h>

#include <mutex>

namespace gr::tddcal
{

/// The truth and the faults of a simulated array that a flowgraph is running. Any thread may call
/// these; core::simulator describes them.
class simulation_controls
{
public:
    simulation_controls(const core::coupling& links, const core::simulator_options& options);
    virtual ~simulation_controls() = default;

    int antennas() const { return d_array.antennas(); }
    core::matrix<core::cf64> true_f(const std::vector<double>& frequencies,
                                    int reference = 0) const;
    core::matrix<core::cf64> tx_response(const std::vector<double>& frequencies) const;
    core::matrix<core::cf64> rx_response(const std::vector<double>& frequencies) const;

    void set_snr(double snr_db);
    void set_faults(const std::vector<core::fault>& faults);
    void lose_samples(std::size_t count, int antenna = -1); ///< leaves no tag

protected:
    mutable std::mutex d_array_lock;
    core::simulator d_array;
};

} // namespace gr::tddcal
