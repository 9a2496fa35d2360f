// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"

#include "refuse.h"

#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>

namespace gr::tddcal::soapy
{
namespace
{
using core::refuse;

const std::set<std::string> device_keys{
    "channels",          "driver", "duplexed", "fail",  "fail_at",
    "master_clock_rate", "model",  "pps",      "queue", "reference",
    "start_fraction",    "serial", "type"};
const std::set<std::string> array_keys{"coupling", "events", "faults", "faults_at", "loudness",
                                       "schedule", "seed",   "skew",   "snr",       "truth"};
const std::set<std::string> failure_kinds{"gain",      "hang_open",  "hang_read", "hang_start",
                                          "hang_stop", "hang_write", "late",      "overflow",
                                          "read",      "stall",      "start",     "write"};
constexpr double max_seconds = 1e6;

std::string get_text(const SoapySDR::Kwargs& arguments, const std::string& key,
                     const std::string& fallback = "")
{
    const auto found = arguments.find(key);
    return found == arguments.end() ? fallback : found->second;
}

template <typename T>
std::optional<T> get_number(const SoapySDR::Kwargs& arguments, const std::string& key,
                            double minimum, double maximum)
{
    if (arguments.count(key) == 0)
        return {};
    std::istringstream text(arguments.at(key));
    text.imbue(std::locale::classic()); // a Qt flowgraph sets the user's
    double value = 0;
    if (!(text >> value) || !text.eof() || value < minimum || value > maximum ||
        (std::is_integral_v<T> && value != std::round(value)))
        refuse("{} is '{}'; it must be {} from {} to {}", key, arguments.at(key),
               std::is_integral_v<T> ? "an integer" : "a number", minimum, maximum);
    return static_cast<T>(value);
}

std::string get_output_file(const SoapySDR::Kwargs& arguments, const std::string& key)
{
    const std::string name = get_text(arguments, key);
    if (name.empty())
        return {};
    const auto path = std::filesystem::absolute(name);
    if (is_directory(path) || !is_directory(path.parent_path()))
        refuse("{} is '{}'; it must name a file in a directory that exists", key, name);
    return path;
}
} // namespace

device_arguments parse_device_arguments(const SoapySDR::Kwargs& arguments)
{
    device_arguments result;
    for (const auto& [key, value] : arguments)
        if (array_keys.count(key) != 0)
            result.array_keys[key] = value;
        else if (device_keys.count(key) == 0)
            refuse("the virtual radio has no argument '{}'; it has {}, {}", key,
                   fmt::join(device_keys, ", "), fmt::join(array_keys, ", "));

    core::virtual_device_options& device = result.device;
    device.model = get_text(arguments, "model", device.model);
    device.serial = get_number<int>(arguments, "serial", 0, core::max_antennas).value_or(0);
    device.channel_count = get_number<int>(arguments, "channels", 1, core::max_antennas);
    device.is_duplexed = get_number<bool>(arguments, "duplexed", 0, 1);
    device.has_reference_cable = get_number<bool>(arguments, "reference", 0, 1).value_or(true);
    device.has_pps_cable = get_number<bool>(arguments, "pps", 0, 1).value_or(true);
    device.start_fraction = get_number<double>(arguments, "start_fraction", 0, 1);
    device.master_clock_hz = get_number<double>(arguments, "master_clock_rate", 1e3, 1e9);
    device.tx_queue_length = get_number<std::int64_t>(arguments, "queue", 1, 1 << 24);

    result.failure = {get_text(arguments, "fail"),
                      get_number<double>(arguments, "fail_at", 0, max_seconds).value_or(0)};
    if (!result.failure.kind.empty() && failure_kinds.count(result.failure.kind) == 0)
        refuse("fail is '{}'; it must be one of {}", result.failure.kind,
               fmt::join(failure_kinds, ", "));
    return result;
}

array_arguments parse_array_arguments(const SoapySDR::Kwargs& arguments)
{
    array_arguments result{
        {}, get_output_file(arguments, "truth"), get_output_file(arguments, "events")};
    core::virtual_air_options& air = result.air;
    core::simulator_options& simulation = air.simulation;
    simulation.snr_db = get_number<double>(arguments, "snr", -100, 300).value_or(simulation.snr_db);
    simulation.level_db =
        get_number<double>(arguments, "loudness", -200, 200).value_or(simulation.level_db);
    simulation.skew = get_number<double>(arguments, "skew", 0, 4096).value_or(simulation.skew);
    simulation.seed = get_number<std::uint64_t>(arguments, "seed", 0, 0x1p53).value_or(0);
    air.coupling = get_text(arguments, "coupling", air.coupling);
    core::coupling::named(air.coupling, 2, 1); // throws now, and not once the streams have started
    if (arguments.count("schedule") != 0)
        air.reference = core::load_schedule(arguments.at("schedule"));
    air.fault_time_s = get_number<double>(arguments, "faults_at", 0, max_seconds).value_or(0);
    std::istringstream faults(get_text(arguments, "faults"));
    for (std::string text; std::getline(faults, text, '+');)
        air.faults.push_back(core::parse_fault(text));
    return result;
}

} // namespace gr::tddcal::soapy
