// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/validation.h>

#include "model/error_floor.h"

#include <gnuradio/tddcal/core/correction.h>
#include <gnuradio/tddcal/core/monitor.h>

#include <fmt/format.h>

namespace gr::tddcal::core
{
namespace
{
/// A change counts from 4 standard deviations, which noise passes with a probability of exp(-16)
/// even if all rows share one error.
constexpr double min_change_to_variance_ratio = 16;

/// Means over the band of |f / stored f - 1|^2, and of what the errors of both contribute to it.
struct antenna_change {
    double power = 0;
    double variance = HUGE_VAL; // where no row could be compared
};

double get_squared_limit()
{
    return std::pow(monitor_options().max_phase_error_deg * M_PI / 180, 2);
}

std::vector<antenna_change> measure_changes(const estimate& calibration, const estimate& measured)
{
    int reference = calibration.reference;
    for (int antenna = 0; antenna < calibration.antennas() && !measured.usable[reference];
         ++antenna)
        if (calibration.usable[antenna])
            reference = antenna;
    const interpolation stored =
        interpolate(calibration, measured.frequencies.empty() ? std::vector<double>(measured.rows())
                                                              : measured.frequencies);
    std::vector<antenna_change> changes(measured.antennas());
    for (int antenna = 0; antenna < measured.antennas(); ++antenna) {
        double change = 0, variance = 0, row_count = 0;
        for (int row = 0; measured.usable[antenna] && row < measured.rows(); ++row) {
            double row_variance = 0;
            for (const int column : {antenna, reference})
                row_variance += std::norm(stored.std(row, column) / stored.f(row, column)) +
                                std::norm(measured.std(row, column) / measured.f(row, column));
            if (!measured.converged[row] || !std::isfinite(row_variance))
                continue;
            change += std::norm(measured.f(row, antenna) * stored.f(row, reference) /
                                    (measured.f(row, reference) * stored.f(row, antenna)) -
                                1.0);
            variance += row_variance;
            ++row_count;
        }
        if (row_count > 0)
            changes[antenna] = {change / row_count, variance / row_count};
    }
    return changes;
}
} // namespace

estimate check_against_pilots(const estimate& stored, const estimate& measured)
{
    estimate result = stored;
    if (!get_unusable_reason(stored).empty() || !get_unusable_reason(measured).empty())
        return result;
    result.invalid_reason =
        stored.antennas() == measured.antennas()
            ? setup_mismatch(stored.setup, measured.setup)
            : fmt::format("the calibration has {} antennas, but the pilots have {}",
                          stored.antennas(), measured.antennas());
    if (!result.valid())
        return result;

    std::vector<double> changes; // 0 where noise explains it
    for (const auto [power, variance] : measure_changes(stored, measured))
        changes.push_back(power > min_change_to_variance_ratio * variance ? power : 0);

    const auto largest = std::max_element(changes.begin(), changes.end());
    const double limit_deg = monitor_options().max_phase_error_deg;
    const double limit = std::sqrt(get_squared_limit());
    if (*largest > limit * limit)
        result.invalid_reason = fmt::format(
            "the pilots contradict the calibration: antenna {}'s f differs by {:.0f}% (limit "
            "{:.0f}%, or {:g} degrees), as after a restart or retune; calibrate again",
            largest - changes.begin(), 100 * std::sqrt(*largest), 100 * limit, limit_deg);
    else
        raise_error_floor(result, changes);
    return result;
}

std::optional<estimate> confirm_with_pilots(const estimate& stored, const estimate& measured)
{
    estimate result = check_against_pilots(stored, measured);
    if (!get_unusable_reason(result).empty())
        return result;
    if (!get_unusable_reason(measured).empty())
        return {};
    const auto changes = measure_changes(stored, measured);
    std::vector<double> excess(changes.size());
    for (int antenna = 0; antenna < stored.antennas(); ++antenna) {
        const auto [power, variance] = changes[antenna];
        if (stored.usable[antenna] && min_change_to_variance_ratio * variance > get_squared_limit())
            return {};
        excess[antenna] = power - variance;
    }
    raise_error_floor(result, excess);
    return result;
}

} // namespace gr::tddcal::core
