// SPDX-License-Identifier: GPL-3.0-or-later
#include "pilot_algebra.h"

#include "eigen_view.h"

namespace gr::tddcal::core
{

bool has_orthogonal_pilots(const grouping& layout)
{
    for (const auto& pilots : layout.pilots()) {
        const auto rows = view(pilots);
        for (int a = 0; a < pilots.rows(); ++a)
            for (int b = 0; b < a; ++b)
                if (std::abs(rows.row(a).dot(rows.row(b))) >
                    1e-7 * rows.row(a).norm() * rows.row(b).norm())
                    return false;
    }
    return true;
}

matrix<cf64> slot_combinations(const matrix<cf64>& pilots, const std::vector<int>& kept,
                               const std::vector<int>& nulled)
{
    std::vector<Eigen::VectorXcd> basis;
    const auto extend = [&](const std::vector<int>& rows) {
        for (const int row : rows) {
            Eigen::VectorXcd next = view(pilots).row(row).adjoint().normalized();
            for (int pass = 0; pass < 2; ++pass)
                for (const auto& known : basis)
                    next -= known * known.dot(next);
            if (next.norm() > 1e-6)
                basis.emplace_back(next.normalized());
        }
        return static_cast<int>(basis.size());
    };
    const int first = extend(nulled), end = extend(kept);
    matrix<cf64> mix(pilots.cols(), end - first);
    for (int l = first; l < end; ++l)
        view(mix).col(l - first) = basis[l];
    return mix;
}

matrix<cf64> despreading_filter(const grouping& layout)
{
    matrix<cf64> filter(layout.slots(), layout.antennas());
    int slot = 0, column = 0;
    for (const auto& pilots : layout.pilots()) {
        view(filter).block(slot, column, pilots.cols(), pilots.rows()) =
            view(pilots).rowwise().normalized().adjoint();
        slot += pilots.cols();
        column += pilots.rows();
    }
    return filter;
}

} // namespace gr::tddcal::core
