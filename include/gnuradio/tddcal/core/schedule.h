// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/grouping.h>

#include <cstdint>

namespace gr::tddcal::core
{

inline constexpr int max_repetitions = 1024;
inline constexpr std::int64_t max_round_length = std::int64_t{1} << 30;

/// Lengths are in samples. Where 0 is the default, it chooses the value in the comment.
struct schedule_options {
    double sample_rate = 10e6;
    int fft_size = 512;
    int subcarriers = 0;    ///< even, half on each side of DC; 25/32 of fft_size
    int cyclic_prefix = 0;  ///< fft_size / 4
    int guard = 256;        ///< silence before every burst and after the last: room for a pad
    int repetitions = 1;    ///< symbol pairs per burst; the SNR grows in proportion
    double amplitude = 0.5; ///< the largest magnitude of any sample; full scale is 1
    double period = 0;      ///< seconds from the start of a round to the next; back to back
    int check_slots = 0;    ///< that repeat early groups at the end; 4, or 3 with fewer groups
};

/// One slot on the air. It lasts schedule::burst_length() and has a guard on both sides.
struct segment {
    enum role { pilot, silent, check };
    role kind = pilot;
    int slot = -1;          ///< the column of Y that it fills or repeats; -1 when silent
    int group = -1;         ///< who transmits; -1 when silent
    std::int64_t start = 0; ///< its first sample, counted from the start of the round
    double level = 1;       ///< amplitude, relative to a pilot slot
};

/// Who sends what, and when. It is immutable, cheap to make and to copy, and safe to share.
///
/// A burst is 2 * repetitions OFDM symbols, each j times the one before, so that an I/Q image
/// cancels in their sum. Each segment has a sequence of its own, so none is mistaken for another.
class schedule
{
public:
    /// Throws std::invalid_argument with the value, the valid range and the remedy.
    explicit schedule(grouping layout, schedule_options options = {});

    const grouping& layout() const;
    const schedule_options& options() const; ///< with the automatic values filled in
    int antennas() const { return layout().antennas(); }
    double sample_rate() const { return options().sample_rate; }

    const std::vector<int>& bins() const;    ///< signed FFT bin of each row of Y, ascending
    std::vector<double> frequencies() const; ///< the same in baseband Hz

    /// In time order, which is not slot order: the checked groups come first.
    const std::vector<segment>& segments() const;
    int symbols() const { return 2 * options().repetitions; }
    int symbol_length() const { return options().fft_size + options().cyclic_prefix; }
    int burst_length() const { return symbols() * symbol_length(); }
    std::int64_t round_length() const;
    std::int64_t period_length() const; ///< at least round_length()
    double airtime() const { return static_cast<double>(round_length()) / sample_rate(); }

    /// Writes samples [first, first + count) of an antenna's round; outside it they are zero.
    void render(int antenna, std::int64_t first, std::int64_t count, cf32* out) const;

    /// A segment's value on each of bins(), of magnitude 1; empty for the silent one.
    const std::vector<cf32>& sequence(int segment_index) const;

    /// The rms of a burst whose pilot is 1. Y is scaled so that a wire would give Y = pilot.
    double rms() const;

    /// The variance of an entry of Y under white noise of variance 1 per sample.
    double noise_gain() const;

    bool operator==(const schedule& other) const;

private:
    struct tables;
    const tables& with_waveform() const;
    std::shared_ptr<tables> d_tables;
};

/// Versioned JSON. Reading throws std::invalid_argument, with the cause.
std::string encode_schedule(const schedule& plan);
schedule decode_schedule(const std::string& text);

/// Reads a schedule file, or the SigMF metadata that carries one under "tddcal:schedule".
schedule load_schedule(const std::string& file);

} // namespace gr::tddcal::core
