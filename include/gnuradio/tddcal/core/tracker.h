// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

#include <memory>

namespace gr::tddcal::core
{

/// Combines the estimates of successive rounds by their information. It follows slow drift, and
/// starts a chain afresh when it jumps. A new epoch, setup or band restarts every chain.
class tracker
{
public:
    explicit tracker(int threads = 0); ///< 0 uses every core
    tracker(tracker&&) noexcept;
    tracker& operator=(tracker&&) noexcept;
    ~tracker();

    /// Takes one round's estimate and returns the combined one. An invalid estimate passes through.
    estimate update(const estimate& round);
    void reset();

private:
    struct state;
    int d_threads;
    std::unique_ptr<state> d_state;
};

} // namespace gr::tddcal::core
