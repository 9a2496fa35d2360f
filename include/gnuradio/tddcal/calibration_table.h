// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/message_block.h>

namespace gr::tddcal
{

struct table_options {
    std::string file;              ///< of the table; empty for none
    bool update = true;            ///< false only reads the file, which must then exist
    std::string history_directory; ///< gets a calibration file per interval and setup; or empty
    double history_interval = 600; ///< in seconds
};

/// Runs a core::table_selector on a Calibrator's `estimate`, and publishes the result on
/// `estimate`.
class calibration_table : public message_block
{
public:
    using sptr = std::shared_ptr<calibration_table>;

    /// Throws at once if the file is not a table, or could not be written.
    static sptr make(const table_options& options);

protected:
    using message_block::message_block;
};

} // namespace gr::tddcal
