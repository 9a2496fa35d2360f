// SPDX-License-Identifier: GPL-3.0-or-later
// An energy detector per row. Guard bins make the rows' powers bimodal. Fading and low SNR make
// them continuous, and there the weak rows stay, because a band still gains from them.
#include "empty_rows.h"

#include "statistics.h"

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{

constexpr std::size_t max_entry_count = 64; // measures a row's power to 0.5 dB
constexpr double false_alarm_rate = 1e-3;   // per round, of an empty row that passes as signal
constexpr double noise_tolerance = 1.2;     // an estimated noise level may be this much too low

/// The SNR of an occupied row, over the detection threshold. Rayleigh fading puts at least twice as
/// many rows between the two levels as below the threshold.
constexpr double occupied_margin = 3;

struct scaled_entry {
    double snr;
    int index;
    double inverse_noise;
};

std::vector<scaled_entry> list_strongest_entries(const sounding& round, const health& state,
                                                 double noise_level)
{
    std::vector<scaled_entry> entries;
    for (int rx = 0; rx < round.antennas(); ++rx) {
        const double inverse_noise = 1 / (noise_level * state.noise[rx]);
        for (int slot = 0; slot < round.y.slots; ++slot)
            if (round.power(rx, slot) > 0)
                entries.push_back({round.power(rx, slot) * inverse_noise, rx * round.y.slots + slot,
                                   inverse_noise});
    }
    const auto end =
        entries.begin() + static_cast<std::ptrdiff_t>(std::min(entries.size(), max_entry_count));
    std::partial_sort(entries.begin(), end, entries.end(),
                      [](const auto& a, const auto& b) { return a.snr > b.snr; });
    entries.erase(end, entries.end());
    return entries;
}

} // namespace

bool drop_empty_rows(sounding& round, const health& state, double noise_level)
{
    const std::vector<scaled_entry> entries = list_strongest_entries(round, state, noise_level);
    const auto entry_count = static_cast<double>(entries.size()),
               row_count = static_cast<double>(round.rows.size());
    const double threshold =
        noise_tolerance * chance_level(entry_count, false_alarm_rate / row_count);
    const double empty_energy = entry_count * threshold,
                 occupied_energy = entry_count * (1 + occupied_margin * (threshold - 1));
    std::vector<int> empty_rows, other_rows;
    double occupied_count = 0;
    for (const int row : round.rows) {
        double energy = 0;
        for (auto entry = entries.begin(); entry != entries.end() && energy <= occupied_energy;
             ++entry)
            energy += std::norm(round.y.at(row, entry->index)) * entry->inverse_noise;
        (energy < empty_energy ? empty_rows : other_rows).push_back(row);
        occupied_count += energy > occupied_energy;
    }
    const double intermediate_count = static_cast<double>(other_rows.size()) - occupied_count;
    if (2 * occupied_count < row_count ||
        2 * intermediate_count >= static_cast<double>(empty_rows.size()))
        return false;

    std::sort(empty_rows.begin(), empty_rows.end());
    for (std::size_t first = 0, last = 0; first < empty_rows.size(); first = ++last) {
        while (last + 1 < empty_rows.size() && empty_rows[last + 1] == empty_rows[last] + 1)
            ++last;
        round.findings.push_back(
            {cause::missing_link, -1, -1, empty_rows[first], empty_rows[last],
             first == last
                 ? fmt::format("Row {} holds only noise and was left out.", empty_rows[first])
                 : fmt::format("Rows {} to {} hold only noise and were left out.",
                               empty_rows[first], empty_rows[last])});
    }
    round.rows = std::move(other_rows);
    round.survey(round.rows);
    return true;
}

} // namespace gr::tddcal::core
