// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <Eigen/Cholesky>

namespace gr::tddcal::core
{

/// VB's view of one pair of groups, averaged over the noise, which has unit variance. Its samples
/// are y = F h + noise with F = sum over antennas m of g[m] B[m], the first group's antennas first.
/// Channels and Samples are 1 and 2 for single links, and dynamic otherwise.
template <int Channels, int Samples>
class expected_pair
{
    using channel_matrix = Eigen::Matrix<cf64, Channels, Channels>;
    using mixing = Eigen::Matrix<cf64, Samples, Channels>;
    using sample_matrix = Eigen::Matrix<cf64, Samples, Samples>;
    static constexpr int Antennas = Channels == 1 ? 2 : Eigen::Dynamic;

public:
    using per_antenna = Eigen::Matrix<cf64, Antennas, 1>;
    using antenna_matrix = Eigen::Matrix<cf64, Antennas, Antennas>;

    /// `links` is the block of H from the second group's antennas to the first's.
    expected_pair(const Eigen::MatrixXcd& first_pilots, const Eigen::MatrixXcd& second_pilots,
                  const Eigen::MatrixXcd& links, const per_antenna& g)
        : d_first(first_pilots), d_second(second_pilots)
    {
        const Eigen::MatrixXcd row_major_links = links.transpose();
        d_signal = mix(g) * row_major_links.reshaped();
    }

    /// Finds the posterior of h for the mean g and the covariance of g.
    void update(const per_antenna& g, const antenna_matrix& covariance, double beta)
    {
        d_f = mix(g);
        channel_matrix precision = d_f.adjoint() * d_f;
        each_overlap([&](int m, int n, long from, long to, cf64 overlap) {
            precision(from, to) += overlap * covariance(n, m);
        });
        precision.diagonal().array() += beta;
        d_sigma = precision.llt().solve(channel_matrix::Identity(channels(), channels()));
        d_gain = d_f * d_sigma;
    }

    /// The mean slope of the free energy in conj(g).
    per_antenna score() const
    {
        const mixing signal_and_noise = d_signal * (d_signal.adjoint() * d_gain) + d_gain;
        const mixing pull = signal_and_noise - d_gain * (d_f.adjoint() * signal_and_noise) - d_gain;
        per_antenna sum = per_antenna::Zero(antennas());
        each_entry([&](int m, long sample, long channel, cf64 pilot) {
            sum[m] += std::conj(pilot) * pull(sample, channel);
        });
        return sum;
    }

    /// The mean of <h h^H>, or only the part that the signal gives.
    channel_matrix channel_moment(bool signal_only = false) const
    {
        const Eigen::Matrix<cf64, Channels, 1> mean = d_gain.adjoint() * d_signal;
        const channel_matrix outer = mean * mean.adjoint();
        return signal_only ? outer : channel_matrix(outer + d_gain.adjoint() * d_gain + d_sigma);
    }

    /// The paper's H^H H for a moment of h.
    antenna_matrix normal(const channel_matrix& moment) const
    {
        antenna_matrix sum = antenna_matrix::Zero(antennas(), antennas());
        each_overlap([&](int m, int n, long from, long to, cf64 overlap) {
            sum(m, n) += overlap * moment(to, from);
        });
        return sum;
    }

    /// The score of antenna m is y^H K[m] y plus a constant. These are E s s^H and E s s^T about
    /// its mean, for Gaussian noise.
    std::pair<antenna_matrix, antenna_matrix> score_covariances() const
    {
        const sample_matrix left_over =
            sample_matrix::Identity(samples(), samples()) - d_gain * d_f.adjoint();
        std::vector<sample_matrix> k;
        std::vector<Eigen::Matrix<cf64, Samples, 1>> forward, backward;
        for (int m = 0; m < antennas(); ++m) {
            k.emplace_back(d_gain * (mix(per_antenna::Unit(antennas(), m)).adjoint() * left_over));
            forward.emplace_back(k[m] * d_signal);
            backward.emplace_back(k[m].adjoint() * d_signal);
        }
        antenna_matrix proper(antennas(), antennas()), pseudo(antennas(), antennas());
        for (int m = 0; m < antennas(); ++m)
            for (int n = 0; n < antennas(); ++n) {
                proper(m, n) = backward[m].dot(backward[n]) + forward[n].dot(forward[m]) +
                               k[m].cwiseProduct(k[n].conjugate()).sum();
                pseudo(m, n) = backward[m].dot(forward[n]) + backward[n].dot(forward[m]) +
                               k[m].cwiseProduct(k[n].transpose()).sum();
            }
        return {proper, pseudo};
    }

    int antennas() const { return static_cast<int>(d_first.rows() + d_second.rows()); }
    long channels() const { return d_first.rows() * d_second.rows(); }

private:
    long samples() const
    {
        return d_first.rows() * d_second.cols() + d_second.rows() * d_first.cols();
    }

    /// Visits the entries of every B[m].
    template <typename Visit>
    void each_entry(Visit visit) const
    {
        const long first = d_first.rows(), second = d_second.rows(),
                   heard_by_first = first * d_second.cols();
        for (int a = 0; a < first; ++a)
            for (int b = 0; b < second; ++b) {
                for (int l = 0; l < d_second.cols(); ++l)
                    visit(static_cast<int>(first) + b, a * d_second.cols() + l, a * second + b,
                          d_second(b, l));
                for (int l = 0; l < d_first.cols(); ++l)
                    visit(a, heard_by_first + b * d_first.cols() + l, a * second + b,
                          d_first(a, l));
            }
    }

    /// Visits the entries of every B[m]^H B[n].
    template <typename Visit>
    void each_overlap(Visit visit) const
    {
        const int first = static_cast<int>(d_first.rows()),
                  second = static_cast<int>(d_second.rows());
        for (int a = 0; a < first; ++a)
            for (int b = 0; b < second; ++b) {
                for (int other = 0; other < first; ++other)
                    visit(a, other, a * second + b, other * second + b,
                          d_first.row(a).dot(d_first.row(other)));
                for (int other = 0; other < second; ++other)
                    visit(first + b, first + other, a * second + b, a * second + other,
                          d_second.row(b).dot(d_second.row(other)));
            }
    }

    mixing mix(const per_antenna& g) const
    {
        mixing f = mixing::Zero(samples(), channels());
        each_entry([&](int m, long sample, long channel, cf64 pilot) {
            f(sample, channel) = g[m] * pilot;
        });
        return f;
    }

    Eigen::Matrix<cf64, Channels, Channels> d_first, d_second; // pilots
    Eigen::Matrix<cf64, Samples, 1> d_signal;
    mixing d_f, d_gain; // F, and F C_hh
    channel_matrix d_sigma;
};

} // namespace gr::tddcal::core
