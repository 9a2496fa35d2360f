// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

#include <filesystem>

namespace gr::tddcal::core
{

/// One array's calibrations, at most one per radio setup: carrier, rate, antenna map and gains.
class calibration_table
{
public:
    /// In the order in which they were stored.
    const std::vector<estimate>& get_entries() const { return d_entries; }

    /// Appends a calibration, and removes the entry of the same setup. Throws std::invalid_argument
    /// if it is unusable, or has another antenna count than the entries.
    void store(const estimate& calibration);

    /// As with a file, a calibration with an alarm never replaces one without. Returns whether it
    /// was stored.
    bool store_unless_worse(const estimate& calibration);

    /// The entry whose setup equals `setup`, unknown members included; or nullptr.
    const estimate* find_exact(const radio_setup& setup) const;

    /// That entry, or else the only one that does not contradict `setup`; or nullptr.
    const estimate* find(const radio_setup& setup) const;

    /// The same. Throws std::invalid_argument, which lists the entries, instead of giving nullptr.
    const estimate& select(const radio_setup& setup) const;

private:
    std::vector<estimate> d_entries;
};

/// Such as "2400 MHz, 10 MS/s, TX gain 10 dB".
std::string describe_setup(const radio_setup& setup);

/// These throw as save_calibration() and load_calibration() do. A calibration file loads as a table
/// of one entry.
void save_table(const std::filesystem::path& file, const calibration_table& table);
calibration_table load_table(const std::filesystem::path& file);

/// Saves a calibration under a new name that holds its UTC time, and returns that path. It creates
/// the directory, and throws as save_calibration() does.
std::filesystem::path save_to_history(const std::filesystem::path& directory,
                                      const estimate& calibration);

/// Follows the output of a calibration_session. When the radios return to a setup, it substitutes
/// the table's entry once the pilots confirm it, until the session's own result is as accurate.
/// That result then replaces the entry, as it does one that the pilots contradict.
class table_selector
{
public:
    /// Without `update`, the table never changes and a confirmed entry is always preferred.
    explicit table_selector(calibration_table table, bool update = true);

    enum class outcome {
        passed,       ///< the session's result applies, and the table is unchanged
        stored,       ///< it applies, and is now the entry
        contradicted, ///< it applies, because its pilots contradict the entry
        confirmed,    ///< the entry applies
    };
    struct selection {
        outcome what;
        estimate calibration;
        std::string reason; ///< for a contradiction
    };

    /// Throws std::invalid_argument if the table is for another antenna count.
    selection select(const estimate& current);

    const calibration_table& get_table() const { return d_table; }

private:
    bool update_entry(const estimate& current);

    calibration_table d_table;
    bool d_update;
    radio_setup d_setup;
    std::uint64_t d_epoch = 0;
    bool d_is_superseded = false; // the entry, since the radios came to this setup
};

} // namespace gr::tddcal::core
