// SPDX-License-Identifier: GPL-3.0-or-later
#include "missing_entries.h"

#include "evidence.h"

#include <Eigen/Cholesky>
#include <boost/pending/disjoint_sets.hpp>
#include <fmt/format.h>

#include <map>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Each iteration shrinks the error by the fraction of the information that is missing. What
/// remains after the last one is added to `std`.
constexpr int max_iterations = 8;
constexpr double tolerance = 0.3; // in units of std: adds under 0.4 dB

/// std / |f| up to which a row's own solution is a better start than its neighbours' samples.
constexpr double max_initial_error = 0.3;

struct link {
    int a, b; // antennas
};

bool is_nan(cf64 value) { return std::isnan(value.real()) || std::isnan(value.imag()); }

/// A copy of the samples, in which a gap is a link that is NaN in one row, in either direction.
class completed_samples
{
public:
    completed_samples(const samples& y, int row_count, const observation_info& info)
        : d_info(info), d_y(row_count, y.entries()), d_original(y)
    {
        for (int row = 0; row < row_count; ++row)
            for (int entry = 0; entry < y.entries(); ++entry)
                d_y(row, entry) = y.at(row, entry);
        select_links();
        for (int row = 0; row < row_count; ++row)
            find_gaps(row);
    }

    samples get_view() const { return {d_y.data(), true, d_original.receivers, d_original.slots}; }
    const std::map<int, std::vector<link>>& get_gaps() const { return d_gaps; }
    int get_link_count() const { return static_cast<int>(d_links.size()); }

    /// A link that is zero in both directions has no effect on its row's own solution.
    void fill_with_zeros()
    {
        for (const auto& [row, gaps] : d_gaps)
            for (const auto [a, b] : gaps)
                d_y(row, get_entry(a, b)) = d_y(row, get_entry(b, a)) = 0;
    }

    /// Linear in frequency, between the nearest measured rows on either side.
    void fill_by_interpolation()
    {
        std::map<int, std::map<double, cf64>> measured; // by entry and frequency
        for (const auto& [row, gaps] : d_gaps)
            for (const auto [a, b] : gaps)
                for (const int entry : {get_entry(a, b), get_entry(b, a)}) {
                    d_y(row, entry) = d_original.at(row, entry);
                    if (!is_nan(d_y(row, entry)))
                        continue;
                    const auto [found, is_new] = measured.try_emplace(entry);
                    for (int other = 0; is_new && other < d_y.rows(); ++other)
                        if (const cf64 value = d_original.at(other, entry); !is_nan(value))
                            found->second[d_info.frequencies[other]] = value;
                    d_y(row, entry) = interpolate(found->second, d_info.frequencies[row]);
                }
    }

    /// Makes each gap exactly reciprocal under `result.f`, if std / |f| is at most `max_error` at
    /// both of its ends.
    void impute(const estimate& result, double max_error)
    {
        const auto is_known = [&](int row, int antenna) {
            return result.converged[row] && result.usable[antenna] &&
                   result.std(row, antenna) <= max_error * std::abs(result.f(row, antenna));
        };
        for (const auto& [row, gaps] : d_gaps)
            for (auto [rx, tx] : gaps) {
                if (!(is_known(row, rx) && is_known(row, tx)))
                    continue;
                if (!is_nan(d_original.at(row, get_entry(rx, tx))))
                    std::swap(rx, tx);
                d_y(row, get_entry(rx, tx)) = d_y(row, get_entry(tx, rx)) * result.f(row, tx) *
                                              get_pilot(tx) / (result.f(row, rx) * get_pilot(rx));
            }
    }

    /// Per antenna, the variance of a row's own estimate without its gaps over that with them. Each
    /// is an effective resistance to the reference in the graph of the links' information.
    Eigen::ArrayXd compute_variance_ratios(int row, const estimate& result) const
    {
        const int antennas = result.antennas();
        Eigen::MatrixXd laplacian = Eigen::MatrixXd::Zero(antennas, antennas);
        const auto get_inverse_snr = [&](int rx, int tx) {
            return (result.noise_var[rx] > 0 ? result.noise_var[rx] : 1) /
                   std::norm(d_y(row, get_entry(rx, tx)));
        };
        const auto add_links = [&](const std::vector<link>& links, double sign) {
            for (const auto [a, b] : links)
                if (result.usable[a] && result.usable[b]) {
                    const double weight = sign / (get_inverse_snr(a, b) + get_inverse_snr(b, a));
                    laplacian(a, a) += weight;
                    laplacian(b, b) += weight;
                    laplacian(a, b) = laplacian(b, a) -= weight;
                }
        };
        const auto compute_resistances = [&]() -> Eigen::ArrayXd {
            // The leak keeps an isolated antenna finite, far above any measured one.
            Eigen::MatrixXd grounded = laplacian;
            const double scale = laplacian.diagonal().maxCoeff();
            grounded.diagonal().array() += 1e-12 * scale;
            grounded(result.reference, result.reference) += 1e6 * scale;
            return grounded.llt().solve(Eigen::MatrixXd::Identity(antennas, antennas)).diagonal();
        };
        add_links(d_links, 1);
        const Eigen::ArrayXd complete = compute_resistances();
        add_links(d_gaps.at(row), -1);
        Eigen::ArrayXd ratios = compute_resistances() / complete;
        ratios[result.reference] = ratios.mean();
        return ratios;
    }

private:
    static cf64 interpolate(const std::map<double, cf64>& values, double hz)
    {
        const auto above = values.lower_bound(hz);
        if (above == values.begin())
            return above->second;
        const auto below = std::prev(above);
        if (above == values.end())
            return below->second;
        return below->second + (above->second - below->second) *
                                   ((hz - below->first) / (above->first - below->first));
    }

    int get_slot(int antenna) const
    {
        return d_info.layout.first_slot(d_info.layout.group_of(antenna));
    }
    int get_entry(int rx, int tx) const { return rx * d_original.slots + get_slot(tx); }
    cf64 get_pilot(int antenna) const { return d_info.layout.pilot(antenna, get_slot(antenna)); }

    bool is_gap(int row, link pair) const
    {
        return is_nan(d_y(row, get_entry(pair.a, pair.b))) ||
               is_nan(d_y(row, get_entry(pair.b, pair.a)));
    }

    /// A link that half of the rows lack becomes NaN in all of them, and is left out.
    void select_links()
    {
        for (int a = 0; a < d_original.receivers; ++a)
            for (int b = 0; b < a; ++b) {
                int gap_count = 0, last_gap = 0;
                for (int row = 0; row < d_y.rows(); ++row)
                    if (is_gap(row, {a, b})) {
                        ++gap_count;
                        last_gap = row;
                    }
                if (2 * gap_count <= d_y.rows()) {
                    d_links.push_back({a, b});
                    continue;
                }
                const int entry =
                    is_nan(d_y(last_gap, get_entry(a, b))) ? get_entry(a, b) : get_entry(b, a);
                for (int row = 0; row < d_y.rows(); ++row) {
                    d_y(row, entry) = NAN;
                    cf64& opposite = d_y(row, get_entry(a, b) + get_entry(b, a) - entry);
                    opposite = is_nan(opposite) ? 0 : opposite;
                }
            }
    }

    /// A row whose gaps disconnect the array becomes NaN throughout, and is left out.
    void find_gaps(int row)
    {
        std::vector<link> gaps;
        boost::disjoint_sets_with_storage<> components(d_original.receivers);
        for (const link pair : d_links)
            if (is_gap(row, pair))
                gaps.push_back(pair);
            else
                components.union_set(pair.a, pair.b);
        if (std::any_of(gaps.begin(), gaps.end(), [&](link pair) {
                return components.find_set(pair.a) != components.find_set(pair.b);
            }))
            std::fill_n(d_y.row(row), d_y.cols(), NAN);
        else if (!gaps.empty())
            d_gaps[row] = std::move(gaps);
    }

    const observation_info& d_info;
    matrix<cf64> d_y; // (row, entry)
    samples d_original;
    std::vector<link> d_links;
    std::map<int, std::vector<link>> d_gaps; // by row
};

/// The factor on each variance for the information that the imputed entries do not carry.
matrix<double> compute_inflation(const completed_samples& completed, const estimate& result)
{
    matrix<double> inflation(result.rows(), result.antennas(), 1);
    Eigen::ArrayXd mean_information = Eigen::ArrayXd::Ones(result.antennas());
    for (const auto& [row, gaps] : completed.get_gaps()) {
        if (!result.converged[row])
            continue;
        const Eigen::ArrayXd ratios = completed.compute_variance_ratios(row, result);
        std::copy_n(ratios.data(), result.antennas(), inflation.row(row));
        mean_information -= (1 - ratios.inverse()) / result.rows();
    }
    // Smoothing spreads the loss over the band.
    for (int row = 0; row < result.rows(); ++row)
        for (int j = 0; j < result.antennas(); ++j)
            inflation(row, j) = std::max(inflation(row, j), 1 / mean_information[j]);
    return inflation;
}

/// Inflates the errors of `result`, and adds its distance from the fixed point, which follows from
/// the last step and the rate of convergence. Returns the largest such distance in units of std.
double inflate_errors(estimate& result, const matrix<cf64>& previous_f,
                      const matrix<double>& inflation, double noise_bias)
{
    double max_distance = 0;
    for (int row = 0; row < result.rows(); ++row)
        for (int j = 0; result.converged[row] && j < result.antennas(); ++j) {
            const double factor = std::sqrt(inflation(row, j) * noise_bias),
                         distance = std::abs(result.f(row, j) - previous_f(row, j)) *
                                    (inflation(row, j) - 1),
                         rms = result.std(row, j) * factor;
            max_distance = rms > 0 ? std::max(max_distance, distance / rms) : max_distance;
            result.std(row, j) = rms >= 0 ? std::hypot(rms, distance) : HUGE_VAL;
            result.bound(row, j) *= factor;
        }
    return max_distance;
}

} // namespace

std::optional<estimate> solve_with_missing_entries(const samples& y, int row_count,
                                                   const observation_info& info, bool is_band,
                                                   const complete_solver& solve)
{
    if (static_cast<int>(info.layout.groups().size()) != y.receivers || y.slots != y.receivers)
        return std::nullopt;
    completed_samples completed(y, row_count, info);
    std::size_t gap_count = 0;
    for (const auto& [row, gaps] : completed.get_gaps())
        gap_count += gaps.size();
    if (gap_count == 0)
        return std::nullopt;
    // An imputed link leaves no residual, so a noise level that is taken from the residual is low.
    const double dof = 1.0 * row_count * (completed.get_link_count() - y.receivers + 1),
                 remaining_dof = dof - static_cast<double>(gap_count);
    if (remaining_dof <= 0)
        return std::nullopt;
    const double noise_bias = info.noise_var.empty() ? dof / remaining_dof : 1;

    completed.fill_with_zeros();
    estimate result = solve(completed.get_view(), false);
    if (is_band) {
        completed.fill_by_interpolation();
        completed.impute(result, max_initial_error);
        result = solve(completed.get_view(), true);
    } else { // zeros are the fixed point, and carry no information
        inflate_errors(result, result.f, {row_count, y.receivers, 1}, noise_bias);
    }
    for (int iteration = 0; is_band && iteration < max_iterations && result.valid(); ++iteration) {
        completed.impute(result, HUGE_VAL);
        const matrix<cf64> previous_f = std::move(result.f);
        result = solve(completed.get_view(), true);
        if (inflate_errors(result, previous_f, compute_inflation(completed, result), noise_bias) <
            tolerance)
            break;
    }
    if (result.evidence) { // the rows' own variances count the imputed entries as measured
        const auto budget = std::make_shared<evidence>();
        static_cast<error_budget&>(*budget) = *result.evidence;
        result.evidence = budget;
    }
    const auto& gaps = completed.get_gaps();
    const int first_row = gaps.begin()->first, last_row = gaps.rbegin()->first;
    const bool is_range = last_row - first_row + 1 == static_cast<int>(gaps.size());
    result.findings.push_back(
        {cause::missing_link, -1, -1, is_range ? first_row : -1, is_range ? last_row : -1,
         fmt::format(
             "{} link measurements in {} rows are NaN, and were left out of those rows only.",
             gap_count, gaps.size())});
    return result;
}

} // namespace gr::tddcal::core
