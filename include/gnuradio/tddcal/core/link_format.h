// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/schedule.h>

namespace gr::tddcal::core
{

/// Lengths are in samples. Where 0 or empty is the default, it chooses the value in the comment.
struct link_options {
    int users = 2;
    int fft_size = 256;
    int cyclic_prefix = 0;     ///< fft_size / 8
    std::vector<int> carriers; ///< occupied signed FFT bins; 3/4 of the bins, around an empty DC
    int pilot_symbols = 0;     ///< per uplink burst, more than `users`; max(16, 2 * users)
    int data_symbols = 24;     ///< per downlink burst
    double amplitude = 0.5;    ///< the peak of a user's uplink pilots; full scale is 1
};

enum class direction { uplink, downlink };

/// "uplink" or "downlink".
direction parse_direction(const std::string& name);

/// The OFDM numerology and the TDD frame of a link between an array and single-antenna users.
///
/// Each period of the schedule holds a calibration round, an uplink slot and a downlink slot. A
/// slot is a burst between two guards. An uplink burst holds the users' simultaneous pilots. A
/// downlink burst holds one pilot symbol per user, one silent symbol, and the data.
///
/// A "vector" is fft_size values from the lowest frequency up, as in GNU Radio's OFDM blocks.
class link_format
{
public:
    /// Throws std::invalid_argument with the value and the valid range.
    link_format(schedule plan, link_options options);

    const schedule& plan() const { return d_plan; }
    const link_options& options() const { return d_options; } ///< with the defaults filled in
    int antennas() const { return d_plan.antennas(); }
    int users() const { return d_options.users; }
    int fft_size() const { return d_options.fft_size; }
    int carrier_count() const { return static_cast<int>(d_options.carriers.size()); }
    int symbol_length() const { return d_options.fft_size + d_options.cyclic_prefix; }
    int guard_length() const { return std::max(d_plan.options().guard, symbol_length()); }

    std::vector<double> get_frequencies() const; ///< of the carriers, in baseband Hz
    int get_symbol_count(direction slot) const;
    int get_slot_length(direction slot) const;

    /// In samples from the start of a round. Throws std::invalid_argument if the schedule's period
    /// is too short for the frame.
    std::int64_t get_slot_start(direction slot) const;

    /// (symbols, carriers): a user's uplink burst, or the preamble of its downlink burst.
    matrix<cf32> get_pilots(direction slot, int user) const;

    /// data_symbols * carriers pseudo-random QPSK symbols of unit power, different for each user.
    std::vector<cf32> get_test_symbols(int user) const;

    void extract_carriers(const cf32* vector, cf32* carriers) const;
    void insert_carriers(const cf32* carriers, cf32* vector) const; ///< zeroes the other bins

private:
    void check_user(int user) const;

    schedule d_plan;
    link_options d_options;
    std::vector<cf32> d_sequence; // per carrier, of magnitude 1
    double d_uplink_scale = 0;
};

} // namespace gr::tddcal::core
