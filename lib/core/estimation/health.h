// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "network.h"
#include "sounding.h"

#include <algorithm>
#include <optional>

namespace gr::tddcal::core
{

/// How much signal each entry shows.
struct signal_map {
    matrix<double> snr; ///< (receiver, slot): power over noise, less 1
    double looks = 1;   ///< independent noise samples behind each value
};

/// What is believed about the antennas and links of a round.
struct health {
    explicit health(const sounding& round)
        : fault(round.antennas()), faint(round.antennas()), part(round.antennas()),
          trust(round.sender_count(), round.sender_count(), 1)
    {
    }

    std::vector<double> noise;               ///< per receiver
    std::vector<std::optional<cause>> fault; ///< per antenna
    std::vector<std::uint8_t> faint;         ///< per antenna: silent, though that proves nothing
    std::vector<int> part;                   ///< per antenna, as in an estimate
    matrix<float> trust; ///< (sender, sender): noise over residual; 0 for a jammed link
    int reference = 0;

    int working() const
    {
        return static_cast<int>(std::count(fault.begin(), fault.end(), std::nullopt));
    }
};

/// The power of each entry against `level` times the noise.
signal_map measure_signal(const sounding& round, const health& state, double level);

/// Marks antennas that plainly send or hear nothing, then those cut off from the reference, and
/// moves the reference if it is among them. Faults that are already marked stay.
void screen(const sounding& round, const signal_map& signal, health& state);

// The two below, for senders of several antennas.
bool are_groups_measured(const sounding& round, const health& state, int a, int b);
double heard_by_group(const sounding& round, const signal_map& signal, const health& state, int to,
                      int from);

/// Whether both directions between two senders were measured, at every working antenna.
inline bool is_measured(const sounding& round, const health& state, int a, int b)
{
    if (!round.single_links)
        return are_groups_measured(round, state, a, b);
    const int i = round.senders[a].antennas[0], j = round.senders[b].antennas[0];
    return !state.fault[i] && !state.fault[j] && round.power(i, b) > 0 && round.power(j, a) > 0;
}

/// The mean SNR at which the working antennas of sender `to` hear sender `from`.
inline double heard_snr(const sounding& round, const signal_map& signal, const health& state,
                        int to, int from)
{
    if (!round.single_links)
        return heard_by_group(round, signal, state, to, from);
    const int rx = round.senders[to].antennas[0];
    return state.fault[rx] ? 0 : signal.snr(rx, from);
}

} // namespace gr::tddcal::core
