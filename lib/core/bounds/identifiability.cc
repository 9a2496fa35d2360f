// SPDX-License-Identifier: GPL-3.0-or-later
#include "identifiability.h"

#include "estimation/pilot_algebra.h"
#include "information.h"
#include "refuse.h"

#include <Eigen/Eigenvalues>

#include <numeric>
#include <random>

namespace gr::tddcal::core
{
namespace
{

bool has_full_rank(const matrix<cf64>& pilots)
{
    std::vector<int> rows(pilots.rows());
    std::iota(rows.begin(), rows.end(), 0);
    return slot_combinations(pilots, rows, {}).cols() == pilots.rows();
}

/// One random coupling has the rank that almost every coupling has.
long generic_rank(const grouping& layout)
{
    const int antennas = layout.antennas();
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the answer must not vary
    std::normal_distribution<double> normal;
    const Eigen::MatrixXcd drawn = Eigen::MatrixXcd::NullaryExpr(antennas, antennas, [&] {
        return cf64{normal(random), normal(random)};
    });
    const Eigen::MatrixXcd fisher =
        information(layout, Eigen::VectorXcd::Ones(antennas), drawn + drawn.transpose());
    const Eigen::VectorXd scale = fisher.diagonal().real().cwiseSqrt().cwiseInverse();
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXcd> eigen(
        Eigen::MatrixXcd(scale.asDiagonal() * fisher * scale.asDiagonal()), Eigen::EigenvaluesOnly);
    return (eigen.eigenvalues().array() > 1e-11).count();
}

} // namespace

void require_identifiable(const grouping& layout)
{
    const int antennas = layout.antennas();
    if (layout.groups().size() < 2)
        refuse("one group cannot identify f, because its antennas are deaf while it transmits; it "
               "needs at least 2 groups, a slot each");
    if (std::all_of(layout.pilots().begin(), layout.pilots().end(), has_full_rank))
        return;
    if (const long rank = generic_rank(layout); rank < antennas - 1)
        refuse("this grouping cannot identify f: its {} slots give {} independent equations for {} "
               "unknowns. {} antennas need at least {} slots, in as many even groups (preset "
               "'fewest'); these groups are sure to work with {} slots of orthogonal pilots",
               layout.slots(), rank, antennas - 1, antennas,
               static_cast<int>(std::ceil(0.5 + std::sqrt(2.0 * antennas - 1.75))), antennas);
}

} // namespace gr::tddcal::core
