// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "copy_comparison.h"
#include "derotator.h"
#include "fft.h"
#include "receiver/kernels.h"
#include "receiver/observation_builder.h"
#include "receiver/reception.h"
#include "receiver/sample_buffer.h"

#include <array>

namespace gr::tddcal::core
{

/// Transforms the bursts of a round into spectra, and measures each link on the way.
class ofdm_demodulator
{
public:
    ofdm_demodulator(const schedule& plan, std::vector<int> receivers, double full_scale);

    /// The spectra go to `round`. The result lasts until the next call.
    const reception& receive(const channel_list& channels, const alignment& where,
                             observation_builder& round);

    /// The common frequency offset that is removed before the FFT, in cycles per sample.
    double get_frequency_offset() const { return d_derotator.get_offset(); }
    void set_frequency_offset(double offset) { d_derotator.set_offset(offset); }

    /// The spectrum of any segment on any channel, by FFT bin and on the scale of Y. It is valid
    /// until the next call.
    const cf32* demodulate(const sample_buffer& samples, int channel, int index,
                           const alignment& where);

    /// Whether a channel holds every sample that receive() needs of it.
    bool intact(const sample_buffer& samples, int channel, const alignment& where) const;

private:
    void measure_silence(const sample_buffer& samples, int channel, std::int64_t arrival);
    void measure_link(const sample_buffer& samples, int channel, int index, std::int64_t arrival);
    void floor_noise();
    float transform_halves(const sample_buffer& samples, int channel, std::int64_t arrival);
    kernels::half_sums combine(int channel, int index);
    void fetch_quarter(int quarter) const;
    double measure_image(const sample_buffer& samples, int channel, const alignment& where);
    void find_clipping(const sample_buffer& samples, int channel, const alignment& where);
    const cf32* read(const sample_buffer& samples, int channel, std::int64_t first, int count);

    schedule d_plan;
    double d_full_scale;
    int d_size;
    int d_early;                    // how much early a path may be; the rest of the prefix is late
    int d_window;                   // where in a symbol the transform starts
    int d_quiet_first, d_quiet_end; // the lags at which no path should be
    int d_reach;      // bins from either end that hold the subcarriers, in whole vectors
    int d_silent = 0; // the index of that segment
    double d_taper_energy = 0;
    double d_floor_scatter; // the ratio that two floors of the same noise never exceed
    matrix<cf32> d_weights; // (segment, bin): takes off the sequence and the scale
    std::vector<float> d_taper, d_power;
    std::vector<cf32> d_scratch;
    std::array<fft, 2> d_halves;
    std::array<const cf32*, 2> d_half_spectra{}, d_next_windows{};
    fft d_profile; // from a tapered spectrum to its delays; its input stays 0 beyond d_reach
    copy_comparison d_copies;
    derotator d_derotator;
    std::vector<std::int64_t> d_origins; // per channel: of the derotation
    std::vector<cf32> d_dc_offsets;      // per channel
    std::vector<cf32> d_spectrum;        // of demodulate()
    reception d_result;

    // Of the current channel.
    double d_silent_floor = 0, d_unmasked_count = 1;
};

} // namespace gr::tddcal::core
