// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/core/stacker.h>
#include <gnuradio/tddcal/core/tracker.h>

namespace gr::tddcal::core
{

struct session_options {
    solver_options solver;
    bool track = true;  ///< combines successive rounds
    bool expire = true; ///< marks the calibration as outdated when periodic rounds stop

    /// Whether the calibration may be applied to the pilots of later rounds, as in a flowgraph.
    bool detect_feedback = false;
};

/// Whether an event shows that earlier calibrations no longer describe the array.
bool withdraws_calibration(const round_event& event);

/// Whether a calibration_session needs an event that holds no observation.
bool affects_calibration(const round_event& event);

/// Decides which calibration describes the array now: solves each round, tracks, and withdraws or
/// marks the result as later events require. It is not thread-safe.
///
/// Each method that returns bool returns whether get_calibration() has changed.
class calibration_session
{
public:
    /// Throws std::invalid_argument for an unknown method, or a negative reference or thread count.
    explicit calibration_session(session_options options = {});

    /// Solves y[row][receiver][slot], and adds the result. Throws as calibrate() does.
    /// \return The estimate of this round alone.
    estimate add_round(const cf32* y, int row_count, const observation_info& info);

    /// Adds a round that was solved elsewhere. An unusable one replaces the calibration.
    void add_estimate(const estimate& round);

    /// Takes an event of a stacker or a merger. Its observation, if any, is not read.
    bool add_status(const round_event& event);

    /// Marks the calibration as invalid, and restarts the tracking.
    bool withdraw(const std::string& reason);

    /// Ends the input. If the last round was damaged, no later one can show that the array is
    /// unchanged, so the calibration is marked as outdated.
    bool finish();

    /// Empty until a round has been solved or rounds are overdue.
    const std::optional<estimate>& get_calibration() const { return d_calibration; }

private:
    bool has_valid_calibration() const { return d_calibration && d_calibration->valid(); }
    bool mark_outdated(const std::string& text);
    bool is_feedback(const estimate& round);
    void apply_majority_alignment(const std::vector<double>& slip_s);

    session_options d_options;
    tracker d_tracker;
    std::optional<estimate> d_calibration;
    std::uint64_t d_epoch = 0;
    std::string d_last_damage; // of a round that was dropped since the last solved one
    std::map<std::vector<double>, std::uint64_t> d_round_count_by_slip;
    double d_distance_from_unity = 0; // of the last usable calibration
    int d_feedback_round_count = 0;
};

} // namespace gr::tddcal::core
