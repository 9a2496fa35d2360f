// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/schedule.h>

#include "files/json_values.h"
#include "refuse.h"

#include <gnuradio/tddcal/core/file_replacement.h>

namespace gr::tddcal::core
{
namespace
{
constexpr int format_version = 1;

const auto option_members = [](auto& value, auto&& visit) {
    visit("sample_rate", value.sample_rate);
    visit("fft_size", value.fft_size);
    visit("subcarriers", value.subcarriers);
    visit("cyclic_prefix", value.cyclic_prefix);
    visit("guard", value.guard);
    visit("repetitions", value.repetitions);
    visit("amplitude", value.amplitude);
    visit("period", value.period);
    visit("check_slots", value.check_slots);
};

schedule decode(const json_values::json& document)
{
    json_values::check_format(document, "schedule", format_version, "tddcal plan or tddcal pilots");
    const json_values::reader read{document};
    schedule_options options;
    option_members(options, read);
    std::optional<grouping> layout;
    read("layout", layout);
    if (!layout)
        refuse(R"(a schedule needs its "layout")");
    return schedule(*layout, options);
}
} // namespace

std::string encode_schedule(const schedule& plan)
{
    json_values::printer print;
    print.format("schedule", format_version);
    option_members(plan.options(), print);
    print("layout", plan.layout());
    return print.finish();
}

schedule decode_schedule(const std::string& text) { return decode(json_values::parse(text)); }

schedule load_schedule(const std::string& file)
{
    try {
        const auto document = json_values::parse(read_file(file));
        if (!document.contains("global"))
            return decode(document);
        if (!document["global"].contains("tddcal:schedule"))
            refuse("this recording carries no schedule; name the metadata from tddcal pilots");
        return decode(document["global"]["tddcal:schedule"]);
    } catch (const std::invalid_argument& error) {
        refuse("{}: {}", file, error.what());
    }
}

} // namespace gr::tddcal::core
