// SPDX-License-Identifier: GPL-3.0-or-later
// From the solver's g to the user's f.
#pragma once

#include "round_solver.h"

namespace gr::tddcal::core
{

/// Turns one row of g into f under the constraint. g(j) gives the value of node j.
class normaliser
{
public:
    normaliser(const solver_options& options, const network& net);

    /// Whether f[reference] is held at 1.
    bool is_pinned() const { return d_is_pinned; }

    /// f is g * inverse_unit(node) * scale(g).
    cf64 inverse_unit(int node) const { return d_inverse_unit[node]; }

    template <typename Row>
    cf64 scale(Row g) const
    {
        cf64 held = g(d_net.reference);
        if (!d_is_pinned) {
            const std::vector<cf64>& vector = d_options.constraint_vector;
            double energy = 0;
            cf64 projection = 0;
            for (int j = 0; j < d_net.nodes(); ++j) {
                const cf64 f = g(j) * d_inverse_unit[j];
                energy += std::norm(f);
                projection += vector.empty() ? 0 : std::conj(vector[d_net.antenna[j]]) * f;
            }
            held = d_options.constraint == "npc"
                       ? held * std::sqrt(energy / d_net.nodes() / std::norm(held))
                       : projection;
        }
        return std::conj(held) * (1 / std::norm(held));
    }

    /// Returns false, with every f at 1, if there is no finite result.
    template <typename Row>
    bool operator()(Row g, cf64* f) const
    {
        const cf64 common = scale(g);
        double sum = 0;
        for (int j = 0; j < d_net.nodes(); ++j)
            sum += std::norm(f[d_net.antenna[j]] = g(j) * d_inverse_unit[j] * common);
        return finish(sum, f);
    }

    bool operator()(const complex_columns<double>& g, int row, cf64* f) const
    {
        return (*this)([&](int j) { return g(row, j); }, f);
    }

    /// The last step of the above, given the energy of f.
    bool finish(double energy, cf64* f) const
    {
        if (d_is_pinned)
            f[d_net.antenna[d_net.reference]] = 1;
        for (int j = 0; !std::isfinite(energy) && j < d_net.nodes(); ++j)
            f[d_net.antenna[j]] = 1;
        return std::isfinite(energy);
    }

private:
    const solver_options& d_options;
    const network& d_net;
    bool d_is_pinned;
    std::vector<cf64> d_inverse_unit;
};

/// Sets f, std, bound and converged. What was not solved has f = 0 and infinite errors.
void fill_coefficients(estimate& result, const round_solver& solver, const round_solution& solved,
                       int rows);

} // namespace gr::tddcal::core
