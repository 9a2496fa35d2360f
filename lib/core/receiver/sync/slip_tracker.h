// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "fft.h"
#include "slip_evidence.h"
#include "slip_ledger.h"

#include <gnuradio/tddcal/core/stacker.h>

#include <functional>

namespace gr::tddcal::core
{

/// A channel that loses samples unannounced stays ahead of the others, as if its cable had become
/// shorter. This detects such a slip by comparing each round's links with an earlier round's.
class slip_tracker
{
public:
    explicit slip_tracker(const schedule& plan);

    struct outcome {
        std::vector<slip> slips;  ///< the new ones
        std::string reason, text; ///< why the round must be dropped; empty if it can be used
    };

    /// Undoes every slip so far. A round that could hide one is rejected, and never becomes the
    /// reference, so that a later round can settle the matter.
    outcome correct(observation& round, const matrix<double>& link_snr,
                    const std::vector<int>& receivers);

    slip_ledger& get_ledger() { return d_ledger; }

    /// The largest |change of log gain|^2 beyond noise, against the reference round, among the
    /// links of an incomplete round for which is_intact(receiver, slot) holds.
    double measure_step(const observation& round, const std::function<bool(int, int)>& is_intact);

    /// Takes the links with a nonzero SNR as those to compare the next round with.
    void set_reference(const observation& round, const matrix<double>& link_snr,
                       const std::vector<int>& receivers);
    bool has_reference() const { return !d_links.empty(); }

    /// For when the chains themselves may have changed. Earlier slips are still undone.
    void drop_reference();

    /// A retune may leave the links as they were, rotate each chain's phase, or change everything.
    void retuned();

private:
    /// One of the few links that are stored from a round for the next.
    struct link {
        int receiver, slot;
        double noise;
        bool damaged;
        std::vector<cf32> values;
        std::vector<cf32> weights; ///< on the slots of its group, to pick one member; or none
        double energy = 0;         // of the values
    };
    static void gather(const observation& round, std::vector<link>& links);
    void set_member_references(const observation& round);
    link_change compare(const link& before, const link& now);
    std::vector<link_change> compare_links(const observation& round);

    schedule d_plan;
    fft d_fft;
    std::vector<link> d_links, d_latest; // the same links, in two rounds
    std::vector<link> d_members;         // from single antennas, if those send in groups
    int d_rounds_since_chosen = 0;
    slip_ledger d_ledger;
    double d_mean_match = 1;   // over the last few rounds
    int d_rejection_count = 0; // in a row
    bool d_retuned = false;    // since the last round that was used
};

round_event slip_notice(const slip& found, const round_stamp& stamp);

} // namespace gr::tddcal::core
