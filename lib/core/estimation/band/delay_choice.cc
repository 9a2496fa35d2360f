// SPDX-License-Identifier: GPL-3.0-or-later
#include "delay_choice.h"

#include "../parallel.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{

class chooser
{
public:
    chooser(delay_fit& fit, const columns<float>& atoms)
        : d_fit(fit), d_atoms(atoms), d_count(atoms.cols() / fit.basis.parts()),
          d_correlation(d_count, fit.residual.cols()), d_first_energy(fit.energy)
    {
        const matrix<cf32> correlation = fit.basis.correlate(atoms, fit.residual);
        for (int atom = 0, parts = fit.basis.parts(); atom < d_count; ++atom) {
            d_unspanned.push_back(fit.basis.energy(atoms, parts * atom, parts * (atom + 1)));
            for (int col = 0; col < correlation.cols(); ++col)
                d_correlation[col].set(atom, correlation(atom, col));
        }
        overlap_from(0);
    }

    /// Or -1.
    int best_atom(const atom_choice& so_far, const atom_test& is_worth_having) const
    {
        const std::vector<double> precision = d_fit.precisions();
        std::vector<float> sum(d_count), peak(d_count);
        each_in_turn([&](int col) {
            const auto correlation = d_correlation[col];
            along(0, d_count, [&, scale = static_cast<float>(precision[col])](int atom) {
                const float gain = std::norm(correlation[atom]) * scale;
                sum[atom] += gain;
                peak[atom] = std::max(peak[atom], gain);
            });
        });
        int best = -1;
        double best_gain = 0;
        for (int atom = 0; atom < d_count; ++atom) {
            const double mean = sum[atom] / (d_unspanned[atom] * d_correlation.cols());
            // Neighbours often tie to within rounding, which must not decide between them.
            if (d_unspanned[atom] >= 1e-3 * d_fit.total_weight && mean > 1.02 * best_gain &&
                is_worth_having(so_far, atom, mean, peak[atom] / d_unspanned[atom])) {
                best = atom;
                best_gain = mean;
            }
        }
        return best;
    }

    /// Adds an atom, and takes it out of the correlations and the energies. Returns whether they
    /// are still precise.
    bool take(int atom)
    {
        weighted_basis& basis = d_fit.basis;
        basis.add(d_atoms, atom);
        const matrix<cf32> overlap = overlap_from(basis.size() - 1);
        complex_columns<float> back(d_count, 1);
        for (int other = 0; other < d_count; ++other)
            back[0].set(other, std::conj(overlap(0, other)));
        // The correlations hold this too, but their rounding would cost 0.5 dB from 45 dB SNR up.
        const matrix<cf32> amounts = basis.coefficients(d_fit.residual, basis.size() - 1);
        bool precise = true;
        each_in_turn([&](int col) {
            const cf32 amount = amounts(0, col);
            along(0, d_count,
                  [amount, correlation = d_correlation[col], turn = back[0]](int other) {
                      correlation.set(other, correlation[other] - turn[other] * amount);
                  });
            d_fit.energy[col] -= std::norm(amount);
            precise = precise && d_fit.energy[col] >= 2e-5 * d_first_energy[col];
        });
        return precise;
    }

private:
    template <typename Work>
    void each_in_turn(const Work& work) const
    {
        vectorised([&] {
            for (int col = 0; col < d_correlation.cols(); ++col)
                work(col);
        });
    }

    matrix<cf32> overlap_from(int first)
    {
        matrix<cf32> overlap = d_fit.basis.overlap(d_atoms, first);
        for (int row = 0; row < overlap.rows(); ++row)
            for (int atom = 0; atom < d_count; ++atom)
                d_unspanned[atom] -= std::norm(overlap(row, atom));
        return overlap;
    }

    delay_fit& d_fit;
    const columns<float>& d_atoms;
    int d_count;
    complex_columns<float> d_correlation; // (atom, column)
    std::vector<double> d_first_energy;
    std::vector<double> d_unspanned; // the weighted energy of each atom outside the basis
};

} // namespace

delay_fit::delay_fit(std::vector<float> weight, int parts, complex_columns<float> values)
    : basis(std::move(weight), parts), residual(std::move(values)), energy(residual.cols()),
      total_weight(std::reduce(basis.weight().begin(), basis.weight().end(), 0.0)),
      used_rows(basis.rows() -
                static_cast<int>(std::count(basis.weight().begin(), basis.weight().end(), 0.0F)))
{
}

void delay_fit::deflate()
{
    basis.deflate(residual);
    each_column(residual.rows(), residual.cols(),
                [&](int col) { energy[col] = basis.energy(residual.parts, 2 * col, 2 * col + 2); });
}

std::vector<double> delay_fit::noise() const
{
    std::vector<double> power = energy;
    for (double& value : power)
        value /= std::max(used_rows - basis.size(), 1);
    return power;
}

std::vector<double> delay_fit::precisions() const
{
    std::vector<double> precision = noise();
    for (double& value : precision)
        value = 1 / std::max(1.0, value / slack);
    return precision;
}

atom_choice choose_atoms(delay_fit& fit, const columns<float>& atoms, int most,
                         const atom_test& is_worth_having)
{
    chooser choosing(fit, atoms);
    atom_choice choice;
    for (int best = 0; choice.end == atom_choice::ending::settled &&
                       (best = choosing.best_atom(choice, is_worth_having)) >= 0;) {
        if (fit.basis.size() >= most)
            return {choice.atoms, atom_choice::ending::full};
        choice.atoms.push_back(best);
        if (!choosing.take(best))
            choice.end = atom_choice::ending::imprecise;
    }
    return choice;
}

} // namespace gr::tddcal::core
