// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/calibration_session.h>
#include <gnuradio/tddcal/message_block.h>
#include <gnuradio/tddcal/messages.h>

namespace gr::tddcal
{

/// The outputs that the Signal Stacker and the Merge have in common.
template <typename Block>
class round_publisher : public Block
{
protected:
    template <typename... Args>
    explicit round_publisher(Args&&... args) : Block(std::forward<Args>(args)...)
    {
        this->message_port_register_out(ports::observation);
        this->message_port_register_out(ports::status);
    }

    void publish(const core::round_event& event)
    {
        this->count(event.reason, event.text);
        const pmt::pmt_t status = messages::status_message(event);
        this->message_port_pub(ports::status, status);
        if (event.part)
            this->message_port_pub(ports::observation, messages::observation_message(*event.part));
        if (core::affects_calibration(event)) // on the same port, so that the order is preserved
            this->message_port_pub(ports::observation, status);
    }
};

} // namespace gr::tddcal
