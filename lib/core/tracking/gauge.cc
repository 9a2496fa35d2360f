// SPDX-License-Identifier: GPL-3.0-or-later
#include "gauge.h"

#include "estimation/evidence.h"

#include <array>
#include <cmath>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

constexpr std::array error_members{&estimate::std, &estimate::bound};

double get_relative_variance(const estimate& calibration, matrix<double> estimate::*rms, int row,
                             int antenna)
{
    return std::norm((calibration.*rms)(row, antenna)) / std::norm(calibration.f(row, antenna));
}

int count_usable(const estimate& calibration)
{
    return calibration.antennas() -
           static_cast<int>(std::count(calibration.usable.begin(), calibration.usable.end(), 0));
}

/// Rescales one row of f to the constraint. Returns each antenna's weight in the common factor.
std::vector<cf64> apply_constraint(estimate& calibration, int row, const error_budget& budget)
{
    cf64* f = calibration.f.row(row);
    const bool is_linear = budget.constraint == "linear";
    std::vector<cf64> weights(calibration.antennas());
    for (int j = 0; j < calibration.antennas(); ++j)
        weights[j] = std::conj(is_linear ? budget.constraint_vector(0, j) : f[j]) * f[j];
    const cf64 total = std::accumulate(weights.begin(), weights.end(), cf64());
    const cf64 divisor = is_linear ? total : std::sqrt(total.real() / count_usable(calibration));
    for (int j = 0; j < calibration.antennas(); ++j) {
        f[j] /= divisor;
        weights[j] /= total;
    }
    return weights;
}

/// The relative variances of one row under the constraint. All fall by the ratio of the antenna
/// that gained most. What another has beyond that, as after a restart, is error of its own chain,
/// and reaches the rest through `weights`.
std::vector<double> get_constrained_variances(const estimate& tracked, const estimate& round,
                                              const estimate& pinned, matrix<double> estimate::*rms,
                                              int row, const std::vector<cf64>& weights)
{
    std::vector<double> after(round.antennas()), before(round.antennas());
    double ratio = 1;
    for (int j = 0; j < round.antennas(); ++j)
        if (round.usable[j] && j != round.reference) {
            after[j] = get_relative_variance(tracked, rms, row, j);
            before[j] = get_relative_variance(pinned, rms, row, j);
            ratio = std::min(ratio, after[j] / before[j]);
        }
    std::vector<double> variance(round.antennas());
    double common = 0;
    for (int j = 0; j < round.antennas(); ++j) {
        variance[j] = std::max(after[j] - ratio * before[j], 0.0);
        common += std::norm(weights[j]) * variance[j];
    }
    // A restart of the reference's chain leaves every antenna half of its variance in one round.
    const double reference_ratio = std::min(2 * ratio, 1.0);
    for (int j = 0; j < round.antennas(); ++j)
        variance[j] += common + (j == round.reference ? reference_ratio : ratio) *
                                    get_relative_variance(round, rms, row, j);
    return variance;
}

} // namespace

bool is_reference_pinned(const estimate& calibration)
{
    for (int k = 0; k < calibration.rows(); ++k)
        if (calibration.converged[k] && calibration.f(k, calibration.reference) != 1.0)
            return false;
    return true;
}

estimate pin_reference(const estimate& round)
{
    estimate pinned = round;
    // Against the mean of M chains, errors are correlated by -1 / (M - 1).
    const double inflation = 1 + 1.0 / std::max(count_usable(round) - 1, 1);
    const int reference = round.reference;
    for (int k = 0; k < round.rows(); ++k)
        for (int j = 0; std::isnormal(std::norm(round.f(k, reference))) && j < round.antennas();
             ++j) {
            pinned.f(k, j) = j == reference ? 1 : round.f(k, j) / round.f(k, reference);
            for (const auto rms : error_members) {
                if ((round.*rms).empty() || !round.usable[j])
                    continue;
                const double variance = get_relative_variance(round, rms, k, j) +
                                        get_relative_variance(round, rms, k, reference);
                (pinned.*rms)(k, j) =
                    j == reference ? 0
                                   : std::sqrt(inflation * variance * std::norm(pinned.f(k, j)));
            }
        }
    return pinned;
}

estimate restore_constraint(estimate tracked, const estimate& round, const estimate& pinned)
{
    estimate result = round;
    result.rounds = tracked.rounds;
    result.findings = std::move(tracked.findings);
    const auto budget = std::make_shared<evidence>();
    static_cast<error_budget&>(*budget) = *tracked.evidence;
    budget->constraint = round.evidence->constraint;
    budget->constraint_vector = round.evidence->constraint_vector;
    result.evidence = budget;
    for (int k = 0; k < round.rows(); ++k) {
        if (!round.converged[k])
            continue;
        std::copy_n(tracked.f.row(k), round.antennas(), result.f.row(k));
        const std::vector<cf64> weights = apply_constraint(result, k, *budget);
        for (const auto rms : error_members) {
            if ((round.*rms).empty())
                continue;
            const std::vector<double> variance =
                get_constrained_variances(tracked, round, pinned, rms, k, weights);
            for (int j = 0; j < round.antennas(); ++j)
                (result.*rms)(k, j) = round.usable[j] && variance[j] >= 0
                                          ? std::sqrt(variance[j] * std::norm(result.f(k, j)))
                                          : HUGE_VAL;
        }
    }
    return result;
}

} // namespace gr::tddcal::core
