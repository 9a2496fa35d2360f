// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/crb_monitor.h>

#include <gnuradio/tddcal/messages.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>

namespace gr::tddcal
{
namespace
{

class crb_monitor_impl : public crb_monitor
{
public:
    crb_monitor_impl(const core::monitor_options& options, double holdoff)
        : crb_monitor("crb_monitor"), d_options(options), d_holdoff(holdoff)
    {
        core::check_options(options);
        if (!(holdoff >= 0))
            throw std::invalid_argument(
                fmt::format("holdoff is {}; give 0 or more seconds", holdoff));
        message_port_register_out(ports::report);
        message_port_register_out(ports::alarm);
        listen(ports::estimate, [this](const pmt::pmt_t& message) { take(message); });
        pace(ports::estimate);
    }

    void set_max_phase_error_deg(double degrees) override
    {
        set(&core::monitor_options::max_phase_error_deg, degrees);
    }

    void set_max_misfit_db(double decibels) override
    {
        set(&core::monitor_options::max_misfit_db, decibels);
    }

    std::optional<core::report> latest() const override
    {
        const std::lock_guard lock(d_mutex);
        return d_latest;
    }

private:
    using clock = std::chrono::steady_clock;

    void set(double core::monitor_options::*limit, double value)
    {
        const std::lock_guard lock(d_mutex);
        core::monitor_options changed = d_options;
        changed.*limit = value;
        core::check_options(changed);
        d_options = changed;
    }

    void take(const pmt::pmt_t& message)
    {
        const core::estimate calibration = messages::read_estimate(message);
        std::unique_lock lock(d_mutex);
        const core::monitor_options options = d_options;
        lock.unlock();
        const core::report assessment = core::assess(calibration, options);
        lock.lock();
        const bool was_alarmed = d_latest && d_latest->alarm;
        d_latest = assessment;
        lock.unlock();

        const std::string reasons = fmt::format("{}", fmt::join(assessment.reasons, " "));
        count(assessment.alarm ? "alarm" : "good", reasons);
        message_port_pub(ports::report, messages::report_message(message, assessment));
        if (assessment.alarm && (!was_alarmed || clock::now() - d_last_alarm >= d_holdoff)) {
            d_last_alarm = clock::now();
            message_port_pub(
                ports::alarm,
                messages::status_message(
                    {core::round_event::notice, "alarm", reasons, calibration.stamp, {}, {}}));
        }
    }

    mutable std::mutex d_mutex; // of the options and the report
    core::monitor_options d_options;
    std::optional<core::report> d_latest;
    std::chrono::duration<double> d_holdoff;
    clock::time_point d_last_alarm;
};

} // namespace

crb_monitor::sptr crb_monitor::make(const core::monitor_options& options, double holdoff)
{
    return gnuradio::make_block_sptr<crb_monitor_impl>(options, holdoff);
}

} // namespace gr::tddcal
