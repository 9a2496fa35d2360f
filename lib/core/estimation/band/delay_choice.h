// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "weighted_basis.h"

#include <functional>

namespace gr::tddcal::core
{

/// Columns, and the basis that is being fitted to them.
struct delay_fit {
    delay_fit(std::vector<float> weight, int parts, complex_columns<float> values);

    /// Takes the basis out of the residual, and measures what is left.
    void deflate();

    /// Per column: the weighted residual power per degree of freedom.
    std::vector<double> noise() const;

    /// The inverse of that, as far as it is above the noise that the weights stand for.
    std::vector<double> precisions() const;

    weighted_basis basis;
    complex_columns<float> residual;
    std::vector<double> energy; ///< of each column of the residual
    double total_weight;
    int used_rows;
    double slack = 1; ///< the factor by which chance may raise noise() above the truth
};

struct atom_choice {
    enum class ending {
        settled,
        imprecise, ///< single precision could no longer follow the falling residual
        full,
    };
    std::vector<int> atoms;
    ending end = ending::settled;
};

/// Whether an atom explains enough, in units of the noise: on average over the columns, or in one.
using atom_test =
    std::function<bool(const atom_choice& so_far, int atom, double mean, double peak)>;

/// Adds the atom that explains most to the basis, again and again, up to `most` vectors. The
/// residual is left to be deflated.
atom_choice choose_atoms(delay_fit& fit, const columns<float>& atoms, int most,
                         const atom_test& is_worth_having);

} // namespace gr::tddcal::core
