// SPDX-License-Identifier: GPL-3.0-or-later
#include "information.h"

#include <gnuradio/tddcal/core/calibrate.h>

#include "refuse.h"

#include <Eigen/Cholesky>

namespace gr::tddcal::core
{
namespace
{

using Eigen::MatrixXcd;

/// V inverse(V^H J V) V^H for the V that spans all that is orthogonal to the constraint. It is the
/// limit of inverse(J + c g g^H), which any c > 0 gives exactly once g is projected out.
matrix<cf64> constrained_inverse(const whitened_point& point, const MatrixXcd& fisher,
                                 const std::vector<cf64>& constraint)
{
    const auto antennas = point.g.size();
    if (static_cast<long>(constraint.size()) != antennas)
        refuse("the constraint has {} values; give one for each of the {} antennas",
               constraint.size(), antennas);
    const Eigen::VectorXd scale = fisher.diagonal().real().cwiseSqrt().cwiseInverse();
    const Eigen::VectorXcd in_g = Eigen::Map<const Eigen::VectorXcd>(constraint.data(), antennas)
                                      .cwiseQuotient(point.deviation);
    if (!(std::abs(in_g.dot(point.g)) > 1e-9 * in_g.norm() * point.g.norm()))
        refuse(
            "the constraint must be finite and not orthogonal to f, or it fixes no common factor");
    const Eigen::VectorXcd held = in_g.cwiseProduct(scale).normalized();
    const Eigen::LLT<MatrixXcd> factor(scale.asDiagonal() * fisher * scale.asDiagonal() +
                                       held * held.adjoint());
    if (factor.info() != Eigen::Success ||
        !(factor.matrixLLT().diagonal().real().minCoeff<Eigen::PropagateNaN>() > 1e-7))
        refuse("this coupling does not identify f: some antennas have no links to the rest");
    MatrixXcd inverse = factor.solve(MatrixXcd::Identity(antennas, antennas));
    const Eigen::VectorXcd along = inverse * held;
    inverse -= along * along.adjoint() / held.dot(along).real();
    if ((held.array() != 0).count() == 1)
        for (int j = 0; j < antennas; ++j)
            if (held[j] != 0.0) { // a coefficient that is held has no error, not just a rounded one
                inverse.row(j).setZero();
                inverse.col(j).setZero();
            }
    return point.in_f(scale.asDiagonal() * inverse * scale.asDiagonal());
}

} // namespace

std::vector<cf64> constraint_vector(const std::string& name, const std::vector<cf64>& f,
                                    int reference)
{
    if (name == "npc")
        return f;
    if (name != "fcc")
        refuse("unknown constraint '{}'; choose fcc, npc or a vector", name);
    if (reference < 0 || reference >= static_cast<int>(f.size()))
        refuse("the reference is {}; choose an antenna from 0 to {}", reference,
               static_cast<int>(f.size()) - 1);
    std::vector<cf64> unit(f.size());
    unit[reference] = 1;
    return unit;
}

matrix<cf64> crb(const operating_point& at, const std::vector<cf64>& constraint)
{
    const whitened_point point(at);
    return constrained_inverse(point, information(at.layout, point.g, point.h), constraint);
}

matrix<cf64> crb_known_channel(const operating_point& at, const std::vector<cf64>& constraint)
{
    const whitened_point point(at);
    return constrained_inverse(point, information_known_channel(at.layout, point.h), constraint);
}

std::vector<cf64> asymptotic_estimate(const operating_point& at, int reference)
{
    const whitened_point point(at);
    const int antennas = at.layout.antennas();
    matrix<cf64> y(antennas, at.layout.slots());
    for (int slot = 0; slot < y.cols(); ++slot)
        for (const int tx : at.layout.groups()[at.layout.group_in_slot(slot)])
            for (int rx = 0; rx < antennas; ++rx)
                y(rx, slot) +=
                    point.deviation[rx] * point.h(rx, tx) * point.g[tx] * at.layout.pilot(tx, slot);
    observation_info info(at.layout);
    info.noise_var = at.noise_var;
    solver_options options;
    options.method = "amap";
    options.reference = reference;
    const estimate found = calibrate(y.data(), 1, info, options);
    if (!found.converged[0] || std::count(found.usable.begin(), found.usable.end(), 0) > 0)
        refuse("Algorithm 2 has no fixed point here: the noise is too strong for some antennas");
    std::vector<cf64> f(found.f.row(0), found.f.row(1));
    for (cf64& value : f)
        value *= at.f[reference];
    return f;
}

} // namespace gr::tddcal::core
