// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/monitor.h>

#include <gnuradio/tddcal/core/bounds.h>
#include <gnuradio/tddcal/core/validation.h>

#include "link_redundancy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{

// A circular relative error of variance v has v / 2 in phase and v / 2 in log amplitude.
double degrees(double variance) { return std::sqrt(variance / 2) * 180 / M_PI; }
double decibels(double variance) { return std::sqrt(variance / 2) * 20 / M_LN10; }

/// 180 / sqrt(3): the rms of a phase about which nothing is known.
constexpr double uniform_phase_rms_deg = 103.9;

/// Per antenna, the mean of |rms / f|^2 over the rows that converged.
std::vector<double> relative_variance(const estimate& calibration, const matrix<double>& rms)
{
    std::vector<double> sums(calibration.antennas(), rms.empty() ? NAN : 0);
    if (rms.empty())
        return sums;
    double rows = 0;
    for (int k = 0; k < calibration.rows(); ++k) {
        rows += calibration.converged[k];
        for (int j = 0; calibration.converged[k] && j < calibration.antennas(); ++j)
            sums[j] += rms(k, j) * rms(k, j) / std::norm(calibration.f(k, j));
    }
    for (int j = 0; j < calibration.antennas(); ++j)
        sums[j] = calibration.usable[j] && sums[j] / rows >= 0 ? sums[j] / rows : HUGE_VAL;
    return sums;
}

/// The mCRB of the usable antennas, at the one row whose channel an estimate keeps. It is NaN where
/// VB has no fixed point, or the estimate lacks what the bound needs.
std::vector<double> relative_mcrb(const estimate& calibration)
{
    std::vector<double> variance(calibration.antennas(), NAN);
    const auto antennas = static_cast<std::size_t>(calibration.antennas());
    if (!calibration.layout || calibration.layout->antennas() != calibration.antennas() ||
        calibration.channel.size() != antennas * antennas ||
        calibration.noise_var.size() != antennas || calibration.channel_row < 0 ||
        calibration.channel_row >= calibration.rows())
        return variance;
    std::vector<int> kept;
    std::vector<std::vector<int>> groups;
    std::vector<matrix<cf64>> pilots;
    for (std::size_t group = 0; group < calibration.layout->groups().size(); ++group) {
        const auto& members = calibration.layout->groups()[group];
        const matrix<cf64>& all = calibration.layout->pilots()[group];
        const auto count = std::count_if(members.begin(), members.end(),
                                         [&](int j) { return calibration.usable[j]; });
        if (count == 0)
            continue;
        groups.emplace_back();
        pilots.emplace_back(count, all.cols());
        for (int m = 0; m < all.rows(); ++m)
            if (calibration.usable[members[m]]) {
                std::copy_n(all.row(m), all.cols(),
                            pilots.back().row(static_cast<int>(groups.back().size())));
                groups.back().push_back(static_cast<int>(kept.size()));
                kept.push_back(members[m]);
            }
    }
    try {
        const int size = static_cast<int>(kept.size());
        operating_point at{grouping(groups, pilots), {}, matrix<cf64>(size, size), {}};
        for (int i = 0; i < size; ++i) {
            at.f.push_back(calibration.f(calibration.channel_row, kept[i]));
            at.noise_var.push_back(calibration.noise_var[kept[i]]);
            for (int j = 0; j < size; ++j)
                at.h(i, j) = calibration.channel(kept[i], kept[j]);
        }
        const auto reference =
            std::find(kept.begin(), kept.end(), calibration.reference) - kept.begin();
        const matrix<cf64> bound = mcrb(at, static_cast<int>(reference)).full;
        std::fill(variance.begin(), variance.end(), HUGE_VAL);
        for (int i = 0; i < size; ++i)
            variance[kept[i]] = bound(i, i).real() / std::norm(at.f[i]);
    } catch (const std::invalid_argument&) {
        return variance; // a bound that is missing must not stop the report of the error
    }
    return variance;
}

double mean_db(const estimate& calibration, const std::vector<double>& variance)
{
    double sum = 0, count = 0;
    for (int j = 0; j < calibration.antennas(); ++j)
        if (calibration.usable[j] && j != calibration.reference) {
            sum += variance[j];
            ++count;
        }
    return count > 0 ? 10 * std::log10(sum / count) : HUGE_VAL;
}

/// Names the measured instability if there is one, since more signal would not reduce it.
std::string get_error_remedy(const estimate& calibration)
{
    for (auto item = calibration.findings.rbegin(); item != calibration.findings.rend(); ++item)
        if (item->what == cause::unstable_chain && item->antenna < 0)
            return item->text;
    return "Raise the pilot level, or use more repetitions or rounds.";
}

std::vector<std::string> alarm_reasons(const estimate& calibration, const report& seen,
                                       const monitor_options& options)
{
    std::vector<std::string> reasons;
    if (const std::string reason = get_unusable_reason(calibration); !reason.empty())
        return {fmt::format("The calibration is not valid: {}.", reason)};
    for (const finding& item : calibration.findings)
        if (item.what == cause::outdated || item.what == cause::phase_jump ||
            item.what == cause::sample_slip || item.what == cause::start_skew)
            reasons.push_back(item.text);
    std::vector<int> unusable, inexact;
    double worst = 0;
    for (int j = 0; j < calibration.antennas(); ++j)
        if (!calibration.usable[j]) {
            unusable.push_back(j);
        } else if (seen.phase_error_deg[j] > options.max_phase_error_deg) {
            inexact.push_back(j);
            worst = std::max(worst, seen.phase_error_deg[j]);
        }
    if (!unusable.empty())
        reasons.push_back(fmt::format("Unusable antennas: {}. The findings give each cause.",
                                      fmt::join(unusable, ", ")));
    if (!calibration.noise_var.empty() && std::isnan(calibration.noise_var[0]))
        reasons.emplace_back("The error is unknown, because no equation is left over to show the "
                             "noise. Give noise_var.");
    else if (!inexact.empty())
        reasons.push_back(fmt::format(
            "The phase error of {} antennas is above {:g} degrees, up to {}. {}", inexact.size(),
            options.max_phase_error_deg,
            worst < uniform_phase_rms_deg ? fmt::format("{:.1f}", worst) : "a random phase",
            get_error_remedy(calibration)));
    if (!seen.model_fits)
        reasons.push_back(fmt::format(
            "The residual is {:.1f} dB above the noise (limit {:.1f} dB), so the links are not "
            "quite reciprocal. Look for compression, interference, movement or crosstalk, and try "
            "a lower pilot level.",
            seen.misfit_db, 10 * std::log10(calibration.misfit_limit) + options.max_misfit_db));
    const auto failed = std::count(calibration.converged.begin(), calibration.converged.end(), 0);
    int unmeasured_count = 0;
    for (const finding& item : calibration.findings)
        if (item.what == cause::missing_link && item.first_row >= 0)
            unmeasured_count += item.last_row - item.first_row + 1;
    if (failed * 100 > calibration.rows() && failed == unmeasured_count)
        reasons.push_back(fmt::format("{} of {} rows hold no measurement, and are not calibrated.",
                                      failed, calibration.rows()));
    else if (failed * 100 > calibration.rows())
        reasons.push_back(fmt::format(
            "{} of {} rows did not converge. Raise the pilot level, or use the method sbl.", failed,
            calibration.rows()));
    return reasons;
}

} // namespace

void check_options(const monitor_options& options)
{
    if (!(options.max_phase_error_deg > 0) || !(options.max_misfit_db >= 0))
        throw std::invalid_argument(
            fmt::format("the alarm thresholds are {} degrees and {} dB; the first must be positive "
                        "and the second not negative",
                        options.max_phase_error_deg, options.max_misfit_db));
    if (options.bound != "crb" && options.bound != "mcrb")
        throw std::invalid_argument(
            fmt::format("unknown bound '{}'; choose crb or mcrb", options.bound));
}

report assess(const estimate& calibration, const monitor_options& options)
{
    check_options(options);
    check_shapes(calibration);
    const std::vector<double> error = relative_variance(calibration, calibration.std);
    const std::vector<double> bound = options.bound == "mcrb"
                                          ? relative_mcrb(calibration)
                                          : relative_variance(calibration, calibration.bound);
    report seen;
    for (int j = 0; j < calibration.antennas(); ++j) {
        seen.phase_error_deg.push_back(degrees(error[j]));
        seen.gain_error_db.push_back(decibels(error[j]));
        seen.bound_deg.push_back(degrees(bound[j]));
    }
    seen.error_db = mean_db(calibration, error);
    seen.bound_db = mean_db(calibration, bound);
    const bool pooled = calibration.method == "sbl" && !calibration.frequencies.empty();
    seen.bound_name = options.bound == "mcrb" ? "mCRB" : pooled ? "whole-band CRB" : "CRB";
    seen.misfit_db = 10 * std::log10(calibration.misfit);
    seen.model_fits =
        !(seen.misfit_db > 10 * std::log10(calibration.misfit_limit) + options.max_misfit_db);
    seen.reasons = alarm_reasons(calibration, seen, options);
    seen.unverified = describe_unverified_antennas(calibration);
    seen.alarm = !seen.reasons.empty();
    return seen;
}

} // namespace gr::tddcal::core
