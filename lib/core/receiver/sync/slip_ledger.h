// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/observation.h>
#include <gnuradio/tddcal/core/schedule.h>

namespace gr::tddcal::core
{

struct slip {
    int receiver;
    std::int64_t samples; ///< that it lost against the others
};

/// The total slip of each receiver since the first round, which it removes from every round.
class slip_ledger
{
public:
    explicit slip_ledger(const schedule& plan);

    /// Removes the recorded slips from Y and from the rough delays.
    void undo(observation& round) const;

    /// Records and removes the new slips of a round that has passed through undo(), and adds the
    /// warnings for all slips to it.
    /// \param lost Per antenna, the new slip modulo the FFT size.
    /// \param receivers All that the round holds.
    /// \param has_link Per antenna, whether its frame timing is measured.
    /// \return The new slips that changed Y, at their full length.
    std::vector<slip> record(observation& round, std::vector<std::int64_t> lost,
                             const std::vector<int>& receivers, const std::vector<bool>& has_link);

    /// A slip that follows a damaged round is a loss of samples, so the earlier alignment is true.
    void note_damaged_round() { d_follows_damage = true; }

    /// Sets the rough delay with which a receiver's next is compared; NaN for none.
    void set_reference_delay(int receiver, double delay_s) { d_delays_s[receiver] = delay_s; }

    /// Whether any receiver is off its first alignment.
    bool has_slipped() const;

private:
    void remove_slip(int receiver, std::int64_t samples, observation& round) const;
    void resolve_fft_ambiguity(const observation& round, const std::vector<bool>& has_link,
                               std::vector<std::int64_t>& lost) const;
    void add_warnings(observation& round) const;

    schedule d_plan;
    std::vector<std::int64_t> d_slipped;   // per antenna
    std::vector<std::int64_t> d_ambiguous; // the part of that which no damaged round preceded
    std::vector<double> d_delays_s;
    bool d_follows_damage = false;
};

} // namespace gr::tddcal::core
