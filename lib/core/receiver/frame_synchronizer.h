// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "receiver/demod/ofdm_demodulator.h"
#include "receiver/sync/burst_detector.h"
#include "receiver/sync/slip_tracker.h"
#include "receiver/sync/start_skew_detector.h"
#include "receiver/validation/round_validation.h"
#include "receiver/validation/wiring_check.h"

namespace gr::tddcal::core
{

/// Scans the buffered streams: finds each round, aligns it, validates it and stacks it. Every
/// step waits for all the samples that it may read, which is why the chunks do not matter.
class frame_synchronizer
{
public:
    /// `options` has its receivers filled in.
    frame_synchronizer(const schedule& plan, const stacker_options& options);

    /// The position before which no further round can start.
    std::int64_t get_earliest_start() const;

    /// Goes as far as the samples allow, or with `ending` to their end, and discards those that it
    /// is done with. fractions[c] is how late channel c's samples were taken, within a sample.
    std::vector<round_event> advance(channel_list& channels, const std::vector<double>& fractions,
                                     bool ending);

    /// Starts again wherever the streams now are.
    void rewind();

    /// Also resets the state from earlier rounds that a change of this kind invalidates.
    enum class change { tuning, chains, streams };
    void reset_after(change what);

private:
    enum class stage { searching, tracking, acquiring };

    bool step(channel_list& channels, std::int64_t available);
    void search(const channel_list& channels);
    const reception& receive(const channel_list& channels, const alignment& where);
    void track(channel_list& channels);
    void acquire(channel_list& channels);
    bool correct_common_offset(const reception& received);
    double measure_step(const channel_list& channels, const reception& received);
    void conclude(channel_list& channels, const reception& received, validation_result& validation);
    void stack(channel_list& channels, const reception& received, validation_result& validation,
               round_event& event);
    void set_reference_from_opening(const channel_list& channels,
                                    const alignment& initial_alignment);
    void check_integer_cfo();
    void require_intact(const channel_list& channels, validation_result& validation) const;

    schedule d_plan;
    int d_max_skew;
    bool d_expects_skew; // the user gave max_skew
    burst_detector d_detector;
    ofdm_demodulator d_demodulator;
    observation_builder d_builder;
    round_history d_history;
    slip_tracker d_slips;
    start_skew_detector d_skews;
    wiring_check d_wiring;

    stage d_stage = stage::searching;
    std::int64_t d_cursor = 0;                              // where the search goes on
    std::int64_t d_used_until = 0;                          // the end of the last good round
    std::int64_t d_next_cfo_check = 0;                      // for bursts that are off frequency
    alignment d_where;                                      // of the current round
    std::optional<alignment> d_last;                        // of the one before, good or not
    std::optional<std::int64_t> d_expected, d_last_dropped; // starts of rounds
    std::optional<std::vector<int>> d_group_delays;         // once a round was good
    bool d_last_drop_withdrew = false;
    bool d_is_detected = false; // the current round was detected, and not just expected
    int d_rounds_since_acquired = 0;

    std::vector<double> d_fractions;
    std::vector<round_event> d_events;
};

} // namespace gr::tddcal::core
