// SPDX-License-Identifier: GPL-3.0-or-later
#include "network_builder.h"

#include "pilot_algebra.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{

/// A sender's working antennas, and what is left of their pilots.
struct member {
    std::vector<int> antennas;
    network::group group;
};

member reduce(const sounding& round, const health& state, int index)
{
    const sounding::sender& own = round.senders[index];
    member reduced;
    std::vector<int> kept, nulled;
    for (int m = 0; m < own.pilots.rows(); ++m) {
        const auto& fault = state.fault[own.antennas[m]];
        if (!fault) {
            kept.push_back(m);
            reduced.antennas.push_back(own.antennas[m]);
        } else if (fault != cause::dead_transmitter) {
            nulled.push_back(m);
        }
    }
    network::group& group = reduced.group;
    group.size = static_cast<int>(kept.size());
    group.source = index;
    group.slots = own.slots;
    if (round.single_links) {
        group.mix = group.pilots = matrix<cf64>(1, 1, 1.0);
        return reduced;
    }
    group.mix = slot_combinations(own.pilots, kept, nulled);
    group.pilots = matrix<cf64>(group.size, group.mix.cols());
    for (int m = 0; m < group.size; ++m)
        for (int slot = 0; slot < group.mix.rows(); ++slot)
            for (int l = 0; l < group.mix.cols(); ++l)
                group.pilots(m, l) += own.pilots(kept[m], slot) * group.mix(slot, l);
    return reduced;
}

/// Grows a set from the best connected member, always by the one with the most links into it.
/// The order is returned last first.
std::vector<int> order_by_strength(const matrix<double>& strength)
{
    const int count = strength.rows();
    std::vector<double> total(count), attached(count);
    for (int a = 0; a < count; ++a)
        total[a] = std::accumulate(strength.row(a), strength.row(a) + count, 0.0);
    std::vector<int> order(count);
    for (int place = count - 1; place >= 0; --place) {
        const auto& by = place == count - 1 ? total : attached;
        const int next = order[place] =
            static_cast<int>(std::max_element(by.begin(), by.end()) - by.begin());
        attached[next] = -HUGE_VAL;
        for (int a = 0; a < count; ++a)
            attached[a] += strength(next, a);
    }
    return order;
}

/// From `root`, takes the first member that those before it can fix. Stops where there is none.
std::vector<int> order_by_equations(const std::vector<member>& members,
                                    const matrix<double>& strength, int root, bool star)
{
    const int count = strength.rows();
    std::vector<int> order, equations(count);
    std::vector<bool> taken(count);
    for (int next = members[root].group.size == 1 ? root : count; next < count;) {
        order.push_back(next);
        taken[next] = true;
        for (int a = 0; a < count; ++a)
            if (strength(next, a) > 0 && (!star || next == root))
                equations[a] += members[next].group.pilots.cols() * members[a].group.pilots.cols();
        for (next = 0; next < count && (taken[next] || equations[next] < members[next].group.size);)
            ++next;
    }
    return order;
}

std::vector<int> sequential_order(const std::vector<member>& members,
                                  const matrix<double>& strength, int reference, bool star)
{
    std::vector<int> roots(members.size());
    std::iota(roots.begin(), roots.end(), 0);
    if (star)
        std::stable_partition(roots.begin(), roots.end(),
                              [&](int a) { return members[a].antennas[0] == reference; });
    for (const int root : roots)
        if (auto order = order_by_equations(members, strength, root, star);
            order.size() == members.size())
            return order;
    throw std::invalid_argument(
        star ? "argos needs one antenna that transmits alone and has a link of its own to every "
               "other; use the 'single' or 'argos' grouping, or another method"
             : "avalanche needs groups that can be calibrated one after another, starting from a "
               "single antenna; use the 'avalanche' grouping, or another method");
}

} // namespace

bool mark_inseparable(const sounding& round, health& state)
{
    const int before = state.working();
    for (int index = 0; !round.single_links && index < round.sender_count(); ++index) {
        const member own = reduce(round, state, index);
        for (int m = 0; m < own.group.size; ++m) {
            const cf64* left = own.group.pilots.row(m);
            const auto strongest = std::abs(*std::max_element(
                round.senders[index].pilots.data(),
                round.senders[index].pilots.data() + round.senders[index].pilots.size(),
                [](cf64 a, cf64 b) { return std::norm(a) < std::norm(b); }));
            if (std::none_of(left, left + own.group.pilots.cols(),
                             [&](cf64 pilot) { return std::abs(pilot) > 1e-6 * strongest; }))
                state.fault[own.antennas[m]] = cause::missing_link;
        }
    }
    return state.working() < before;
}

network build_network(const sounding& round, const health& state, const signal_map& signal,
                      topology shape)
{
    std::vector<member> members;
    for (int index = 0; index < round.sender_count(); ++index)
        if (member own = reduce(round, state, index); !own.antennas.empty())
            members.push_back(std::move(own));
    const int count = static_cast<int>(members.size());

    matrix<std::uint8_t> measured(count, count);
    matrix<double> strength(count, count);
    for (int a = 0; a < count; ++a)
        for (int b = 0; b < a; ++b) {
            const int i = members[a].group.source, j = members[b].group.source;
            if (!is_measured(round, state, i, j))
                continue;
            measured(a, b) = measured(b, a) = 1;
            const double weaker = std::min(heard_snr(round, signal, state, i, j),
                                           heard_snr(round, signal, state, j, i));
            strength(a, b) = strength(b, a) =
                state.trust(i, j) * (std::max(weaker, 0.0) + 1e-6 * (weaker + 1) + 1e-30);
        }
    const std::vector<int> order =
        shape == topology::all
            ? order_by_strength(strength)
            : sequential_order(members, strength, state.reference, shape == topology::star);

    network net;
    net.single_links = round.single_links;
    net.measured = matrix<std::uint8_t>(count, count);
    net.weight = matrix<float>(count, count);
    net.signal_share = matrix<float>(count, count, 1);
    for (int a = 0; a < count; ++a) {
        member& own = members[order[a]];
        net.groups.push_back(std::move(own.group));
        const int source = net.groups.back().source;
        net.groups.back().first = net.nodes();
        const cf64 pilot = round.single_links ? round.senders[source].pilots(0, 0) : 1;
        for (const int antenna : own.antennas) {
            if (antenna == state.reference)
                net.reference = net.nodes();
            net.antenna.push_back(antenna);
            net.gain.push_back(1 / std::sqrt(state.noise[antenna]));
            net.unit.push_back(pilot * std::sqrt(state.noise[antenna]));
            net.pilot_energy.push_back(std::norm(pilot));
            net.typical.push_back(1);
        }
        for (int b = 0; b < a; ++b)
            if (measured(order[a], order[b]) && (shape != topology::star || b == 0)) {
                net.measured(a, b) = net.measured(b, a) = 1;
                net.weight(a, b) = net.weight(b, a) = state.trust(source, net.groups[b].source);
                if (net.weight(a, b) > 0)
                    net.equations += net.groups[a].pilots.cols() * net.groups[b].pilots.cols();
            }
    }
    net.centre.assign(net.nodes(), 1.0F / static_cast<float>(net.nodes()));
    return net;
}

std::vector<double> pair_snr(const sounding& round, const health& state, const signal_map& signal,
                             const network& net)
{
    std::vector<double> snr(pair_index(net.group_count(), 0));
    for (int a = 0; a < net.group_count(); ++a)
        for (int b = 0; b < a; ++b) {
            const int i = net.groups[a].source, j = net.groups[b].source;
            if (net.measured(a, b))
                snr[pair_index(a, b)] =
                    heard_snr(round, signal, state, i, j) + heard_snr(round, signal, state, j, i);
        }
    return snr;
}

} // namespace gr::tddcal::core
