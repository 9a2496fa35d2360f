// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/simulation_controls.h>

namespace gr::tddcal
{

simulation_controls::simulation_controls(const core::coupling& links,
                                         const core::simulator_options& options)
    : d_array(links, options)
{
    d_array.write(nullptr, 0); // builds its tables now, so that work() has nothing to refuse
}

core::matrix<core::cf64> simulation_controls::true_f(const std::vector<double>& frequencies,
                                                     int reference) const
{
    const std::lock_guard lock(d_array_lock);
    return d_array.true_f(frequencies, reference);
}

core::matrix<core::cf64>
simulation_controls::tx_response(const std::vector<double>& frequencies) const
{
    const std::lock_guard lock(d_array_lock);
    return d_array.tx_response(frequencies);
}

core::matrix<core::cf64>
simulation_controls::rx_response(const std::vector<double>& frequencies) const
{
    const std::lock_guard lock(d_array_lock);
    return d_array.rx_response(frequencies);
}

void simulation_controls::set_snr(double snr_db)
{
    const std::lock_guard lock(d_array_lock);
    d_array.set_snr(snr_db);
}

void simulation_controls::set_faults(const std::vector<core::fault>& faults)
{
    const std::lock_guard lock(d_array_lock);
    d_array.set_faults(faults);
}

void simulation_controls::lose_samples(std::size_t count, int antenna)
{
    const std::lock_guard lock(d_array_lock);
    d_array.lose_samples(count, antenna);
}

} // namespace gr::tddcal
