// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/finding.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{
// In the order of the enumeration.
constexpr std::array names{"dead_transmitter", "deaf_receiver",     "dead_antenna", "disconnected",
                           "too_uncertain",    "missing_link",      "clipped_link", "jammed_link",
                           "interference",     "reference_changed", "phase_jump",   "sample_slip",
                           "start_skew",       "unstable_chain",    "outdated"};
} // namespace

std::string cause_name(cause what) { return names.at(static_cast<std::size_t>(what)); }

cause parse_cause(const std::string& name)
{
    const auto* found = std::find(names.begin(), names.end(), name);
    if (found == names.end())
        throw std::invalid_argument(
            fmt::format("unknown cause '{}'; the causes are {}", name, fmt::join(names, ", ")));
    return static_cast<cause>(found - names.begin());
}

} // namespace gr::tddcal::core
