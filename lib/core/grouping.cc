// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/grouping.h>

#include "bounds/identifiability.h"
#include "refuse.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{

struct grouping::tables {
    std::vector<std::vector<int>> groups;
    std::vector<matrix<cf64>> pilots;
    std::vector<int> group_of, place_in_group; // per antenna
    std::vector<int> group_in_slot, first_slot;
};

namespace
{

/// The DFT matrix: orthogonal, and every antenna sends full power in every slot.
matrix<cf64> orthogonal_pilots(int size)
{
    matrix<cf64> pilots(size, size);
    for (int antenna = 0; antenna < size; ++antenna)
        for (int slot = 0; slot < size; ++slot)
            pilots(antenna, slot) = std::polar(1.0, 2 * M_PI * (antenna * slot % size) / size);
    return pilots;
}

void check_pilots(const matrix<cf64>& pilots, const std::vector<int>& members, int group)
{
    if (pilots.rows() != static_cast<int>(members.size()) || pilots.cols() < 1)
        refuse("the pilots of group {} are {} x {}; give one row for each of its {} antennas and "
               "at least one column",
               group, pilots.rows(), pilots.cols(), members.size());
    for (int place = 0; place < pilots.rows(); ++place) {
        double energy = 0;
        for (int slot = 0; slot < pilots.cols(); ++slot)
            energy += std::norm(pilots(place, slot));
        if (!std::isfinite(energy) || energy == 0)
            refuse("the pilots of antenna {} in group {} must be finite and not all zero",
                   members[place], group);
    }
}

} // namespace

grouping::grouping(std::vector<std::vector<int>> groups, std::vector<matrix<cf64>> pilots)
{
    std::size_t members = 0;
    for (const auto& group : groups)
        members += group.size();
    if (members < 2 || members > max_antennas)
        refuse("the groups hold {} antennas; 2 to {} are supported", members, max_antennas);
    if (!pilots.empty() && pilots.size() != groups.size())
        refuse("there are {} groups but {} pilot matrices; give one per group", groups.size(),
               pilots.size());

    const int count = static_cast<int>(members);
    auto made = std::make_shared<tables>();
    made->group_of.assign(count, -1);
    made->place_in_group.resize(count);
    for (int group = 0; group < static_cast<int>(groups.size()); ++group) {
        const int size = static_cast<int>(groups[group].size());
        if (size == 0)
            refuse("group {} is empty; remove it or give it an antenna", group);
        for (int place = 0; place < size; ++place) {
            const int antenna = groups[group][place];
            if (antenna < 0 || antenna >= count)
                refuse("group {} names antenna {}; the groups must hold each of 0 to {} once",
                       group, antenna, count - 1);
            if (made->group_of[antenna] >= 0)
                refuse("groups {} and {} overlap in antenna {}; each antenna belongs to one group",
                       made->group_of[antenna], group, antenna);
            made->group_of[antenna] = group;
            made->place_in_group[antenna] = place;
        }
        made->pilots.push_back(pilots.empty() ? orthogonal_pilots(size) : std::move(pilots[group]));
        check_pilots(made->pilots.back(), groups[group], group);
        const std::size_t slots = made->group_in_slot.size() + made->pilots.back().cols();
        if (slots > max_slots)
            refuse("the pilots take {} slots or more; at most {} are supported", slots, max_slots);
        made->first_slot.push_back(static_cast<int>(made->group_in_slot.size()));
        made->group_in_slot.resize(slots, group);
    }
    made->groups = std::move(groups);
    d_tables = std::move(made);
    require_identifiable(*this);
}

int grouping::antennas() const { return static_cast<int>(d_tables->group_of.size()); }
int grouping::slots() const { return static_cast<int>(d_tables->group_in_slot.size()); }
const std::vector<std::vector<int>>& grouping::groups() const { return d_tables->groups; }
const std::vector<matrix<cf64>>& grouping::pilots() const { return d_tables->pilots; }
int grouping::group_of(int antenna) const { return d_tables->group_of.at(antenna); }
int grouping::group_in_slot(int slot) const { return d_tables->group_in_slot.at(slot); }
int grouping::first_slot(int group) const { return d_tables->first_slot.at(group); }

cf64 grouping::pilot(int antenna, int slot) const
{
    if (hears(antenna, slot))
        return 0;
    const int group = group_of(antenna);
    return pilots()[group](d_tables->place_in_group[antenna], slot - first_slot(group));
}

bool grouping::operator==(const grouping& other) const
{
    return d_tables == other.d_tables || (groups() == other.groups() && pilots() == other.pilots());
}

} // namespace gr::tddcal::core
