// SPDX-License-Identifier: GPL-3.0-or-later
#include "pacer.h"
#include "sample_ports.h"
#include "uhd_tags.h"
#include "usrp_rack.h"

namespace gr::tddcal
{
namespace
{

class source_impl : public simulated_usrp_source
{
public:
    explicit source_impl(std::shared_ptr<usrp_rack> rack)
        : gr::sync_block("simulated_usrp_source", sample_ports(0), sample_ports(rack->antennas())),
          d_rack(std::move(rack))
    {
    }

    int work(int room, gr_vector_const_void_star& /*inputs*/, gr_vector_void_star& outputs) override
    {
        const double rate = d_rack->sample_rate();
        const int count =
            static_cast<int>(std::clamp<double>(rate / 500, 1, std::min(room, usrp_rack::step)));
        usrp_rack::reception got;
        while (got.count == 0 && !got.ended) {
            d_pacer.wait();
            d_pacer.spend(count / rate);
            got = d_rack->receive(samples_of(outputs), count);
        }
        if (got.ended)
            return WORK_DONE;
        for (int port = 0; got.time && port < d_rack->antennas(); ++port) {
            add_item_tag(port, nitems_written(port), uhd::rx_time,
                         uhd::time_value(core::device_time::of_sample(*got.time, rate)));
            add_item_tag(port, nitems_written(port), uhd::rx_rate, pmt::from_double(rate));
            add_item_tag(port, nitems_written(port), uhd::rx_freq, pmt::from_double(got.carrier));
        }
        return got.count;
    }

private:
    const std::shared_ptr<usrp_rack> d_rack;
    pacer d_pacer;
};

} // namespace

simulated_usrp_source::sptr simulated_usrp_source::make(const simulated_usrp::sptr& rack)
{
    return gnuradio::make_block_sptr<source_impl>(usrp_rack::behind(rack));
}

} // namespace gr::tddcal
