// SPDX-License-Identifier: GPL-3.0-or-later
#include "expected_pair.h"
#include "information.h"

#include "estimation/eigen_view.h"
#include "estimation/pilot_algebra.h"
#include "refuse.h"

#include <Eigen/LU>

#include <utility>

namespace gr::tddcal::core
{
namespace
{

using Eigen::MatrixXcd;
using Eigen::MatrixXd;
using Eigen::VectorXcd;
using Eigen::VectorXd;

constexpr int most_links_in_a_pair = 256;

/// VB's equations, averaged over the noise, in the unknowns log g and log beta. The reference is
/// held, so its amplitude's place takes beta, whose equation is that the scores sum to zero.
template <typename Pair>
class expected_vb
{
public:
    expected_vb(const whitened_point& point, int reference)
        : d_point(point), d_reference(reference), d_size(point.g.size()), d_g(point.g),
          d_covariance(MatrixXcd::Zero(d_size, d_size))
    {
    }

    void add(const std::vector<int>& first, const std::vector<int>& second,
             const MatrixXcd& first_pilots, const MatrixXcd& second_pilots)
    {
        std::vector<int> both = first;
        both.insert(both.end(), second.begin(), second.end());
        const MatrixXcd links = d_point.h(first, second);
        d_pairs.push_back({Pair(first_pilots, second_pilots, links, d_g(both)), both});
        d_channels += static_cast<double>(links.size());
        d_channel_energy += links.squaredNorm();
    }

    mismatched_bound solve()
    {
        d_beta = d_channels / (d_channel_energy + d_channels / d_g.cwiseAbs2().mean());
        Eigen::PartialPivLU<MatrixXd> slope;
        double size = 1, travel = 1;
        for (int step = 0; size > 1e-7; ++step) {
            for (int pass = 0; pass < 2; ++pass)
                update_covariance();
            if (travel > 0.03) {
                slope.compute(jacobian());
                travel = 0;
            }
            VectorXd move = -slope.solve(equations());
            size = move.cwiseAbs().maxCoeff();
            if (step == 300 || !std::isfinite(size))
                refuse("VB has no fixed point near the truth here, so it has no mCRB; the SNR is "
                       "too low");
            move *= std::min(1.0, 0.2 / size);
            travel += size;
            d_beta *= std::exp(std::exchange(move[d_reference], 0));
            scale((move.head(d_size) + cf64(0, 1) * move.tail(d_size)).array().exp(), d_g,
                  d_covariance);
        }
        return bounds(slope.inverse());
    }

private:
    template <typename Factors, typename Vector, typename Matrix>
    static void scale(const Factors& by, Vector& g, Matrix& covariance)
    {
        const Vector factors = by;
        g = g.cwiseProduct(factors);
        covariance = factors.asDiagonal() * covariance * factors.conjugate().asDiagonal();
    }

    /// <|f|^2> of each coefficient that has a prior.
    VectorXd free_energy() const
    {
        VectorXd energy = d_g.cwiseAbs2() + d_covariance.diagonal().real();
        energy[d_reference] = 0;
        return energy;
    }

    double alpha() const { return static_cast<double>(d_size) / free_energy().sum(); }

    MatrixXcd normal(bool signal_only)
    {
        MatrixXcd sum = MatrixXcd::Zero(d_size, d_size);
        for (auto& [pair, at] : d_pairs) {
            pair.update(d_g(at), d_covariance(at, at), d_beta);
            sum(at, at) += pair.normal(pair.channel_moment(signal_only));
        }
        return sum;
    }

    void update_covariance()
    {
        MatrixXcd precision = normal(false) + alpha() * MatrixXcd::Identity(d_size, d_size);
        precision.row(d_reference).setZero();
        precision.col(d_reference).setZero();
        precision(d_reference, d_reference) = 1;
        if (precision.isDiagonal(0))
            d_covariance = precision.diagonal().cwiseInverse().asDiagonal();
        else
            d_covariance = precision.llt().solve(MatrixXcd::Identity(d_size, d_size));
        d_covariance(d_reference, d_reference) = 0;
    }

    /// A pair's relative scores, with its g and C_ff scaled by one factor and beta by another.
    typename Pair::per_antenna scores(Pair& pair, const std::vector<int>& at, int antenna = 0,
                                      cf64 factor = 1, double beta_factor = 1) const
    {
        typename Pair::per_antenna g = d_g(at), factors = Pair::per_antenna::Ones(pair.antennas());
        typename Pair::antenna_matrix covariance = d_covariance(at, at);
        factors[antenna] = factor;
        scale(factors, g, covariance);
        pair.update(g, covariance, d_beta * beta_factor);
        return g.conjugate().cwiseProduct(pair.score());
    }

    VectorXd equations()
    {
        VectorXcd sum = -alpha() * d_g.cwiseAbs2();
        sum[d_reference] = 0;
        for (auto& [pair, at] : d_pairs)
            sum(at) += scores(pair, at);
        sum[d_reference].imag(0);
        return (VectorXd(2 * d_size) << sum.real(), sum.imag()).finished();
    }

    MatrixXd jacobian()
    {
        constexpr double nudge = 1e-6;
        MatrixXcd slopes = MatrixXcd::Zero(d_size, 2 * d_size);
        for (auto& [pair, at] : d_pairs) {
            const auto here = scores(pair, at);
            slopes(at, d_reference) += (scores(pair, at, 0, 1, 1 + nudge) - here) / nudge;
            for (int m = 0; m < pair.antennas(); ++m)
                if (at[m] != d_reference) {
                    slopes(at, at[m]) += (scores(pair, at, m, 1 + nudge) - here) / nudge;
                    slopes(at, d_size + at[m]) +=
                        (scores(pair, at, m, std::polar(1.0, nudge)) - here) / nudge;
                }
        }
        MatrixXd real(2 * d_size, 2 * d_size);
        real << slopes.real(), slopes.imag();
        VectorXd pull = alpha() * d_g.cwiseAbs2();
        pull[d_reference] = 0;
        const VectorXd energy = free_energy();
        real.topLeftCorner(d_size, d_size) += 2 * pull * energy.transpose() / energy.sum();
        real.diagonal().head(d_size) -= 2 * pull;
        real.row(d_size + d_reference) = VectorXd::Unit(2 * d_size, d_size + d_reference);
        return real;
    }

    mismatched_bound bounds(MatrixXd response)
    {
        const MatrixXcd signal = normal(true);
        MatrixXcd proper = MatrixXcd::Zero(d_size, d_size), pseudo = proper;
        for (auto& [pair, at] : d_pairs) {
            const auto [own_proper, own_pseudo] = pair.score_covariances();
            proper(at, at) += own_proper;
            pseudo(at, at) += own_pseudo;
        }
        // The error of g is plain * score + conjugated * conj(score).
        response.row(d_reference).setZero();
        response.col(d_size + d_reference).setZero();
        const MatrixXcd to_g = d_g.asDiagonal() * (response.topRows(d_size) +
                                                   cf64(0, 1) * response.bottomRows(d_size));
        const MatrixXcd plain = (to_g.leftCols(d_size) - cf64(0, 1) * to_g.rightCols(d_size)) / 2 *
                                d_g.conjugate().asDiagonal();
        const MatrixXcd conjugated =
            (to_g.leftCols(d_size) + cf64(0, 1) * to_g.rightCols(d_size)) / 2 * d_g.asDiagonal();
        const MatrixXcd cross = plain * pseudo * conjugated.adjoint();
        const MatrixXcd bias = (d_g - d_point.g) * (d_g - d_point.g).adjoint();
        const VectorXcd mean = d_g.cwiseQuotient(d_point.deviation);
        return {{mean.begin(), mean.end()},
                d_point.in_f(bias + plain * proper * plain.adjoint() +
                             conjugated * proper.conjugate() * conjugated.adjoint() + cross +
                             cross.adjoint()),
                d_point.in_f(bias + d_covariance * signal * d_covariance)};
    }

    const whitened_point& d_point;
    int d_reference;
    long d_size;
    std::vector<std::pair<Pair, std::vector<int>>> d_pairs; // each with its antennas
    double d_channels = 0, d_channel_energy = 0;
    VectorXcd d_g;
    MatrixXcd d_covariance;
    double d_beta = 0;
};

} // namespace

mismatched_bound mcrb(const operating_point& at, int reference)
{
    crb(at, constraint_vector("fcc", at.f, reference)); // refuses what cannot identify f
    const whitened_point point(at);
    const grouping& layout = at.layout;
    if (has_orthogonal_pilots(layout)) {
        std::vector<MatrixXcd> amplitude(layout.antennas(), MatrixXcd(1, 1));
        for (std::size_t i = 0; i < layout.groups().size(); ++i)
            for (int m = 0; m < layout.pilots()[i].rows(); ++m)
                amplitude[layout.groups()[i][m]](0, 0) = view(layout.pilots()[i]).row(m).norm();
        expected_vb<expected_pair<1, 2>> links(point, reference);
        for (int a = 0; a < layout.antennas(); ++a)
            for (int b = 0; b < a; ++b)
                if (layout.group_of(a) != layout.group_of(b))
                    links.add({a}, {b}, amplitude[a], amplitude[b]);
        return links.solve();
    }
    expected_vb<expected_pair<Eigen::Dynamic, Eigen::Dynamic>> groups(point, reference);
    for (std::size_t i = 0; i < layout.groups().size(); ++i)
        for (std::size_t j = 0; j < i; ++j) {
            const auto &first = layout.groups()[i], &second = layout.groups()[j];
            if (first.size() * second.size() > most_links_in_a_pair)
                refuse("groups {} and {} have {} links between them; without orthogonal pilots the "
                       "mCRB allows {}",
                       j, i, first.size() * second.size(), most_links_in_a_pair);
            groups.add(first, second, view(layout.pilots()[i]), view(layout.pilots()[j]));
        }
    return groups.solve();
}

} // namespace gr::tddcal::core
