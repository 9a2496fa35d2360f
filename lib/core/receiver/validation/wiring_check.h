// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "receiver/demod/ofdm_demodulator.h"

namespace gr::tddcal::core
{

/// Rejects rounds whose channels are duplicated, or are in another order than the schedule's.
class wiring_check
{
public:
    explicit wiring_check(schedule plan) : d_plan(std::move(plan)) {}

    /// Does nothing while the links have the levels of the last round that passed.
    void run(ofdm_demodulator& source, const channel_list& channels, const alignment& where,
             const reception& received, validation_result& result);

    bool have_levels_changed(const reception& received) const;

private:
    schedule d_plan;
    matrix<link_reading> d_checked_links;
};

} // namespace gr::tddcal::core
