// SPDX-License-Identifier: GPL-3.0-or-later
#include "sounding.h"

#include "pilot_algebra.h"
#include "refuse.h"
#include "simd/dense.h"
#include "simd/slot_filter.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

void check_variances(const std::vector<double>& values, const char* name, int antennas,
                     bool one_will_do)
{
    if (!(values.empty() || static_cast<int>(values.size()) == antennas ||
          (one_will_do && values.size() == 1)))
        refuse("{} has {} values; give {}one for each of the {} antennas", name, values.size(),
               one_will_do ? "one, or " : "", antennas);
    for (const double value : values)
        if (!(std::isfinite(value) && value >= 0))
            refuse("{} holds {}; a variance is finite and not negative", name, value);
}

std::vector<int> rows_by_frequency(int rows, const std::vector<double>& frequencies)
{
    if (rows <= 0)
        refuse("Y has no rows");
    std::vector<int> order(rows);
    std::iota(order.begin(), order.end(), 0);
    if (frequencies.empty())
        return order;
    if (static_cast<int>(frequencies.size()) != rows)
        refuse("there are {} frequencies for {} rows; give one per row", frequencies.size(), rows);
    if (!(std::all_of(frequencies.begin(), frequencies.end(),
                      [](double hz) { return std::isfinite(hz); })))
        refuse("the frequencies must be finite");
    if (!std::is_sorted(frequencies.begin(), frequencies.end()))
        std::sort(order.begin(), order.end(),
                  [&](int a, int b) { return frequencies[a] < frequencies[b]; });
    for (int k = 1; k < rows; ++k)
        if (frequencies[order[k - 1]] == frequencies[order[k]])
            refuse("rows {} and {} are both at {} Hz; give each row its own "
                   "frequency, or none for unrelated rows",
                   order[k - 1], order[k], frequencies[order[k]]);
    return order;
}

/// Uninitialised, and on huge pages where there are any: faulting in small ones would take longer
/// than the solve.
std::shared_ptr<void> allocate_samples(std::size_t bytes)
{
    const std::size_t page = bytes < (1 << 22) ? 64 : 1 << 21,
                      size = (bytes + page - 1) / page * page;
    std::shared_ptr<void> memory(std::aligned_alloc(page, size), std::free);
    if (!memory)
        throw std::bad_alloc();
    if (page > 64)
        madvise(memory.get(), size, MADV_HUGEPAGE);
    return memory;
}

} // namespace

std::vector<int> spread_over(const std::vector<int>& rows, std::size_t count)
{
    std::vector<int> some(std::min(count, rows.size()));
    for (std::size_t k = 0; k < some.size(); ++k)
        some[k] = rows[(2 * k + 1) * rows.size() / (2 * some.size())];
    return some;
}

sounding::sounding(const samples& raw, int row_count, const observation_info& info, bool thorough)
    : y(raw), sender_of(raw.receivers), rows(rows_by_frequency(row_count, info.frequencies)),
      d_thorough(thorough)
{
    check_variances(info.noise_var, "noise_var", antennas(), true);
    check_variances(info.unseen_var, "unseen_var", antennas(), false);
    check_variances({info.lasting_var}, "lasting_var", antennas(), true);
    if (!info.delay.empty() &&
        (static_cast<int>(info.delay.size()) != antennas() ||
         !std::isfinite(std::accumulate(info.delay.begin(), info.delay.end(), 0.0))))
        refuse("the delays must be finite, and one for each of the {} antennas", antennas());
    split(info.layout, row_count);
    mark_present(info);
    survey(rows);
    if (!std::isfinite(mean_power)) {
        d_thorough = true;
        survey(rows);
        find_missing(info.layout);
        survey(rows);
    }
    const double largest = y.is_double ? 1e60 : 1e30;
    if (!(mean_power == 0 || (mean_power > 1 / largest && mean_power < largest)))
        refuse("the mean power of Y is {:g}; scale it to between {:g} and {:g}", mean_power,
               1 / largest, largest);
    least_noise = mean_power > 0 ? mean_power * (y.is_double ? 1e-26 : 1e-13) : 1;
}

void sounding::survey(const std::vector<int>& over)
{
    constexpr std::size_t enough = 192;
    const std::vector<int> some =
        spread_over(over, d_thorough || over.size() < enough * 4 / 3 ? over.size() : enough);
    power = entry_power(y, some);
    surveyed = static_cast<double>(some.size());
    double sum = 0, count = 0;
    for (int entry = 0; entry < y.entries(); ++entry) {
        sum += power.data()[entry] = present.data()[entry] ? power.data()[entry] : 0;
        count += present.data()[entry];
    }
    mean_power = sum / std::max(count, 1.0);
}

void sounding::split(const grouping& layout, int row_count)
{
    single_links = has_orthogonal_pilots(layout);
    const bool spread = single_links && static_cast<int>(layout.groups().size()) < layout.slots();
    for (int group = 0; group < static_cast<int>(layout.groups().size()); ++group) {
        const auto& members = layout.groups()[group];
        const auto& pilots = layout.pilots()[group];
        if (!spread) {
            std::vector<int> slots(pilots.cols());
            std::iota(slots.begin(), slots.end(), layout.first_slot(group));
            senders.push_back({members, slots, pilots, group});
        }
        for (int m = 0; spread && m < pilots.rows(); ++m) {
            double energy = 0;
            for (int l = 0; l < pilots.cols(); ++l)
                energy += std::norm(pilots(m, l));
            senders.push_back(
                {{members[m]}, {sender_count()}, matrix<cf64>(1, 1, std::sqrt(energy)), group});
        }
    }
    for (int index = 0; index < sender_count(); ++index)
        for (const int antenna : senders[index].antennas)
            sender_of[antenna] = index;
    if (spread) {
        d_links = allocate_samples((y.is_double ? sizeof(cf64) : sizeof(cf32)) * row_count *
                                   antennas() * antennas());
        filter_slots(y, row_count, despreading_filter(layout), d_links.get());
        y = {d_links.get(), y.is_double, antennas(), antennas()};
    }
}

void sounding::mark_present(const observation_info& info)
{
    const grouping& layout = info.layout;
    matrix<std::uint8_t> heard(antennas(), static_cast<int>(layout.groups().size()), 1);
    for (int antenna = 0; antenna < antennas(); ++antenna)
        heard(antenna, layout.group_of(antenna)) = 0;
    for (const finding& gone : info.left_out) {
        if (!(gone.antenna >= -1 && gone.antenna < antennas() && gone.slot >= -1 &&
              gone.slot < layout.slots()))
            refuse("antenna {}, slot {} is left out, but there are {} antennas and {} slots",
                   gone.antenna, gone.slot, antennas(), layout.slots());
        const int only = gone.slot < 0 ? -1 : layout.group_in_slot(gone.slot);
        for (int rx = std::max(gone.antenna, 0);
             rx < (gone.antenna < 0 ? antennas() : gone.antenna + 1); ++rx)
            for (int group = std::max(only, 0); group < (only < 0 ? heard.cols() : only + 1);
                 ++group)
                heard(rx, group) = 0;
    }
    present = matrix<std::uint8_t>(antennas(), y.slots);
    for (int rx = 0; rx < antennas(); ++rx)
        for (const sender& from : senders)
            for (const int slot : from.slots)
                present(rx, slot) = heard(rx, from.group);
}

/// A row with far more NaN than is usual is dropped; any other NaN drops its link from every row.
void sounding::find_missing(const grouping& layout)
{
    std::vector<int> suspects, gaps(rows.size());
    for (int entry = 0; entry < y.entries(); ++entry)
        if (!std::isfinite(power.data()[entry]))
            suspects.push_back(entry);
    for (const int row : rows)
        for (const int entry : suspects) {
            const cf64 value = y.at(row, entry);
            gaps[row] += std::isnan(value.real()) || std::isnan(value.imag());
            if (std::isinf(value.real()) || std::isinf(value.imag()))
                refuse("Y is infinite in row {} at receiver {}; use NaN for a "
                       "link that was not measured",
                       row, entry / y.slots);
        }
    const int expected = std::accumulate(present.data(), present.data() + present.size(), 0);
    const int fewest = *std::min_element(gaps.begin(), gaps.end());
    if (fewest >= expected)
        refuse("every link in Y is NaN");
    const auto spoilt =
        std::count_if(gaps.begin(), gaps.end(), [&](int count) { return count > fewest; });
    const int most =
        10 * spoilt <= static_cast<long>(rows.size()) ? fewest : (fewest + expected) / 2;
    for (const int row : rows)
        if (gaps[row] > most)
            findings.push_back({cause::missing_link, -1, -1, row, row,
                                fmt::format("Row {} holds NaN and was left out.", row)});
    rows.erase(std::remove_if(rows.begin(), rows.end(), [&](int row) { return gaps[row] > most; }),
               rows.end());

    survey(rows);
    for (const sender& from : senders)
        for (const int slot : from.slots)
            for (int rx = 0; rx < antennas(); ++rx)
                if (std::isnan(power(rx, slot))) {
                    present(rx, slot) = 0;
                    const int named = d_links ? layout.first_slot(from.group) : slot;
                    findings.push_back(
                        {cause::missing_link, rx, named, -1, -1,
                         fmt::format("Antenna {} has no measurement of slot {}.", rx, named)});
                }
}

} // namespace gr::tddcal::core
