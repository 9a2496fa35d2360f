// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel_fit.h"

#include "eigen_view.h"

#include <Eigen/Eigenvalues>

namespace gr::tddcal::core
{

// With X = diag(g) P, the normal equations are H X X^H + conj(X X^H) H = Z + Z^T for Z = Y X^H.
// They are diagonal in the eigenvectors of X X^H, which is block diagonal.
matrix<cf64> fit_channel(const samples& y, int row, const network& net, const cf64* f)
{
    using Eigen::MatrixXcd;
    const int nodes = net.nodes();
    MatrixXcd h = MatrixXcd::Zero(nodes, nodes);
    Eigen::VectorXd values(nodes);
    std::vector<MatrixXcd> vectors;
    MatrixXcd sent, heard;
    for (int b = 0; b < net.group_count(); ++b) {
        const network::group& own = net.groups[b];
        sent = view(own.pilots);
        heard.setZero(nodes, own.mix.rows());
        for (int m = 0; m < own.size; ++m)
            sent.row(m) *= f[net.antenna[own.first + m]] * net.unit[own.first + m];
        for (int a = 0; a < net.group_count(); ++a)
            for (int m = 0; net.measured(a, b) && m < net.groups[a].size; ++m)
                for (int s = 0, node = net.groups[a].first + m; s < own.mix.rows(); ++s)
                    heard(node, s) =
                        net.gain[node] * y.at(row, net.antenna[node] * y.slots + own.slots[s]);
        if (net.single_links) {
            values[b] = std::norm(sent(0, 0));
            h.col(b) = heard * std::conj(sent(0, 0));
            continue;
        }
        const Eigen::SelfAdjointEigenSolver<MatrixXcd> eigen(sent * sent.adjoint());
        values.segment(own.first, own.size) = eigen.eigenvalues();
        vectors.push_back(eigen.eigenvectors());
        h.middleCols(own.first, own.size) = heard * (view(own.mix) * sent.adjoint());
    }
    const auto turn = [&](bool back) {
        for (int b = 0; !net.single_links && b < net.group_count(); ++b) {
            const MatrixXcd u = back ? vectors[b].adjoint() : vectors[b];
            h.middleCols(net.groups[b].first, u.rows()) *= u;
            h.middleRows(net.groups[b].first, u.rows()).applyOnTheLeft(u.transpose());
        }
    };
    h += h.transpose().eval();
    turn(false);
    const double negligible = 1e-13 * values.maxCoeff();
    for (int i = 0; i < nodes; ++i)
        for (int j = 0; j < nodes; ++j)
            h(j, i) *= values[i] + values[j] > negligible ? 1 / (values[i] + values[j]) : 0;
    turn(true);

    matrix<cf64> channel(y.receivers, y.receivers);
    for (int i = 0; i < nodes; ++i)
        for (int j = 0; j < nodes; ++j)
            channel(net.antenna[i], net.antenna[j]) = h(i, j) / (net.gain[i] * net.gain[j]);
    return channel;
}

} // namespace gr::tddcal::core
