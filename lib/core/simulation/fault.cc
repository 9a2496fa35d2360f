// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/fault.h>

#include "refuse.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

namespace gr::tddcal::core
{
namespace
{

struct description {
    const char* name;
    double usual, least, most;
};

// In the order of the enumeration.
constexpr std::array<description, 14> kinds{{{"dead_transmitter", 0, 0, 0},
                                             {"deaf_receiver", 0, 0, 0},
                                             {"jammed_link", 10, -200, 100},
                                             {"tone", 0, -200, 100},
                                             {"phase_jump", 90, -1e6, 1e6},
                                             {"gain_jump", 6, -200, 100},
                                             {"drift", 1, -1e9, 1e9},
                                             {"clipping", 1, 1e-9, 1e9},
                                             {"dc_offset", 0.05, 0, 1e9},
                                             {"frequency_offset", 100, -1e9, 1e9},
                                             {"tx_frequency_offset", 100, -1e9, 1e9},
                                             {"iq_image", -30, -300, 0},
                                             {"compression", 1, 1e-6, 1e9},
                                             {"phase_noise", 1, 0, 360}}};

fault_kind parse_kind(const std::string& name)
{
    const auto& names = fault::names();
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end())
        refuse("unknown fault '{}'; the faults are {}", name, fmt::join(names, ", "));
    return static_cast<fault_kind>(found - names.begin());
}

/// Reads the next field of a fault; empty if that is blank or absent.
template <typename T>
std::optional<T> parse_field(std::istream& fields, const char* name)
{
    std::string field;
    if (!std::getline(fields, field, ':') || field.empty())
        return {};
    std::istringstream text(field);
    text.imbue(std::locale::classic());
    T value{};
    if (!(text >> value) || !text.eof())
        refuse("the fault's {} is '{}'; it must be {}", name, field,
               std::is_integral_v<T> ? "a 32-bit integer" : "a finite number");
    return value;
}

} // namespace

fault parse_fault(const std::string& text)
{
    std::istringstream fields(text);
    std::string kind, excess;
    std::getline(fields, kind, ':');
    const auto antenna = parse_field<int>(fields, "antenna");
    const auto value = parse_field<double>(fields, "value");
    const auto source = parse_field<int>(fields, "source");
    const auto frequency = parse_field<double>(fields, "frequency");
    if (std::getline(fields, excess))
        refuse("the fault '{}' has more than 4 numbers", text);
    return fault(kind, antenna.value_or(-1), value, source.value_or(-1), frequency);
}

const std::vector<std::string>& fault::names()
{
    static const auto names = [] {
        std::vector<std::string> all(kinds.size());
        std::transform(kinds.begin(), kinds.end(), all.begin(),
                       [](const description& kind) { return kind.name; });
        return all;
    }();
    return names;
}

fault::fault(const std::string& name, int antenna_, std::optional<double> value_, int source_,
             std::optional<double> frequency_)
    : kind(parse_kind(name)), antenna(antenna_),
      value(value_.value_or(kinds.at(static_cast<std::size_t>(kind)).usual)), source(source_),
      frequency(frequency_.value_or(1e4))
{
    const description& limits = kinds.at(static_cast<std::size_t>(kind));
    if (!(value >= limits.least && value <= limits.most))
        refuse("the value of {} is {}; it must be from {} to {}", name, value, limits.least,
               limits.most);
    if (!std::isfinite(frequency) || (kind == fault_kind::phase_noise && frequency <= 0))
        refuse("the frequency of {} is {} Hz; it must be finite, and a bandwidth positive", name,
               frequency);
    if (kind == fault_kind::jammed_link && source < 0)
        refuse("a jammed link needs a source: the antenna that transmits on it");
}

} // namespace gr::tddcal::core
