// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/monitor.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gr::tddcal::core
{
namespace
{
bool holds_good_calibration(const std::filesystem::path& file)
{
    try {
        return std::filesystem::is_regular_file(file) && !assess(load_calibration(file)).alarm;
    } catch (const std::invalid_argument&) { // not a calibration
        return false;
    }
}
} // namespace

std::string save_unless_worse(const std::filesystem::path& file, const estimate& calibration,
                              std::optional<bool> is_alarmed)
{
    if (std::string reason = get_unusable_reason(calibration); !reason.empty())
        return reason;
    const report assessment = assess(calibration);
    if (is_alarmed.value_or(assessment.alarm) && holds_good_calibration(file))
        return fmt::format("it holds a good calibration, and the new one has an alarm. {}",
                           fmt::join(assessment.reasons, " "));
    save_calibration(file, calibration);
    return {};
}

} // namespace gr::tddcal::core
