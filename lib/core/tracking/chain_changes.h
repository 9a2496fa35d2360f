// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "statement.h"

namespace gr::tddcal::core
{

/// How each chain differs between two estimates, once their common factor is taken out.
struct chain_changes {
    complex_columns<float> change; ///< log f, new less old; 0 where either is not known
    columns<float> variance; ///< what noise gives the change; infinite where either is not known
    std::vector<std::uint8_t> jumped; ///< per antenna: far more than noise explains

    /// How far values are beyond that variance; 0 if the chain is unknown in all rows.
    struct surprises {
        double each;   ///< the mean over the rows of |values|^2 / variance
        double shared; ///< the same for the part that all rows share, as most drift is
    };
    std::vector<surprises> surprise(const complex_columns<float>& values) const;
};

chain_changes compare_chains(const statement& before, const statement& now);

/// Finds the rows in which a chain that has not jumped changed by more than noise explains. Such a
/// change is too narrow to move the mean over the rows. Sets `changes.variance` to infinity in
/// those rows, which discards their past, and returns them.
std::vector<int> restart_changed_rows(chain_changes& changes, const statement& before,
                                      const statement& now);

} // namespace gr::tddcal::core
