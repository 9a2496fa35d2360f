// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/calibration_source.h>

#include "observation_view.h"

#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/calibration_session.h>
#include <gnuradio/tddcal/core/calibration_table.h>
#include <gnuradio/tddcal/messages.h>

namespace gr::tddcal
{
namespace
{

class calibration_source_impl : public calibration_source
{
public:
    calibration_source_impl(std::string file, core::radio_setup setup, bool follow)
        : calibration_source("calibration_source"), d_file(std::move(file)),
          d_setup(std::move(setup)), d_follow(follow), d_calibration(load())
    {
        message_port_register_out(ports::estimate);
        listen(ports::reload, [this](const pmt::pmt_t&) {
            if (attempt("failed", [this] { d_calibration = load(); }))
                publish();
        });
        listen(ports::invalidate, [this](const pmt::pmt_t& message) {
            withdraw("stale: " + messages::invalidation_text(message));
        });
        listen(ports::observation, [this](const pmt::pmt_t& message) {
            take_newest_observation(message, [this](const pmt::pmt_t& item) { compare(item); });
        });
    }

    bool start() override
    {
        publish();
        if (!d_follow) // or a flowgraph of finite files would never end
            _post(d_system_port, pmt::cons(pmt::intern("done"), pmt::from_long(1)));
        return calibration_source::start();
    }

private:
    core::estimate load() const
    {
        const core::calibration_table table = core::load_table(d_file);
        try {
            return table.select(d_setup);
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument(d_file + ": " + error.what());
        }
    }

    void compare(const pmt::pmt_t& message)
    {
        if (messages::type_of(message) == "status") {
            const auto event = messages::read_status(message);
            if (core::withdraws_calibration(event))
                withdraw("stale: " + event.text);
            return;
        }
        const auto round = messages::view_observation(message);
        if (!d_calibration.valid())
            return;
        if (const auto fault = core::setup_mismatch(d_calibration.setup, round.info.setup);
            !fault.empty())
            return withdraw(fault);
        core::estimate checked = core::check_against_pilots(
            d_calibration, core::calibrate(round.y, round.rows, round.info));
        count("checked");
        if (checked.valid() && checked.std == d_calibration.std)
            return;
        d_calibration = std::move(checked);
        publish();
    }

    void withdraw(const std::string& why)
    {
        if (!d_calibration.valid())
            return;
        d_calibration.invalid_reason = why;
        publish();
    }

    void publish()
    {
        count(d_calibration.valid() ? "published" : "withdrawn", d_calibration.invalid_reason);
        message_port_pub(ports::estimate, messages::estimate_message(d_calibration));
    }

    std::string d_file;
    core::radio_setup d_setup;
    bool d_follow;
    core::estimate d_calibration;
};

} // namespace

calibration_source::sptr calibration_source::make(const std::string& file,
                                                  const core::radio_setup& setup, bool follow)
{
    return gnuradio::make_block_sptr<calibration_source_impl>(file, setup, follow);
}

} // namespace gr::tddcal
