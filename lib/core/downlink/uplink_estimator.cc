// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/link_receivers.h>

#include "pilot_detection.h"

#include <Eigen/Eigenvalues>

namespace gr::tddcal::core
{
namespace
{

/// Smoothing runs of this many carriers apart keeps the cost linear, for a few more dimensions.
constexpr int max_run_length = 256;

/// Slepian sequences with less of their energy inside the delay window are left out.
constexpr double min_concentration = 1e-5;

constexpr double window_start = -0.5, window_end = 1; // in cyclic prefixes

/// The dominant eigenvectors of the prolate matrix, as rows.
/// \param width of the delay window, as a fraction of the FFT size
matrix<float> compute_slepian_basis(const int* bins, int count, double width)
{
    Eigen::MatrixXd prolate(count, count);
    for (int row = 0; row < count; ++row)
        for (int col = 0; col < count; ++col) {
            const double distance = M_PI * (bins[row] - bins[col]);
            prolate(row, col) = row == col ? width : std::sin(width * distance) / distance;
        }
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(prolate);
    matrix<float> basis(
        static_cast<int>((solver.eigenvalues().array() > min_concentration).count()), count);
    for (int row = 0; row < basis.rows(); ++row)
        for (int col = 0; col < count; ++col)
            basis(row, col) = static_cast<float>(solver.eigenvectors()(col, count - 1 - row));
    return basis;
}

using array_view = Eigen::Map<Eigen::ArrayXcf>;
using const_array_view = Eigen::Map<const Eigen::ArrayXcf>;

} // namespace

uplink_estimator::uplink_estimator(link_format link) : d_link(std::move(link))
{
    for (int user = 0; user < d_link.users(); ++user)
        d_pilots.push_back(d_link.get_pilots(direction::uplink, user));
    const auto& bins = d_link.options().carriers;
    const double prefix = static_cast<double>(d_link.options().cyclic_prefix) / d_link.fft_size();
    for (const int bin : bins)
        d_centring.emplace_back(std::polar(1.0, M_PI * bin * (window_start + window_end) * prefix));
    const int count = d_link.carrier_count(), run_count = (count - 1) / max_run_length + 1;
    for (int run = 0; run < run_count; ++run) {
        const int first = count * run / run_count, end = count * (run + 1) / run_count;
        d_bases.push_back(
            compute_slepian_basis(&bins[first], end - first, (window_end - window_start) * prefix));
    }
}

double uplink_estimator::smooth(std::vector<cf32>& response, double noise_var) const
{
    const auto count = static_cast<int>(response.size());
    const const_array_view centring(d_centring.data(), count);
    const Eigen::VectorXcf centred = array_view(response.data(), count) * centring;
    Eigen::VectorXcf projected(count);
    int first = 0, dimensions = 0;
    for (const matrix<float>& basis : d_bases) {
        const Eigen::Map<const Eigen::MatrixXf> columns(basis.data(), basis.cols(), basis.rows());
        const Eigen::VectorXf real = centred.segment(first, basis.cols()).real();
        const Eigen::VectorXf imaginary = centred.segment(first, basis.cols()).imag();
        projected.segment(first, basis.cols()).real() = columns * (columns.transpose() * real);
        projected.segment(first, basis.cols()).imag() = columns * (columns.transpose() * imaginary);
        first += basis.cols();
        dimensions += basis.rows();
    }
    const double residual = (centred - projected).squaredNorm();
    const double expected = noise_var * (count - dimensions);
    const double residual_weight = residual > expected ? 1 - expected / residual : 0;
    array_view(response.data(), count) =
        (projected + static_cast<float>(residual_weight) * (centred - projected)).array() *
        centring.conjugate();
    return (dimensions + residual_weight * (count - dimensions)) / count;
}

uplink_estimate uplink_estimator::estimate(const std::vector<matrix<cf32>>& bursts) const
{
    const int antennas = d_link.antennas(), users = d_link.users();
    const int carriers = d_link.carrier_count(), symbols = d_link.options().pilot_symbols;
    if (static_cast<int>(bursts.size()) != antennas)
        refuse("there are {} bursts for {} antennas", bursts.size(), antennas);
    const float pilot_energy = static_cast<float>(symbols) * std::norm(d_pilots[0](0, 0));
    const double noise_dof = static_cast<double>(symbols - users) * carriers;

    const auto user_size = static_cast<std::size_t>(carriers) * antennas;
    uplink_estimate result{std::vector<cf32>(users * user_size), std::vector<double>(antennas), {}};
    std::vector<double> power_ratio(users); // over the noise, as a mean over the antennas
    std::vector<std::vector<cf32>> responses(users, std::vector<cf32>(carriers));
    for (int antenna = 0; antenna < antennas; ++antenna) {
        check_burst(d_link, direction::uplink, bursts[antenna]);
        using burst_view = Eigen::Map<const Eigen::ArrayXXcf>; // (carriers, symbols)
        Eigen::ArrayXXcf residual = burst_view(bursts[antenna].data(), carriers, symbols);
        const double rounding = std::pow(std::numeric_limits<float>::epsilon(), 2) *
                                static_cast<double>(residual.abs2().mean());
        for (int user = 0; user < users; ++user) {
            const burst_view pilots(d_pilots[user].data(), carriers, symbols);
            array_view response(responses[user].data(), carriers);
            response = (residual * pilots.conjugate()).rowwise().sum() / pilot_energy;
            residual -= pilots.colwise() * response;
        }
        const double noise_var = (residual.abs2().sum() / noise_dof + rounding) / pilot_energy;
        for (int user = 0; user < users && noise_var > 0; ++user) {
            power_ratio[user] +=
                array_view(responses[user].data(), carriers).abs2().mean() / noise_var / antennas;
            result.error_var[antenna] += noise_var * smooth(responses[user], noise_var) / users;
            for (int carrier = 0; carrier < carriers; ++carrier)
                result.channel[user * user_size + carrier * antennas + antenna] =
                    responses[user][carrier];
        }
    }
    for (int user = 0; user < users; ++user) {
        const bool is_present =
            exceeds_noise(power_ratio[user], static_cast<double>(user_size), noise_dof * antennas);
        result.snr_db.push_back(is_present ? 10 * std::log10((power_ratio[user] - 1) / symbols)
                                           : std::numeric_limits<double>::quiet_NaN());
        if (!is_present)
            std::fill_n(&result.channel[user * user_size], user_size, 0);
    }
    return result;
}

} // namespace gr::tddcal::core
