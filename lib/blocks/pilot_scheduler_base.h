// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/pilot_scheduler.h>

#include <atomic>

namespace gr::tddcal
{

/// What continuous streams and timed bursts share: when rounds are wanted, and the counts.
class pilot_scheduler_base : public pilot_scheduler
{
public:
    void trigger() override;
    void set_scale(double scale) override;
    void set_dsp_offset(const std::vector<double>& /*offsets_hz*/) override {
    } // only bursts need it
    void limit_periodic_rounds(std::uint64_t round_count) override
    {
        d_periodic_limit = round_count;
    }
    std::uint64_t rounds_sent() const override { return d_sent; }
    std::uint64_t rounds_skipped() const override { return d_skipped; }
    std::uint64_t traffic_dropped() const override { return d_dropped; }
    bool check_topology(int inputs, int outputs) override;

protected:
    pilot_scheduler_base(core::schedule plan, const pilot_options& options);

    bool exhausted() const { return d_limit != 0 && d_sent >= d_limit; }

    /// Counts a round, which also answers a trigger, and returns its scale.
    float begin_round();

    const core::schedule d_plan;
    std::atomic<bool> d_periodic, d_asked;
    std::atomic<std::uint64_t> d_skipped = 0, d_dropped = 0;

private:
    const std::uint64_t d_limit;
    std::atomic<std::uint64_t> d_sent = 0, d_periodic_limit = 0;
    std::atomic<float> d_scale = 1;
};

pilot_scheduler::sptr make_timed_scheduler(const core::schedule& plan,
                                           const pilot_options& options);

} // namespace gr::tddcal
