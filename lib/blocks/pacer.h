// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <boost/thread/thread_only.hpp>

#include <algorithm>
#include <chrono>
#include <thread>

namespace gr::tddcal
{

/// Keeps a simulation from running faster than the wall clock. Time that a slow machine loses is
/// not made up, so a lead in simulated time is at least as long on the wall.
class pacer
{
public:
    /// Sleeps in short steps, between which the flowgraph can be stopped.
    void wait() const
    {
        do {
            boost::this_thread::interruption_point();
            std::this_thread::sleep_until(
                std::min(d_due, clock::now() + std::chrono::milliseconds(20)));
        } while (clock::now() < d_due);
    }

    void spend(double seconds)
    {
        d_due = std::max(d_due, clock::now() - std::chrono::milliseconds(1)) +
                std::chrono::nanoseconds(static_cast<std::int64_t>(1e9 * std::min(seconds, 1e6)));
    }

private:
    using clock = std::chrono::steady_clock;
    clock::time_point d_due;
};

} // namespace gr::tddcal
