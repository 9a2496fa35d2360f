// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_table.h>

#include "refuse.h"

#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/validation.h>

namespace gr::tddcal::core
{
namespace
{

bool is_same_setup(const radio_setup& first, const radio_setup& second)
{
    const auto list_known = [](const radio_setup& setup) {
        return std::tuple(setup.carrier.has_value(), setup.sample_rate.has_value(),
                          setup.antenna_map.empty(), setup.tx_gain_db.empty(),
                          setup.rx_gain_db.empty());
    };
    return list_known(first) == list_known(second) && setup_mismatch(first, second).empty();
}

std::vector<const estimate*> list_matches(const std::vector<estimate>& entries,
                                          const radio_setup& setup)
{
    std::vector<const estimate*> matches;
    for (const estimate& entry : entries)
        if (setup_mismatch(entry.setup, setup).empty())
            matches.push_back(&entry);
    return matches;
}

} // namespace

std::string describe_setup(const radio_setup& setup)
{
    std::string text =
        setup.carrier ? fmt::format("{:.10g} MHz", *setup.carrier / 1e6) : "unknown carrier";
    if (setup.sample_rate)
        text += fmt::format(", {:g} MS/s", *setup.sample_rate / 1e6);
    for (const auto& [name, gains] : {std::pair("TX", setup.tx_gain_db), {"RX", setup.rx_gain_db}})
        if (!gains.empty()) {
            const bool is_uniform = std::equal(gains.begin() + 1, gains.end(), gains.begin());
            text += fmt::format(
                ", {} gain {:g} dB", name,
                fmt::join(gains.begin(), is_uniform ? gains.begin() + 1 : gains.end(), "/"));
        }
    return text;
}

void calibration_table::store(const estimate& calibration)
{
    check_calibration(calibration);
    if (const std::string reason = get_unusable_reason(calibration); !reason.empty())
        refuse("the calibration must not be used: {}", reason);
    if (!d_entries.empty() && d_entries[0].antennas() != calibration.antennas())
        refuse("the calibration has {} antennas, but the table's entries have {}; use one table "
               "per array",
               calibration.antennas(), d_entries[0].antennas());
    estimate entry = calibration;
    if (const estimate* old = find_exact(entry.setup))
        d_entries.erase(d_entries.begin() + (old - d_entries.data()));
    d_entries.push_back(std::move(entry));
}

bool calibration_table::store_unless_worse(const estimate& calibration)
{
    const estimate* old = find_exact(calibration.setup);
    if (old && assess(calibration).alarm && !assess(*old).alarm)
        return false;
    store(calibration);
    return true;
}

const estimate* calibration_table::find_exact(const radio_setup& setup) const
{
    for (const estimate& entry : d_entries)
        if (is_same_setup(entry.setup, setup))
            return &entry;
    return nullptr;
}

const estimate* calibration_table::find(const radio_setup& setup) const
{
    const auto matches = list_matches(d_entries, setup);
    return matches.size() == 1 ? matches[0] : find_exact(setup);
}

const estimate& calibration_table::select(const radio_setup& setup) const
{
    if (const estimate* entry = find(setup))
        return *entry;
    if (d_entries.size() == 1)
        throw std::invalid_argument(setup_mismatch(d_entries[0].setup, setup));
    std::vector<std::string> descriptions(d_entries.size());
    std::transform(d_entries.begin(), d_entries.end(), descriptions.begin(),
                   [](const estimate& entry) { return describe_setup(entry.setup); });
    refuse("{} entries of the table fit ({}), and one must; it has ({})",
           list_matches(d_entries, setup).size(), describe_setup(setup),
           fmt::join(descriptions, "), ("));
}

} // namespace gr::tddcal::core
