// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "columns.h"

#include <algorithm>
#include <string>

namespace gr::tddcal::core
{

/// Each row's own estimate, before the band was smoothed: log f + step. Its errors are white, so
/// rounds can be added here and smoothed afterwards, with the finer structure that then shows.
/// Rows and columns are those of the lists; a variance is infinite where there is no estimate.
struct row_estimates {
    std::vector<int> rows; ///< of the estimate, by rising frequency
    std::vector<int> antennas;
    complex_columns<float> step;
    columns<float> variance, bound; ///< of log f
    columns<float> centred;         ///< of each chain's own part of log f
    columns<float> strain;          ///< variance that the fit adds at deep notches; or empty
    std::vector<float> centre;      ///< per antenna: its weight in what `centred` is taken against
    double dimensions = 0;          ///< independent errors across the band, after smoothing

    /// The number of columns, if the antenna has none.
    int column_of(int antenna) const
    {
        return static_cast<int>(std::find(antennas.begin(), antennas.end(), antenna) -
                                antennas.begin());
    }
};

/// How the variance of an estimate divides among errors that averaging reduces and errors that it
/// does not, and the constraint under which it is stated. Files and messages keep this.
struct error_budget {
    std::string constraint = "fcc"; ///< as in solver_options
    matrix<cf64> constraint_vector; ///< (1, antennas) for "linear"
    std::vector<double> unseen; ///< per antenna: variance of log f that all rows share, or empty
    double lasting_share = 0;   ///< of the other variance: bias, which the next round repeats
    double usual_lasting_share = 0; ///< after tracking: its mean over the single rounds
    /// Of the rest: what the prior of "sbl" pulls, or its smoothing leaves out. That repeats too,
    /// unless `own` is added.
    double biased_share = 0;
};

/// What a tracker needs of a round beyond its estimate.
struct evidence : error_budget {
    row_estimates own;             ///< empty unless the band was smoothed
    columns<float> usual_variance; ///< after tracking row by row: of each chain in one round
    double own_share = 1; ///< after tracking: the share of the recent rounds that are in `own`
    std::vector<double> averaged_shares; ///< after tracking, per antenna: of those not added so
};

} // namespace gr::tddcal::core
