// SPDX-License-Identifier: GPL-3.0-or-later
// The checks that stand between a received round and a calibration.
#pragma once

#include "receiver/reception.h"
#include "receiver/robust.h"

#include <deque>

namespace gr::tddcal::core
{

/// Runs the checks below.
validation_result validate_round(const schedule& plan, const reception& received);

/// Each burst and link alone: NaN, clipping, jamming, distortion and partial bursts.
void check_bursts(const schedule& plan, const reception& received, validation_result& result);

/// The round's end against its beginning: lost samples, drift, phase noise and compression.
void check_drift(const schedule& plan, const reception& received, validation_result& result);

/// Gain steps and AGC, which explain what the other checks find if the timing is intact.
void check_gain_control(const schedule& plan, const reception& received, validation_result& result);

/// Widens the error of both ends of a link that alone changed, between its copies or in its burst.
void check_link_steps(const schedule& plan, const reception& received, validation_result& result);

/// "antenna 3" or "group 2", for messages.
std::string get_sender_name(const schedule& plan, const segment& part);

void add_group_variance(const schedule& plan, int group, double variance,
                        validation_result& result);

/// The noise variance of imbalance / signal, and of the angle of rotation.
inline double half_change_variance(const schedule& plan, const link_reading& link)
{
    const double ratio = link.noise / link.signal();
    return 2 * ratio * (1 + ratio) / plan.options().subcarriers;
}

/// The same, with an allowance for interference: a tone is coherent between the halves, so it adds
/// up to its relative power to the measurement. That bound is taken as 3 sigma.
inline double bound_half_change_variance(const schedule& plan, const link_reading& link)
{
    return half_change_variance(plan, link) + robust::square(link.noise / link.signal() / 3);
}

/// Whether the phase between the halves of a link's burst is measured, with a Gaussian error.
inline bool has_phase(const schedule& plan, const link_reading& link)
{
    constexpr double max_variance = 0.1;
    return link.is_complete() && link.signal() > 0 && !link.clipped &&
           half_change_variance(plan, link) < max_variance;
}

void reject_offset(const std::string& chain, double offset_hz, double limit_hz,
                   validation_result& result);

/// What only a series of rounds can tell.
class round_history
{
public:
    /// Rejects a round in which something failed that worked in the last, since that is most often
    /// a lost burst; a fault that lasts is the estimator's to report. Also rejects rounds while a
    /// small frequency offset persists. Call it once per round.
    void review(const schedule& plan, const reception& received, validation_result& result);

    /// Whether something that was strong in the last round is unheard or damaged in this.
    bool has_chain_failed(const validation_result& result) const;

private:
    std::vector<validation_result::health> d_segments, d_channels;
    std::deque<std::vector<double>> d_rx_offsets, d_tx_offsets;
};

} // namespace gr::tddcal::core
