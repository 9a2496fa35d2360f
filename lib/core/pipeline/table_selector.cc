// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_table.h>

#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/validation.h>

namespace gr::tddcal::core
{

table_selector::table_selector(calibration_table table, bool update)
    : d_table(std::move(table)), d_update(update)
{
}

bool table_selector::update_entry(const estimate& current)
{
    const bool is_stored = d_update && d_table.store_unless_worse(current);
    d_is_superseded |= is_stored;
    return is_stored;
}

table_selector::selection table_selector::select(const estimate& current)
{
    if (!get_unusable_reason(current).empty())
        return {outcome::passed, current, {}};
    if (std::exchange(d_epoch, current.stamp.epoch) != current.stamp.epoch ||
        !setup_mismatch(d_setup, current.setup).empty())
        d_is_superseded = false;
    d_setup = current.setup;

    if (const estimate* entry = d_is_superseded ? nullptr : d_table.find(current.setup)) {
        std::optional<estimate> checked = confirm_with_pilots(*entry, current);
        if (checked && !checked->valid()) {
            d_is_superseded = true;
            update_entry(current);
            return {outcome::contradicted, current, checked->invalid_reason};
        }
        const report assessment = assess(current);
        if (checked && !assessment.alarm &&
            (!d_update || assess(*checked).error_db < assessment.error_db)) {
            checked->stamp = current.stamp;
            checked->setup = current.setup;
            return {outcome::confirmed, std::move(*checked), {}};
        }
        if (assess(checked.value_or(*entry)).error_db < assessment.error_db)
            return {outcome::passed, current, {}}; // later rounds may yet confirm the entry
    }
    return {update_entry(current) ? outcome::stored : outcome::passed, current, {}};
}

} // namespace gr::tddcal::core
