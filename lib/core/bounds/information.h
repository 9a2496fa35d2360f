// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/bounds.h>

#include <Eigen/Core>

namespace gr::tddcal::core
{

/// An operating point with each receiver scaled to unit noise: g = f * deviation.
struct whitened_point {
    /// Throws std::invalid_argument if the point is inconsistent.
    explicit whitened_point(const operating_point& at);

    /// Takes a covariance of g back to f.
    matrix<cf64> in_f(const Eigen::MatrixXcd& covariance) const;

    Eigen::VectorXd deviation;
    Eigen::VectorXcd g;
    Eigen::MatrixXcd h; ///< zero within a group
};

/// The Fisher information of g at unit noise, with h unknown.
Eigen::MatrixXcd information(const grouping& layout, const Eigen::VectorXcd& g,
                             const Eigen::MatrixXcd& h);

/// The same with h known.
Eigen::MatrixXcd information_known_channel(const grouping& layout, const Eigen::MatrixXcd& h);

} // namespace gr::tddcal::core
