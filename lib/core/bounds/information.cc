// SPDX-License-Identifier: GPL-3.0-or-later
#include "information.h"

#include "estimation/eigen_view.h"
#include "refuse.h"

#include <Eigen/Eigenvalues>

namespace gr::tddcal::core
{

using Eigen::MatrixXcd;

whitened_point::whitened_point(const operating_point& at)
{
    const int antennas = at.layout.antennas();
    if (static_cast<int>(at.f.size()) != antennas || at.h.rows() != antennas ||
        at.h.cols() != antennas)
        refuse("f has {} values and H is {} x {}; for {} antennas give one value and one row and "
               "column each",
               at.f.size(), at.h.rows(), at.h.cols(), antennas);
    if (at.noise_var.size() != 1 && at.noise_var.size() != at.f.size())
        refuse("noise_var has {} values; give one, or one for each of the {} antennas",
               at.noise_var.size(), antennas);
    deviation.resize(antennas);
    for (int j = 0; j < antennas; ++j)
        deviation[j] = std::sqrt(at.noise_var[at.noise_var.size() > 1 ? j : 0]);
    if (!deviation.allFinite() || !(deviation.minCoeff() > 0))
        refuse("noise_var must be positive and finite");
    g = Eigen::Map<const Eigen::VectorXcd>(at.f.data(), antennas).cwiseProduct(deviation);
    h = MatrixXcd::NullaryExpr(antennas, antennas, [&](int i, int j) {
        return at.layout.group_of(i) == at.layout.group_of(j)
                   ? 0
                   : at.h(i, j) / (deviation[i] * deviation[j]);
    });
    if (!g.allFinite() || !h.allFinite() || g.cwiseAbs().minCoeff() == 0)
        refuse("f and H must be finite, and no coefficient may be zero");
    if ((h - h.transpose()).norm() > 0.1 * h.norm())
        refuse("H must be symmetric; for measured links Y, H is Y / f[transmitter]");
    h = ((h + h.transpose()) / 2).eval();
}

matrix<cf64> whitened_point::in_f(const MatrixXcd& covariance) const
{
    const Eigen::VectorXd scale = deviation.cwiseInverse();
    return to_matrix(scale.asDiagonal() * covariance * scale.asDiagonal());
}

// In slots that make each group's X = diag(g) P orthogonal, slot a of one group and slot b of
// another give one reciprocity equation, whose noise is |X_a|^2 + |X_b|^2.
MatrixXcd information(const grouping& layout, const Eigen::VectorXcd& g, const MatrixXcd& h)
{
    const auto& groups = layout.groups();
    std::vector<MatrixXcd> pilots, heard;
    std::vector<Eigen::VectorXd> energy;
    for (std::size_t i = 0; i < groups.size(); ++i) {
        const MatrixXcd sent = g(groups[i]).asDiagonal() * view(layout.pilots()[i]);
        const Eigen::SelfAdjointEigenSolver<MatrixXcd> eigen(sent.adjoint() * sent);
        const auto rank =
            (eigen.eigenvalues().array() > 1e-13 * eigen.eigenvalues().maxCoeff()).count();
        const MatrixXcd slots = eigen.eigenvectors().rightCols(rank);
        energy.emplace_back(eigen.eigenvalues().tail(rank));
        pilots.emplace_back(view(layout.pilots()[i]) * slots);
        heard.emplace_back(MatrixXcd(h(Eigen::indexing::all, groups[i])) * (sent * slots));
    }
    MatrixXcd total = MatrixXcd::Zero(g.size(), g.size()), slopes;
    for (std::size_t i = 0; i < groups.size(); ++i)
        for (std::size_t j = 0; j < i; ++j) {
            std::vector<int> both = groups[i];
            both.insert(both.end(), groups[j].begin(), groups[j].end());
            slopes.resize(static_cast<long>(both.size()), energy[j].size());
            for (int a = 0; a < energy[i].size(); ++a) {
                slopes.topRows(pilots[i].rows()) =
                    pilots[i].col(a).asDiagonal() * heard[j](groups[i], Eigen::indexing::all);
                slopes.bottomRows(pilots[j].rows()) =
                    (-heard[i](groups[j], a)).eval().asDiagonal() * pilots[j];
                const MatrixXcd weighted =
                    slopes.conjugate() *
                    (energy[j].array() + energy[i][a]).inverse().matrix().asDiagonal();
                total(both, both) += MatrixXcd(weighted * slopes.transpose());
            }
        }
    return total;
}

MatrixXcd information_known_channel(const grouping& layout, const MatrixXcd& h)
{
    MatrixXcd total = MatrixXcd::Zero(h.rows(), h.cols());
    for (std::size_t i = 0; i < layout.groups().size(); ++i) {
        const auto& group = layout.groups()[i];
        const MatrixXcd links = h(Eigen::indexing::all, group), pilots = view(layout.pilots()[i]);
        total(group, group) = MatrixXcd(links.adjoint() * links)
                                  .cwiseProduct(MatrixXcd(pilots * pilots.adjoint()).conjugate());
    }
    return total;
}

} // namespace gr::tddcal::core
