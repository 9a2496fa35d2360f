// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/calibrator.h>

#include "observation_view.h"

#include <gnuradio/tddcal/core/calibration_session.h>

#include <sys/resource.h>

namespace gr::tddcal
{
namespace
{

class calibrator_impl : public calibrator
{
public:
    calibrator_impl(const core::session_options& options, bool live)
        : calibrator("calibrator"), d_live(live), d_session(options)
    {
        message_port_register_out(ports::estimate);
        listen(ports::invalidate, [this](const pmt::pmt_t& message) { invalidate(message); });
        if (live) {
            listen(ports::observation, [this](const pmt::pmt_t& message) {
                take_newest_observation(message, [this](const pmt::pmt_t& item) { take(item); });
            });
        } else {
            listen(ports::observation, [this](const pmt::pmt_t& message) { take(message); });
            pace(ports::observation);
        }
    }

    /// A live solver can skip a round, but a stream that has to wait for a core loses samples.
    /// The runtime calls this on the block's own thread, and Linux keeps a priority per thread.
    bool start() override
    {
        if (d_live)
            setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
        return calibrator::start();
    }

    std::optional<core::estimate> latest() const override
    {
        const std::lock_guard lock(d_latest_mutex);
        return d_latest;
    }

private:
    void take(const pmt::pmt_t& message)
    {
        if (messages::type_of(message) == "status") {
            const auto event = messages::read_status(message);
            if (core::withdraws_calibration(event))
                count("stale");
            if (d_session.add_status(event))
                publish();
            return;
        }
        const auto round = messages::view_observation(message);
        d_session.add_round(round.y, round.rows, round.info);
        const core::estimate& result = *d_session.get_calibration();
        count(result.valid() ? "solved" : "invalid", result.invalid_reason);
        publish();
    }

    void invalidate(const pmt::pmt_t& message)
    {
        // The rounds that wait were received before the change.
        const auto waiting = with_waiting(ports::observation, pmt::PMT_NIL);
        for (const pmt::pmt_t& round : waiting)
            if (messages::type_of(round) == "observation")
                count("skipped");
        count("stale");
        if (d_session.withdraw(messages::invalidation_text(message)))
            publish();
    }

    void on_end() override
    {
        if (d_session.finish())
            publish();
    }

    void publish()
    {
        const core::estimate& calibration = *d_session.get_calibration();
        {
            const std::lock_guard lock(d_latest_mutex);
            d_latest = calibration;
        }
        message_port_pub(ports::estimate, messages::estimate_message(calibration));
    }

    bool d_live;
    core::calibration_session d_session;
    mutable std::mutex d_latest_mutex;
    std::optional<core::estimate> d_latest;
};

} // namespace

calibrator::sptr calibrator::make(const core::solver_options& options, bool track, bool live,
                                  bool expire)
{
    return gnuradio::make_block_sptr<calibrator_impl>(
        core::session_options{options, track, expire, true}, live);
}

} // namespace gr::tddcal
