// SPDX-License-Identifier: GPL-3.0-or-later
#include "health.h"

#include "statistics.h"

#include <boost/pending/disjoint_sets.hpp>

#include <cmath>
#include <map>

namespace gr::tddcal::core
{
namespace
{

/// Decides whether entries hold more than noise, whose level may be known only to 15%.
class detector
{
public:
    explicit detector(double looks) : d_looks(looks), d_single(threshold(1)) {}

    double threshold(double entries)
    {
        const auto [place, is_new] = d_known.try_emplace(entries);
        if (is_new)
            place->second = 1.15 * chance_level(d_looks * entries, 1e-7) - 1;
        return place->second;
    }

    struct evidence {
        double sum = 0, most = 0, entries = 0;
        void add(double snr, double count = 1)
        {
            sum += snr * count;
            most = std::max(most, snr);
            entries += count;
        }
        double mean() const { return entries > 0 ? sum / entries : 0; }
    };

    bool hears(const evidence& seen)
    {
        return seen.most > d_single || (seen.entries > 1 && seen.mean() > threshold(seen.entries));
    }

    /// How far the healthy are above the threshold. Silence proves a fault only where that is far.
    double margin(const std::vector<evidence>& all)
    {
        std::vector<double> margins;
        for (const evidence& seen : all)
            if (seen.entries > 0)
                margins.push_back(seen.mean() / threshold(seen.entries));
        return quantile(margins, 0.75);
    }

private:
    double d_looks;
    std::map<double, double> d_known;
    double d_single;
};

/// The margins from which a silent antenna is dead, and silence between sets of antennas a split.
constexpr double proves_dead = 20, proves_split = 4;

/// Returns the margin of the healthy antennas.
double mark_silent(const sounding& round, const signal_map& signal, detector& test, health& state)
{
    std::vector<detector::evidence> heard(round.antennas()), sent(round.sender_count());
    std::vector<double> heard_power(round.antennas()), sent_power(round.sender_count());
    for (int from = 0; from < round.sender_count(); ++from)
        for (const int slot : round.senders[from].slots)
            for (int rx = 0; rx < round.antennas(); ++rx)
                if (round.present(rx, slot) && state.trust(round.sender_of[rx], from) > 0) {
                    heard[rx].add(signal.snr(rx, slot));
                    sent[from].add(signal.snr(rx, slot));
                    heard_power[rx] += round.power(rx, slot);
                    sent_power[from] += round.power(rx, slot);
                }
    const double margin = std::max(test.margin(heard), test.margin(sent));
    const bool decisive = margin > proves_dead;
    for (int antenna = 0; antenna < round.antennas(); ++antenna) {
        const int own = round.sender_of[antenna];
        state.faint[antenna] = !test.hears(heard[antenna]) || !test.hears(sent[own]);
        const bool deaf = heard_power[antenna] == 0 || (decisive && !test.hears(heard[antenna]));
        const bool dead = sent_power[own] == 0 || (decisive && !test.hears(sent[own]));
        if (state.fault[antenna] || !(deaf || dead))
            continue;
        state.fault[antenna] = heard[antenna].entries == 0 || sent[own].entries == 0
                                   ? cause::missing_link
                               : deaf && dead ? cause::dead_antenna
                               : deaf         ? cause::deaf_receiver
                                              : cause::dead_transmitter;
    }
    return margin;
}

/// Joins senders that hear each other both ways, link by link and then set by set.
std::vector<int> connected_sets(const sounding& round, const signal_map& signal, detector& test,
                                const health& state, double margin)
{
    const int count = round.sender_count();
    boost::disjoint_sets_with_storage<> sets(count);
    for (int remaining = count, before = 0; remaining > 1 && remaining != before;) {
        const bool link_by_link = before == 0;
        before = link_by_link ? count + 1 : remaining;
        std::map<std::pair<int, int>, detector::evidence> between;
        for (int a = 0; a < count; ++a)
            // Link by link, nothing is left to join once the senders up to a are one set.
            for (int b = 0; b < a && !(link_by_link && a + remaining == count); ++b) {
                const int set_a = static_cast<int>(sets.find_set(a)),
                          set_b = static_cast<int>(sets.find_set(b));
                if (set_a == set_b || state.trust(a, b) == 0 || !is_measured(round, state, a, b))
                    continue;
                const double there = heard_snr(round, signal, state, a, b),
                             back = heard_snr(round, signal, state, b, a);
                if (!link_by_link) {
                    between[{set_a, set_b}].add(there);
                    between[{set_b, set_a}].add(back);
                } else if (margin < proves_split || std::min(there, back) > test.threshold(1)) {
                    sets.link(set_a, set_b);
                    --remaining;
                }
            }
        for (const auto& [ends, seen] : between)
            if (sets.find_set(ends.first) != sets.find_set(ends.second) && test.hears(seen) &&
                test.hears(between.at({ends.second, ends.first}))) {
                sets.union_set(ends.first, ends.second);
                --remaining;
            }
    }
    // A lone sender that is merely weak stays with the one that it hears best.
    std::vector<int> size(count);
    for (int a = 0; a < count; ++a)
        ++size[sets.find_set(a)];
    for (int a = 0; margin < proves_dead && a < count; ++a) {
        std::pair<double, int> best{-HUGE_VAL, a};
        for (int b = 0; size[a] == 1 && b < count; ++b)
            if (state.trust(a, b) > 0 && is_measured(round, state, a, b))
                best = std::max(best, {heard_snr(round, signal, state, a, b), b});
        sets.union_set(a, best.second);
    }
    std::vector<int> set_of(round.antennas());
    for (int antenna = 0; antenna < round.antennas(); ++antenna)
        set_of[antenna] =
            state.fault[antenna] ? -1 : static_cast<int>(sets.find_set(round.sender_of[antenna]));
    return set_of;
}

} // namespace

signal_map measure_signal(const sounding& round, const health& state, double level)
{
    signal_map signal{round.power, round.surveyed};
    for (int rx = 0; rx < round.antennas(); ++rx)
        std::for_each(
            signal.snr.row(rx), signal.snr.row(rx + 1),
            [scale = 1 / (level * state.noise[rx])](double& value) { value = value * scale - 1; });
    return signal;
}

bool are_groups_measured(const sounding& round, const health& state, int a, int b)
{
    for (const auto& [to, from] : {std::pair{a, b}, std::pair{b, a}}) {
        bool heard = false;
        for (const int rx : round.senders[to].antennas)
            for (const int slot : round.senders[from].slots)
                if (!state.fault[rx]) {
                    if (!round.present(rx, slot))
                        return false;
                    heard = heard || round.power(rx, slot) > 0;
                }
        if (!heard)
            return false;
    }
    return true;
}

double heard_by_group(const sounding& round, const signal_map& signal, const health& state, int to,
                      int from)
{
    detector::evidence seen;
    for (const int rx : round.senders[to].antennas)
        for (const int slot : round.senders[from].slots)
            if (!state.fault[rx])
                seen.add(signal.snr(rx, slot));
    return seen.mean();
}

void screen(const sounding& round, const signal_map& signal, health& state)
{
    std::replace(state.fault.begin(), state.fault.end(), std::optional(cause::disconnected),
                 std::optional<cause>());
    detector test(signal.looks);
    const double margin = mark_silent(round, signal, test, state);
    const std::vector<int> set_of = connected_sets(round, signal, test, state, margin);

    // A part needs two senders: antennas that only transmit together fix nothing between them.
    std::vector<int> size(round.sender_count()), first(round.sender_count(), -1);
    std::vector<bool> is_part(round.sender_count());
    for (int antenna = 0; antenna < round.antennas(); ++antenna)
        if (const int set = set_of[antenna]; set >= 0) {
            first[set] = size[set]++ ? first[set] : antenna;
            is_part[set] = is_part[set] || round.sender_of[antenna] != round.sender_of[first[set]];
        }
    std::vector<int> parts;
    for (int antenna = 0; antenna < round.antennas(); ++antenna)
        if (const int set = set_of[antenna]; set >= 0 && is_part[set] && first[set] == antenna)
            parts.push_back(set);
    const int wanted = set_of[state.reference];
    std::stable_sort(parts.begin(), parts.end(), [&](int a, int b) {
        return std::pair(a == wanted, size[a]) > std::pair(b == wanted, size[b]);
    });
    if (!parts.empty() && parts[0] != wanted)
        state.reference = first[parts[0]];
    for (int antenna = 0; antenna < round.antennas(); ++antenna) {
        const auto place = std::find(parts.begin(), parts.end(), set_of[antenna]);
        state.part[antenna] = place == parts.end() ? -1 : static_cast<int>(place - parts.begin());
        if (!state.fault[antenna] && state.part[antenna] != 0)
            state.fault[antenna] = cause::disconnected;
    }
}

} // namespace gr::tddcal::core
