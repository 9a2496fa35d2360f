// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/grouping.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{

using group_list = std::vector<std::vector<int>>;

/// Consecutive antennas; group i takes size_of(i) of them, and the last what is left.
template <typename Size>
group_list consecutive(int antennas, Size size_of)
{
    group_list groups;
    for (int next = 0; next < antennas;) {
        const int size = std::min(size_of(static_cast<int>(groups.size())), antennas - next);
        auto& group = groups.emplace_back(size);
        std::iota(group.begin(), group.end(), next);
        next += size;
    }
    return groups;
}

grouping one_slot_each(group_list groups)
{
    std::vector<matrix<cf64>> pilots;
    for (const auto& group : groups)
        pilots.emplace_back(static_cast<int>(group.size()), 1, 1.0);
    return grouping(std::move(groups), std::move(pilots));
}

/// G one-slot groups give G (G - 1) / 2 equations, and f has antennas - 1 unknowns.
grouping fewest_slots(int antennas, bool interleaved)
{
    int count = 2;
    while (count * (count - 1) / 2 < antennas - 1)
        ++count;
    if (!interleaved)
        return one_slot_each(consecutive(
            antennas, [&](int group) { return antennas / count + (group < antennas % count); }));
    group_list groups(count);
    for (int antenna = 0; antenna < antennas; ++antenna)
        groups[antenna % count].push_back(antenna);
    return one_slot_each(std::move(groups));
}

} // namespace

const std::vector<std::string>& grouping::preset_names()
{
    static const std::vector<std::string> names{"single",    "argos",  "orthogonal",
                                                "avalanche", "fewest", "fewest-interleaved"};
    return names;
}

grouping grouping::single(int antennas) { return preset("single", antennas); }

grouping grouping::preset(const std::string& name, int antennas, int group_size)
{
    if (antennas < 2 || antennas > max_antennas)
        throw std::invalid_argument(fmt::format("{} antennas were asked for; 2 to {} are supported",
                                                antennas, max_antennas));
    if (name == "single")
        return one_slot_each(consecutive(antennas, [](int) { return 1; }));
    if (name == "argos")
        return grouping(consecutive(antennas, [&](int group) { return group ? antennas : 1; }));
    if (name == "orthogonal") {
        if (group_size < 0 || group_size >= antennas)
            throw std::invalid_argument(
                fmt::format("a group size of {} cannot calibrate {} antennas; use 1 to {}",
                            group_size, antennas, antennas - 1));
        const int size = group_size ? group_size : (antennas + 3) / 4;
        return grouping(consecutive(antennas, [&](int) { return size; }));
    }
    if (name == "avalanche") // each group is as large as the groups before it can calibrate
        return one_slot_each(consecutive(antennas, [](int group) { return std::max(group, 1); }));
    if (name == "fewest" || name == "fewest-interleaved")
        return fewest_slots(antennas, name != "fewest");
    throw std::invalid_argument(fmt::format("unknown grouping '{}'; choose one of {}", name,
                                            fmt::join(preset_names(), ", ")));
}

} // namespace gr::tddcal::core
