// SPDX-License-Identifier: GPL-3.0-or-later
#include "describe.h"

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{

/// The first link of `antenna` that the stacker left out, or failing that the first of any.
std::string describe_lost_link(const observation_info& info, int antenna)
{
    const auto own = std::find_if(info.left_out.begin(), info.left_out.end(),
                                  [&](const finding& item) { return item.antenna == antenna; });
    return info.left_out.empty()
               ? ""
               : " " + (own == info.left_out.end() ? info.left_out.front() : *own).text;
}

std::string antenna_text(const observation_info& info, cause what, int antenna, int part)
{
    switch (what) {
    case cause::dead_transmitter:
        return fmt::format("Antenna {} is not heard: check its transmitter and transmit gain.",
                           antenna);
    case cause::deaf_receiver:
        return fmt::format("Antenna {} hears nothing: check its receiver and receive gain.",
                           antenna);
    case cause::dead_antenna:
        return fmt::format("Antenna {} neither hears nor is heard: check its cable and radio.",
                           antenna);
    case cause::disconnected:
        return part < 0
                   ? fmt::format("Antenna {} has no link that works in both directions.{}", antenna,
                                 describe_lost_link(info, antenna))
                   : fmt::format(
                         "Antenna {} is in part {} of the array, which cannot hear the reference's "
                         "part: raise the pilot level or add an antenna between them.",
                         antenna, part);
    case cause::too_uncertain:
        if (!info.unseen_var.empty() && info.unseen_var[antenna] > most_variance)
            return fmt::format("Antenna {} changed too much within the round to be calibrated.{}",
                               antenna,
                               info.warnings.empty() ? "" : " " + info.warnings.front().text);
        return fmt::format("Antenna {} has too little signal to be calibrated: raise the pilot "
                           "level, or use more repetitions or slots.",
                           antenna);
    default:
        return fmt::format("Antenna {} lost the links that it needs.{}", antenna,
                           describe_lost_link(info, antenna));
    }
}

/// The louder direction of a pair, against what its amplitudes predict, is the one that is jammed.
finding jammed_link(const round_solver& solver, const round_solution& solved, int a, int b)
{
    const sounding& round = solver.round;
    const network& net = solved.net;
    const signal_map signal = solver.raw_signal();
    const auto excess = [&](int to, int from) {
        return heard_snr(round, signal, solver.state, net.groups[to].source,
                         net.groups[from].source) /
               net.typical[net.groups[from].first];
    };
    if (excess(a, b) < excess(b, a))
        std::swap(a, b);
    const int receiver = net.antenna[net.groups[a].first],
              transmitter = net.antenna[net.groups[b].first];
    const int slot = solver.info.layout.first_slot(solver.info.layout.group_of(transmitter));
    return {cause::jammed_link,
            receiver,
            slot,
            -1,
            -1,
            fmt::format("The link between antennas {} and {} is not reciprocal (jammed or clipped) "
                        "and was left out.",
                        receiver, transmitter)};
}

void add_interference(const round_solver& solver, const std::vector<int>& places,
                      std::vector<finding>& findings)
{
    for (std::size_t first = 0, last = 0; first < places.size(); first = ++last) {
        while (last + 1 < places.size() && places[last + 1] == places[last] + 1)
            ++last;
        const int low = solver.round.rows[places[first]], high = solver.round.rows[places[last]];
        findings.push_back(
            {cause::interference, -1, -1, low, high,
             fmt::format("Interference from {:.6g} to {:.6g} kHz was left out, and bridged from "
                         "the rest of the band.",
                         solver.info.frequencies[low] / 1e3, solver.info.frequencies[high] / 1e3)});
    }
}

/// Whether some link holds a signal, but none does in both directions.
bool has_only_one_way_links(const sounding& round)
{
    for (int a = 0; round.single_links && a < round.sender_count(); ++a)
        for (int b = 0; b < a; ++b)
            if (round.power(round.senders[a].antennas[0], b) > 0 &&
                round.power(round.senders[b].antennas[0], a) > 0)
                return false;
    return round.single_links && round.mean_power > 0;
}

} // namespace

std::vector<finding> describe(const round_solver& solver, const round_solution& solved)
{
    const health& state = solver.state;
    std::vector<finding> findings;
    if (solved.net.nodes() == 0 && solver.info.left_out.empty() &&
        has_only_one_way_links(solver.round))
        findings.push_back({cause::missing_link, -1, -1, -1, -1,
                            "Every link was measured in one direction only, and calibration needs "
                            "both directions: Y[rx, tx] and Y[tx, rx]."});
    for (int antenna = 0; antenna < solver.round.antennas(); ++antenna)
        if (const auto& fault = state.fault[antenna])
            findings.push_back({*fault, antenna, -1, -1, -1,
                                antenna_text(solver.info, *fault, antenna, state.part[antenna])});
    if (solved.net.nodes() > 0 && state.reference != solver.options.reference)
        findings.push_back({cause::reference_changed, state.reference, -1, -1, -1,
                            fmt::format("Antenna {} is unusable, so antenna {} is the reference.",
                                        solver.options.reference, state.reference)});
    for (int a = 0; a < solved.net.group_count(); ++a)
        for (int b = 0; b < a; ++b)
            if (solved.net.measured(a, b) && solved.net.weight(a, b) == 0)
                findings.push_back(jammed_link(solver, solved, a, b));
    add_interference(solver, solved.interfered, findings);
    for (const auto& more : {solver.info.left_out, solver.round.findings, solver.info.warnings})
        findings.insert(findings.end(), more.begin(), more.end());
    return findings;
}

} // namespace gr::tddcal::core
