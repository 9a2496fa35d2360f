// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/coupling.h>
#include <gnuradio/tddcal/core/fault.h>
#include <gnuradio/tddcal/core/observation.h>
#include <gnuradio/tddcal/core/schedule.h>

#include <memory>

namespace gr::tddcal::core
{

struct simulator_options {
    double sample_rate = 10e6;
    double snr_db = 30; ///< mean link power over the noise in an entry of Y; infinite for none

    // What relates samples to Y. Only sample streams need these.
    double pilot_power = 1;     ///< mean power of a pilot's samples
    double processing_gain = 1; ///< SNR of an entry of Y over the SNR of its samples

    double level_db = -10; ///< power at the loudest receiver if every antenna sent unit power

    // Each transmit and each receive chain is drawn alone, with a uniform phase.
    double gain_spread = 0.5; ///< its amplitude is within 1 +- this
    double skew = 2;          ///< its delay is within +- this many samples
    int echoes = 2;           ///< which make its ripple
    double echo_delay = 2;    ///< echoes come up to this many samples late
    double echo_level = 0.15; ///< the amplitude of each against the direct path

    std::uint64_t seed = 0;

    /// Takes the rate and what relates samples to Y from a schedule.
    void match(const schedule& plan)
    {
        sample_rate = plan.sample_rate();
        pilot_power = plan.rms() * plan.rms();
        processing_gain = 1 / (pilot_power * plan.noise_gain());
    }
};

/// An array of radios that hear each other. Frequencies are baseband Hz. Bad arguments throw
/// std::invalid_argument. It is not thread-safe.
class simulator
{
public:
    explicit simulator(coupling links, const simulator_options& options = {});
    simulator(simulator&&) noexcept;
    simulator& operator=(simulator&&) noexcept;
    ~simulator();

    int antennas() const;
    const simulator_options& options() const;

    // The truth, with the jumps and drift so far. Results are (frequencies, antennas).
    matrix<cf64> tx_response(const std::vector<double>& frequencies) const;
    matrix<cf64> rx_response(const std::vector<double>& frequencies) const;
    matrix<cf64> true_f(const std::vector<double>& frequencies, int reference = 0) const;

    /// H, scaled so that the links are H diag(true_f) for the same reference.
    matrix<cf64> channel(double frequency, int reference = 0) const;

    double link_power() const; ///< mean over the links and 80% of the band, without faults
    double noise_var() const;  ///< of an entry of Y

    /// One round without samples, with fresh noise. Of the faults, it shows dead, deaf and jammed
    /// links, tones (in the nearest row), jumps and drift.
    observation observe(const grouping& layout, const std::vector<double>& frequencies);

    // Changes hold from the next sample written.
    void set_snr(double snr_db);
    void set_faults(const std::vector<fault>& faults); ///< replaces the list
    void lose_samples(std::size_t count, int antenna = -1);
    void set_coupling(coupling links); ///< from the next internal block; noise and scale stay

    /// Lets drift and frequency offsets build up without samples.
    void wait(double seconds);

    /// Transmits `count` samples per antenna. A receiver gives only noise while its transmitter is
    /// keyed, which by default is wherever the sample is not zero. The received streams line up
    /// with the transmitted ones and do not depend on how either is cut into calls. They follow the
    /// responses to -80 dB within 0.44 of the sample rate either side of the carrier.
    void write(const cf32* const* tx, std::size_t count,
               const std::uint8_t* const* keyed = nullptr);

    /// Reception lags by up to one internal block. This ends the streams, and releases the rest.
    void flush();

    std::size_t available() const;
    void read(cf32* const* rx, std::size_t count); ///< count is at most available()

private:
    struct state;
    std::unique_ptr<state> d_state;
};

} // namespace gr::tddcal::core
