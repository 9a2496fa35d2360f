// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/correction.h>

#include "refuse.h"

#include <cmath>

namespace gr::tddcal::core
{
namespace
{
constexpr double min_coverage = 0.5;

/// A grid of all FFT bins includes guard bands, and a schedule may use only a quarter of the bins.
constexpr double min_coverage_of_fft_grid = 0.2;

/// Two descriptions of one band whose widths differ by more are in different units.
constexpr double max_width_ratio = 100;

struct frequency_range {
    explicit frequency_range(const std::vector<double>& frequencies)
        : lowest(*std::min_element(frequencies.begin(), frequencies.end())),
          highest(*std::max_element(frequencies.begin(), frequencies.end())),
          spacing(frequencies.size() > 1 ? get_width() / (frequencies.size() - 1.0) : 0),
          has_only_integers(std::all_of(frequencies.begin(), frequencies.end(),
                                        [](double hz) { return hz == std::round(hz); }))
    {
    }

    double get_width() const { return highest - lowest; }

    /// Whether the values are numbers far too small to be hertz beside `other`.
    bool is_in_larger_unit(const frequency_range& other) const
    {
        constexpr double max_spacing = 1000; // of subcarriers, in kHz or any larger unit
        return get_width() > 0 && spacing < max_spacing &&
               max_width_ratio * get_width() < other.get_width();
    }

    double lowest, highest, spacing;
    bool has_only_integers;
};

/// Names the unit of `range` if it is plainly not the baseband Hz of `other`.
std::string describe_unit_error(const frequency_range& range, const frequency_range& other)
{
    if (range.is_in_larger_unit(other))
        return range.has_only_integers && range.spacing < 2
                   ? "look like subcarrier indices, so multiply them by the subcarrier spacing"
                   : "look like megahertz (MHz) or kilohertz, so convert them to Hz";
    if (range.lowest > std::max({range.get_width(), other.highest, other.get_width()}))
        return "look like radio frequencies, so subtract the carrier to get baseband Hz";
    return {};
}
} // namespace

void require_band_coverage(const estimate& calibration, const std::vector<double>& frequencies)
{
    if (calibration.frequencies.empty() || frequencies.empty())
        return;
    const frequency_range band(calibration.frequencies), grid(frequencies);
    const auto covered_count =
        std::count_if(frequencies.begin(), frequencies.end(), [&](double hz) {
            return hz >= band.lowest - band.spacing && hz <= band.highest + band.spacing;
        });
    // One row states a flat response, which applies to any grid around it.
    const bool is_flat =
        calibration.rows() == 1 && band.lowest >= grid.lowest && band.lowest <= grid.highest;
    const double coverage = is_flat ? 1 : static_cast<double>(covered_count) / frequencies.size();
    const auto& rate = calibration.setup.sample_rate;
    const bool is_fft_grid = rate && grid.get_width() + 2 * grid.spacing >= *rate;
    const double required = is_fft_grid ? min_coverage_of_fft_grid : min_coverage;
    if (coverage >= required && !grid.is_in_larger_unit(band))
        return;

    const std::string ranges =
        fmt::format("the calibration's band is {:g} to {:g} Hz, and the data's is {:g} to {:g} Hz",
                    band.lowest, band.highest, grid.lowest, grid.highest);
    if (const std::string error = describe_unit_error(band, grid); !error.empty())
        refuse("{}; the calibration's frequencies {}", ranges, error);
    if (const std::string error = describe_unit_error(grid, band); !error.empty())
        refuse("{}; the data's frequencies {}", ranges, error);
    refuse("{}, so it covers {:.0f}% of the data's frequencies, and {:.0f}% are needed; calibrate "
           "over the data's band",
           ranges, 100 * coverage, 100 * required);
}

} // namespace gr::tddcal::core
