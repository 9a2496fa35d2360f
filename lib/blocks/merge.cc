// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/merge.h>

#include "round_publisher.h"

#include <gnuradio/tddcal/core/merger.h>

#include <chrono>

namespace gr::tddcal
{
namespace
{

class merge_impl : public round_publisher<merge>
{
public:
    merge_impl(const core::schedule& plan, int connections, double timeout)
        : round_publisher("merge"), d_merger(plan, timeout)
    {
        if (connections < 1)
            throw std::invalid_argument("connections is " + std::to_string(connections) +
                                        "; give the number of blocks that feed the merge");
        listen(ports::observation, [this](const pmt::pmt_t& message) { take(message); });
        pace(ports::observation);
        end_after(connections);
    }

private:
    void take(const pmt::pmt_t& message)
    {
        if (messages::type_of(message) != "status") {
            const auto now = std::chrono::steady_clock::now().time_since_epoch();
            d_merger.push(messages::read_observation(message),
                          std::chrono::duration<double>(now).count());
        } else {
            d_merger.add_status(messages::read_status(message));
        }
        publish_events();
    }

    void on_end() override
    {
        d_merger.flush();
        publish_events();
    }

    void publish_events()
    {
        for (const core::round_event& event : d_merger.events().take())
            publish(event);
    }

    core::merger d_merger;
};

} // namespace

merge::sptr merge::make(const core::schedule& plan, int connections, double timeout)
{
    return gnuradio::make_block_sptr<merge_impl>(plan, connections, timeout);
}

} // namespace gr::tddcal
