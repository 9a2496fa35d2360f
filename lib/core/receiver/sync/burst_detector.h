// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "fft.h"
#include "receiver/demod/derotator.h"
#include "receiver/kernels.h"
#include "receiver/sample_buffer.h"

#include <gnuradio/tddcal/core/schedule.h>

#include <optional>

namespace gr::tddcal::core
{

/// One burst that was recognised on one channel.
struct burst_detection {
    int channel = 0;
    int segment = 0;
    std::int64_t round_start = 0; ///< where its round begins, through this link
};

/// The carrier of one burst at one receiver.
struct burst_offset {
    double cycles_per_sample = 0;
    double variance = 0;
    bool is_inverted = false; ///< I and Q are exchanged
};

/// Detects any burst of any antenna. Every burst repeats itself after a symbol, which the
/// autocorrelation metric of Schmidl and Cox finds cheaply. Only the best candidates are then
/// matched against each segment's sequence.
class burst_detector
{
public:
    explicit burst_detector(const schedule& plan);

    /// How many positions one search covers, and how far from the first of them it may read.
    int span() const { return d_windows * d_block; }
    int reach() const { return span() + d_plan.burst_length() + 4 * d_plan.symbol_length(); }

    /// Searches `count` channels, starting with channel `first`.
    std::optional<burst_detection> search(const channel_list& channels, int first, int count,
                                          std::int64_t position);

    /// Whether the last search met a strong burst that matched no segment, and by how many Hz it
    /// must be shifted to match one, if that helps.
    bool has_unmatched_burst() const { return !d_unmatched_phases.empty(); }
    std::optional<double> estimate_unmatched_offset();

    /// Searches [first, last) for the burst of one segment, and returns its start.
    std::optional<std::int64_t> locate(const sample_buffer& channel, int segment,
                                       std::int64_t first, std::int64_t last);

    /// Estimates the frequency offset of a segment's burst that starts within half a symbol of
    /// `arrival`. Empty if the burst is not there, or its phase is not a steady rotation.
    std::optional<burst_offset> estimate_offset(const sample_buffer& channel, int segment,
                                                std::int64_t arrival);

private:
    struct repetition {
        double strength = 0; ///< squared correlation coefficient
        cf64 rotation;       ///< the phase from one symbol to the next
        std::int64_t position = 0;
        int channel = 0;
    };
    repetition best_repetition(const sample_buffer& channel, std::int64_t position);
    std::optional<burst_detection> identify(const sample_buffer& channel,
                                            const repetition& candidate);
    std::optional<burst_detection> match_segments(const sample_buffer& channel,
                                                  const repetition& candidate);
    void take_phases();
    void read_phases(const sample_buffer& channel, std::int64_t position, double offset);
    int correlate(int segment);
    std::optional<int> estimate_integer_cfo(const std::vector<cf32>& phases, int first_segment,
                                            int end_segment);
    double threshold() const;
    std::int64_t burst_start(const sample_buffer& channel, int segment, std::int64_t some_symbol);

    schedule d_plan;
    int d_size, d_block, d_blocks_per_window, d_windows;
    matrix<cf32> d_spectra; // (segment, FFT bin)
    fft d_fft;
    derotator d_derotator;
    const cf32* d_correlation = nullptr; // by lag, from correlate()
    std::vector<kernels::pair_sums> d_sums;
    std::vector<repetition> d_candidates;
    std::vector<cf32> d_scratch, d_phases, d_unmatched_phases;
    std::vector<float> d_power;
};

} // namespace gr::tddcal::core
