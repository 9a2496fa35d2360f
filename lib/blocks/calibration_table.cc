// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/calibration_table.h>

#include "../core/refuse.h"

#include <gnuradio/tddcal/core/calibration_table.h>
#include <gnuradio/tddcal/core/file_replacement.h>
#include <gnuradio/tddcal/core/validation.h>
#include <gnuradio/tddcal/messages.h>

#include <chrono>

namespace gr::tddcal
{
namespace
{

using steady_clock = std::chrono::steady_clock;
using outcome = core::table_selector::outcome;

/// Each write holds the whole table, and rounds can come many times a second.
constexpr auto min_write_interval = std::chrono::seconds(5);

core::calibration_table load_initial_table(const table_options& options)
{
    if (!(options.history_interval >= 0))
        core::refuse("history_interval is {} s; it must not be negative", options.history_interval);
    if (!options.history_directory.empty())
        std::filesystem::create_directories(options.history_directory);
    if (options.file.empty())
        return {};
    if (options.update)
        core::file_replacement(options.file).discard(); // fails now, not after the measurement
    return options.update && !std::filesystem::exists(options.file)
               ? core::calibration_table()
               : core::load_table(options.file);
}

class calibration_table_impl : public calibration_table
{
public:
    explicit calibration_table_impl(const table_options& options)
        : calibration_table("calibration_table"), d_options(options),
          d_selector(load_initial_table(options), options.update && !options.file.empty())
    {
        message_port_register_out(ports::estimate);
        listen(ports::estimate, [this](const pmt::pmt_t& message) { take(message); });
        pace(ports::estimate);
    }

    bool stop() override
    {
        write_table();
        return calibration_table::stop();
    }

private:
    void take(const pmt::pmt_t& message)
    {
        const core::estimate current = messages::read_estimate(message);
        core::table_selector::selection selection{outcome::passed, {}, {}};
        attempt("failed", [&] { selection = d_selector.select(current); });
        message_port_pub(ports::estimate, selection.what == outcome::confirmed
                                              ? messages::estimate_message(selection.calibration)
                                              : message);
        constexpr std::array names{"passed", "stored", "contradicted", "confirmed"};
        count(names.at(static_cast<int>(selection.what)), selection.reason);
        d_is_modified |= d_options.update && (selection.what == outcome::stored ||
                                              selection.what == outcome::contradicted);
        if (!d_last_write || steady_clock::now() - *d_last_write >= min_write_interval)
            write_table();
        if (!d_options.history_directory.empty() && core::get_unusable_reason(current).empty())
            attempt("failed", [&] { extend_history(current); });
    }

    void write_table()
    {
        if (!std::exchange(d_is_modified, false))
            return;
        attempt("failed", [this] { core::save_table(d_options.file, d_selector.get_table()); });
        d_last_write = steady_clock::now();
    }

    void extend_history(const core::estimate& current)
    {
        const auto [last, is_first] = d_history_times.try_emplace(
            core::describe_setup(current.setup), current.stamp.unix_time);
        const double elapsed_s = current.stamp.unix_time - last->second;
        if (!is_first && (elapsed_s == 0 || std::abs(elapsed_s) < d_options.history_interval))
            return;
        last->second = current.stamp.unix_time;
        core::save_to_history(d_options.history_directory, current);
        count("archived");
    }

    const table_options d_options;
    core::table_selector d_selector;
    bool d_is_modified = false;
    std::optional<steady_clock::time_point> d_last_write;
    std::map<std::string, double> d_history_times; // by setup
};

} // namespace

calibration_table::sptr calibration_table::make(const table_options& options)
{
    return gnuradio::make_block_sptr<calibration_table_impl>(options);
}

} // namespace gr::tddcal
