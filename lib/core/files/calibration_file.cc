// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_file.h>

#include "estimation/evidence.h"
#include "json_values.h"

#include <gnuradio/tddcal/core/calibration_table.h>
#include <gnuradio/tddcal/core/file_replacement.h>

#include <fmt/chrono.h>

namespace gr::tddcal::core
{
namespace
{
using json_values::printer;
using json_values::reader;

constexpr int format_version = 1;
constexpr int table_version = 1;
constexpr const char* table_kind = "calibration-table";

const auto summary_members = [](auto& value, auto&& visit) {
    visit("method", value.method);
    visit("reference", value.reference);
    visit("invalid_reason", value.invalid_reason);
    visit("setup", value.setup);
    visit("stamp", value.stamp);
    visit("rounds", value.rounds);
    visit("usable", value.usable);
    visit("part", value.part);
    visit("findings", value.findings);
    visit("misfit", value.misfit);
    visit("misfit_limit", value.misfit_limit);
    visit("noise_var", value.noise_var);
    visit("layout", value.layout);
    visit("channel_row", value.channel_row);
    visit("frequencies", value.frequencies);
    visit("delay", value.delay);
    visit("converged", value.converged);
    visit("row_misfit", value.row_misfit);
};

const auto matrix_members = [](auto& value, auto&& visit) {
    visit("f", value.f);
    visit("std", value.std);
    visit("bound", value.bound);
    visit("link_snr", value.link_snr);
    visit("link_misfit", value.link_misfit);
    visit("channel", value.channel);
};

// Optional as a whole: version 1 files and messages may lack these.
const auto budget_members = [](auto& value, auto&& visit) {
    visit("constraint", value.constraint);
    visit("systematic_fraction", value.lasting_share);
    visit("mean_systematic_fraction", value.usual_lasting_share);
    visit("bias_fraction", value.biased_share);
    visit("unobservable_var", value.unseen);
};

constexpr std::array budget_fractions{
    &error_budget::lasting_share, &error_budget::usual_lasting_share, &error_budget::biased_share};

void write_summary(const estimate& calibration, printer& print)
{
    summary_members(calibration, print);
    if (!calibration.evidence)
        return;
    error_budget budget = static_cast<const error_budget&>(*calibration.evidence);
    for (const auto fraction : budget_fractions) // NaN where the noise is unknown
        budget.*fraction = budget.*fraction < 1 ? std::max(budget.*fraction, 0.0) : 1;
    budget_members(budget, print);
    if (budget.constraint == "linear")
        print("constraint_vector", budget.constraint_vector);
}

void check_budget(const error_budget& budget, std::size_t antenna_count)
{
    if (budget.constraint != "fcc" && budget.constraint != "npc" && budget.constraint != "linear")
        throw std::invalid_argument(
            fmt::format(R"("constraint" is "{}"; expected fcc, npc or linear)", budget.constraint));
    if (budget.constraint == "linear" &&
        (budget.constraint_vector.rows() != 1 || budget.constraint_vector.size() != antenna_count))
        throw std::invalid_argument(
            fmt::format(R"("constraint_vector" must be one row of {} values)", antenna_count));
    for (const auto fraction : budget_fractions)
        if (!(budget.*fraction >= 0 && budget.*fraction <= 1))
            throw std::invalid_argument(fmt::format(
                "a systematic or bias fraction is {}; expected 0 to 1", budget.*fraction));
    if (!(budget.unseen.empty() || budget.unseen.size() == antenna_count) ||
        !std::all_of(budget.unseen.begin(), budget.unseen.end(),
                     [](double variance) { return variance >= 0; }))
        throw std::invalid_argument(
            fmt::format(R"("unobservable_var" must be empty or hold {} variances)", antenna_count));
}

estimate read_summary(const json_values::json& document)
{
    const reader read{document};
    estimate calibration;
    summary_members(calibration, read);
    if (!document.contains("constraint"))
        return calibration;
    const auto budget = std::make_shared<evidence>();
    budget_members(*budget, read);
    if (budget->constraint == "linear")
        read("constraint_vector", budget->constraint_vector);
    check_budget(*budget, calibration.usable.size());
    calibration.evidence = budget;
    return calibration;
}

// All but the layout, without which the struct cannot be made.
const auto info_members = [](auto& value, auto&& visit) {
    visit("frequencies", value.frequencies);
    visit("noise_var", value.noise_var);
    visit("left_out", value.left_out);
    visit("unseen_var", value.unseen_var);
    visit("lasting_var", value.lasting_var);
    visit("delay", value.delay);
    visit("setup", value.setup);
    visit("stamp", value.stamp);
};

// Version 1 messages may lack these.
const auto optional_info_members = [](auto& value, auto&& visit) {
    visit("warnings", value.warnings);
    visit("ambiguous_slip_s", value.ambiguous_slip_s);
    visit("common_offset_hz", value.common_offset_hz);
};

void check_header(const json_values::json& document)
{
    json_values::check_format(document, "calibration", format_version, "tddcal calibrate -o");
    const reader read{document};
    std::string stated;
    read("convention", stated);
    if (stated != convention)
        throw std::invalid_argument(
            fmt::format(R"("convention" is "{}", but it must be "{}")", stated, convention));
}

estimate decode_document(const json_values::json& document)
{
    check_header(document);
    estimate calibration = read_summary(document);
    matrix_members(calibration, reader{document});
    check_calibration(calibration);
    return calibration;
}

/// Of a table or of one calibration; never empty.
std::vector<estimate> decode_entries(const std::string& text)
{
    const auto document = json_values::parse(text);
    if (!document.contains("format") || document["format"] != std::string("tddcal-") + table_kind)
        return {decode_document(document)};
    json_values::check_format(document, table_kind, table_version, "tddcal calibrate --table");
    if (!document.contains("entries") || !document["entries"].is_array() ||
        document["entries"].empty())
        throw std::invalid_argument(R"("entries" must be a list of one or more calibrations)");
    std::vector<estimate> entries;
    for (const auto& entry : document["entries"])
        entries.push_back(decode_document(entry));
    return entries;
}
} // namespace

std::string encode_calibration(const estimate& calibration)
{
    check_calibration(calibration);
    printer print;
    print.format("calibration", format_version);
    print("convention", std::string(convention));
    write_summary(calibration, print);
    matrix_members(calibration, print);
    return print.finish();
}

estimate decode_calibration(const std::string& text) { return decode_entries(text).back(); }

void save_calibration(const std::filesystem::path& file, const estimate& calibration)
{
    try {
        replace_file(file, encode_calibration(calibration));
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{} not written: {}", file.string(), error.what()));
    }
}

estimate load_calibration(const std::filesystem::path& file)
{
    try {
        return decode_calibration(read_file(file));
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: {}", file.string(), error.what()));
    }
}

void save_table(const std::filesystem::path& file, const calibration_table& table)
{
    if (table.get_entries().empty())
        throw std::invalid_argument(file.string() + " not written: the table has no entries");
    std::vector<std::string> entries;
    for (const estimate& entry : table.get_entries())
        entries.push_back(encode_calibration(entry));
    replace_file(file, fmt::format(R"({{"format": "tddcal-{}", "version": {}, "entries": [{}]}})"
                                   "\n",
                                   table_kind, table_version, fmt::join(entries, ",\n")));
}

calibration_table load_table(const std::filesystem::path& file)
{
    try {
        calibration_table table;
        for (const estimate& entry : decode_entries(read_file(file)))
            table.store(entry);
        return table;
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: {}", file.string(), error.what()));
    }
}

std::filesystem::path save_to_history(const std::filesystem::path& directory,
                                      const estimate& calibration)
{
    constexpr double year_10000 = 253402300800;
    const double unix_time = calibration.stamp.unix_time;
    const std::tm utc =
        fmt::gmtime(unix_time > 0 && unix_time < year_10000 ? static_cast<std::time_t>(unix_time)
                                                            : std::time(nullptr));
    std::filesystem::create_directories(directory);
    std::filesystem::path file;
    for (int index = 0; file.empty() || std::filesystem::exists(file); ++index)
        file = directory / fmt::format("calibration-{:%Y%m%dT%H%M%S}Z-{:03}.json", utc, index);
    save_calibration(file, calibration);
    return file;
}

std::string encode_summary(const estimate& calibration)
{
    printer print;
    write_summary(calibration, print);
    return print.finish();
}

estimate decode_summary(const std::string& text) { return read_summary(json_values::parse(text)); }

std::string encode_observation_info(const observation_info& info)
{
    printer print;
    print("layout", info.layout);
    info_members(info, print);
    optional_info_members(info, print);
    return print.finish();
}

observation_info decode_observation_info(const std::string& text)
{
    const auto document = json_values::parse(text);
    const reader read{document};
    std::optional<grouping> layout;
    read("layout", layout);
    if (!layout)
        throw std::invalid_argument(R"(an observation needs its "layout")");
    observation_info info(*layout);
    info_members(info, read);
    optional_info_members(info, [&](const char* key, auto& member) {
        if (document.contains(key))
            read(key, member);
    });
    return info;
}

} // namespace gr::tddcal::core
