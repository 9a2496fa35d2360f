// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/array_simulator.h>

#include "pacer.h"
#include "sample_ports.h"

#include <atomic>

namespace gr::tddcal
{
namespace
{

class array_simulator_impl : public array_simulator
{
public:
    array_simulator_impl(const core::coupling& links, const core::simulator_options& options)
        : gr::block("array_simulator", sample_ports(links.antennas()),
                    sample_ports(links.antennas())),
          array_simulator(links, options)
    {
        set_tag_propagation_policy(TPP_DONT); // tags do not cross the air
    }

    void set_throttle(double rate) override { d_throttle = rate; }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        const std::lock_guard lock(d_array_lock);
        std::fill(required.begin(), required.end(),
                  d_array.available() > 0 || input_ended(*this) ? 0 : 1);
    }

    int general_work(int room, gr_vector_int& ninput_items, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        d_pacer.wait();
        const bool ended = input_ended(*this);
        const std::lock_guard lock(d_array_lock);
        if (ended)
            d_array.flush();
        else if (d_array.available() < static_cast<std::size_t>(room)) {
            const int count = std::min(common_items(ninput_items), room);
            d_array.write(samples_of(inputs), count);
            consume_each(count);
        }
        const auto count = std::min<std::size_t>(d_array.available(), room);
        d_array.read(samples_of(outputs), count);
        if (const double rate = d_throttle; rate > 0)
            d_pacer.spend(static_cast<double>(count) / rate);
        return ended && count == 0 ? WORK_DONE : static_cast<int>(count);
    }

private:
    std::atomic<double> d_throttle = 0;
    pacer d_pacer;
};

} // namespace

array_simulator::sptr array_simulator::make(const core::coupling& links,
                                            const core::simulator_options& options)
{
    return gnuradio::make_block_sptr<array_simulator_impl>(links, options);
}

} // namespace gr::tddcal
