// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

#include <memory>

namespace gr::tddcal::core
{

/// Transmitted samples are divided by f, or received ones multiplied by it; never both.
enum class side { transmit, receive };

/// "transmit" or "receive".
side parse_side(const std::string& name);

/// Throws std::invalid_argument, with the cause and the remedy, unless the calibration is usable
/// and was made with the stream's setup.
void require_applicable(const estimate& calibration, const radio_setup& stream = {});

/// Throws std::invalid_argument, which names a wrong unit where it is plain, unless the
/// calibration's band covers half of `frequencies`, or a fifth if they span its whole sample rate.
void require_band_coverage(const estimate& calibration, const std::vector<double>& frequencies);

/// Multiplies each antenna's f by the response of its delay in `delays_s`, less the reference's.
void add_delays(estimate& calibration, const std::vector<double>& delays_s);

/// The baseband Hz of an FFT's bins: DC first, or if shifted from the lowest frequency up.
std::vector<double> fft_frequencies(int size, double sample_rate, bool shifted = false);

/// (frequencies, antennas). An unusable antenna has f = 0. Outside the calibrated band and in wide
/// gaps, f carries on each chain's delay, and std is infinite because that is only a guess.
struct interpolation {
    matrix<cf64> f;
    matrix<double> std;
};

/// f at other baseband frequencies, from the converged rows of an applicable calibration.
interpolation interpolate(const estimate& calibration, const std::vector<double>& frequencies);

/// What to multiply each antenna's subcarriers by: f, or gain / f on the transmit side, where the
/// common gain keeps every magnitude at or under 1. An unusable antenna gets zeros. Throws as
/// require_applicable() and require_band_coverage() do.
struct weights {
    matrix<cf32> values; ///< (antennas, frequencies)
    double gain = 1;
};
weights weights_for(const estimate& calibration, const std::vector<double>& frequencies,
                    side where);

/// Corrects sample streams with one filter per antenna. Every antenna is delayed by delay()
/// samples. On the transmit side the gain is that of weights_for(), and a sample that would still
/// pass full scale (magnitude 1) is scaled down on all antennas alike, which keeps the beam.
class stream_corrector
{
public:
    static constexpr int default_delay = 256;

    /// The filters reach `delay` samples either way. Until load(), samples are only delayed.
    stream_corrector(int antennas, side where, int delay = default_delay);
    stream_corrector(stream_corrector&&) noexcept;
    stream_corrector& operator=(stream_corrector&&) noexcept;
    ~stream_corrector();

    /// Takes effect for all antennas at the next sample out. If the calibration does not apply, or
    /// needs longer filters, it throws std::invalid_argument and changes nothing.
    void load(const estimate& calibration, const radio_setup& stream = {});

    /// Drops the calibration: samples are only delayed, or muted.
    void unload(bool mute);

    /// The next `count` input samples are only delayed, whatever is loaded: for pilots.
    void bypass(std::int64_t count);

    /// `count` samples per antenna. The outputs must not overlap the inputs.
    void process(const cf32* const* in, cf32* const* out, std::size_t count);

    int antennas() const;
    int delay() const;
    double gain() const;
    std::uint64_t limited() const; ///< how many samples were scaled down to full scale

private:
    struct state;
    std::unique_ptr<state> d_state;
};

} // namespace gr::tddcal::core
