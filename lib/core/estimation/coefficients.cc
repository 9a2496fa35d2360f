// SPDX-License-Identifier: GPL-3.0-or-later
#include "coefficients.h"

#include "log_variance.h"
#include "parallel.h"

#include <array>

namespace gr::tddcal::core
{
namespace
{

/// Works out a few rows node by node, and then writes them to the result row by row.
class tile
{
public:
    static constexpr int height = 64;

    tile(const round_solver& solver, const round_solution& solved)
        : d_solver(solver), d_net(solved.net), d_fit(solved.fit),
          d_normalise(solver.options, d_net), d_f(height, d_net.nodes()),
          d_rms(height, 2 * d_net.nodes())
    {
    }

    void compute(int first, int count)
    {
        std::array<double, height> scale_re, scale_im;
        std::array<float, height> power, variance;
        const complex_column<double> scale{scale_re.data(), scale_im.data()};
        for (int k = 0; k < count; ++k)
            scale.set(k, d_normalise.scale([&](int j) { return d_fit.g(first + k, j); }));
        d_energy.fill(0);
        for (int j = 0; j < d_net.nodes(); ++j) {
            const auto g = d_fit.g[j];
            const auto f = d_f[j];
            const cf64 inverse_unit = d_normalise.inverse_unit(j);
            const float floor = least_variance(j), *own = d_fit.variance[j] + first,
                        *least = d_fit.bound[j] + first;
            along(0, count, [&](int k) {
                const cf64 value = g[first + k] * inverse_unit * scale[k];
                f.set(k, value);
                d_energy[k] += std::norm(value);
                power[k] = static_cast<float>(std::norm(value));
                variance[k] = own[k] + floor;
            });
            float *error = d_rms[2 * j], *bound = d_rms[2 * j + 1];
            relative_from_log(variance.data(), count, error);
            along(0, count, [&](int k) {
                error[k] = rms_of(error[k], power[k]);
                bound[k] = rms_of(least[k], power[k]);
            });
        }
    }

    void write(int first, int count, estimate& result) const
    {
        for (int k = 0; k < count; ++k) {
            const int row = d_solver.round.rows[first + k];
            cf64* f = result.f.row(row);
            double *error = result.std.row(row), *bound = result.bound.row(row);
            for (int j = 0; j < d_net.nodes(); ++j) {
                const int antenna = d_net.antenna[j];
                f[antenna] = d_f(k, j);
                error[antenna] = d_rms(k, 2 * j);
                bound[antenna] = d_rms(k, 2 * j + 1);
            }
            const bool finite = d_normalise.finish(d_energy[k], f);
            result.converged[row] = d_fit.converged[first + k] && finite;
            for (int antenna = 0; !finite && antenna < result.antennas(); ++antenna)
                error[antenna] = bound[antenna] = HUGE_VAL;
            if (d_normalise.is_pinned())
                error[d_solver.state.reference] = bound[d_solver.state.reference] = 0;
        }
    }

private:
    /// Rounding, and what the stacker says no residual will show.
    float least_variance(int node) const
    {
        const observation_info& info = d_solver.info;
        const double rounding =
            d_solver.round.y.is_double && d_fit.pooled_step.empty() ? 1e-30 : 1e-13;
        const double unseen =
            info.unseen_var.empty()
                ? 0
                : info.unseen_var[d_net.antenna[node]] + info.unseen_var[d_solver.state.reference];
        return static_cast<float>(rounding + 2 * info.lasting_var + unseen);
    }

    const round_solver& d_solver;
    const network& d_net;
    const row_solution& d_fit;
    normaliser d_normalise;
    complex_columns<double> d_f;
    columns<float> d_rms; // std and bound of each node in turn
    std::array<double, height> d_energy{};
};

} // namespace

normaliser::normaliser(const solver_options& options, const network& net)
    : d_options(options), d_net(net), d_is_pinned(options.constraint == "fcc")
{
    for (const cf64 unit : net.unit)
        d_inverse_unit.push_back(net.unit[net.reference] / unit);
}

void fill_coefficients(estimate& result, const round_solver& solver, const round_solution& solved,
                       int rows)
{
    const int antennas = solver.round.antennas(), nodes = solved.net.nodes(),
              solved_rows = solved.fit.g.rows();
    const auto blank = [&](auto value) {
        using values = matrix<decltype(value)>;
        return nodes == antennas && solved_rows == rows ? values::unfilled(rows, antennas)
                                                        : values(rows, antennas, value);
    };
    result.f = blank(cf64());
    result.std = blank(HUGE_VAL);
    result.bound = blank(HUGE_VAL);
    result.converged.resize(rows);
    in_strips(solved_rows, nodes, [&](int first, int end) {
        tile some(solver, solved);
        for (; first < end; first += tile::height) {
            const int count = std::min(tile::height, end - first);
            some.compute(first, count);
            some.write(first, count, result);
        }
    });
}

} // namespace gr::tddcal::core
