// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <memory>
#include <string>
#include <vector>

namespace gr::tddcal::core
{

/// Which antennas transmit together, and the pilots they send. Slots follow group order.
/// Every grouping can identify f. It is immutable, and cheap to copy.
class grouping
{
public:
    /// pilots[i] is group i's (antennas, slots) matrix; without pilots, each group gets
    /// orthogonal ones. Throws std::invalid_argument with the reason and the remedy.
    explicit grouping(std::vector<std::vector<int>> groups, std::vector<matrix<cf64>> pilots = {});

    /// One antenna per slot, with pilot 1.
    static grouping single(int antennas);

    /// One of preset_names(). Only "orthogonal" uses group_size; 0 makes four groups.
    static grouping preset(const std::string& name, int antennas, int group_size = 0);
    static const std::vector<std::string>& preset_names();

    int antennas() const;
    int slots() const;
    const std::vector<std::vector<int>>& groups() const;
    const std::vector<matrix<cf64>>& pilots() const;
    int group_of(int antenna) const;
    int group_in_slot(int slot) const;
    int first_slot(int group) const;

    /// What an antenna sends in a slot: zero outside its own group's slots.
    cf64 pilot(int antenna, int slot) const;

    /// False while the antenna's own group transmits.
    bool hears(int antenna, int slot) const { return group_of(antenna) != group_in_slot(slot); }

    bool operator==(const grouping& other) const;

private:
    struct tables;
    std::shared_ptr<const tables> d_tables;
};

} // namespace gr::tddcal::core
