// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/stacker.h>

namespace gr::tddcal::core
{

/// Joins the parts that several stackers make of each round. Their streams must share a clock:
/// device time, or a common first sample. It is not thread-safe.
class merger
{
public:
    /// A round waits `timeout` seconds for its parts, and only so many rounds wait as fit in
    /// 256 MB, or four.
    explicit merger(const schedule& plan, double timeout = 5);
    merger(merger&&) noexcept;
    merger& operator=(merger&&) noexcept;
    ~merger();

    /// `now` is in seconds, on any steady clock. A part of another schedule throws
    /// std::invalid_argument. A late or repeated one is dropped and counted.
    void push(round_part part, double now = 0);

    /// Takes a stacker's event that holds no part, and passes on what it means for the calibration.
    void add_status(const round_event& event);

    /// Starts a new epoch, and forgets the rounds that wait.
    void invalidate(const std::string& why);

    /// Gives up on the rounds that still wait.
    void flush();

    event_log& events();

private:
    class engine;
    std::unique_ptr<engine> d_engine;
};

} // namespace gr::tddcal::core
