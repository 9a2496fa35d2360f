// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/device_clock.h>

#include "../core/refuse.h"
#include "sample_ports.h"
#include "uhd_tags.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

#include <cmath>

namespace gr::tddcal
{
namespace
{

class device_clock_impl : public device_clock
{
public:
    explicit device_clock_impl(double sample_rate)
        : gr::sync_block("device_clock", sample_ports(1), sample_ports(0)), d_rate(sample_rate)
    {
        if (!(sample_rate > 0) || std::isinf(sample_rate))
            core::refuse("the sample rate is {}; it must be positive", sample_rate);
        message_port_register_out(d_port);
        message_port_register_out(d_restart_port);
    }

    bool start() override
    {
        d_origin.reset();
        d_restart_offset.reset();
        return true;
    }

    int work(int count, gr_vector_const_void_star& /*inputs*/,
             gr_vector_void_star& /*outputs*/) override
    {
        std::vector<tag_t> tags;
        get_tags_in_window(tags, 0, 0, count, uhd::rx_time);
        for (const tag_t& tag : tags)
            if (const auto time = uhd::sample_of(tag.value, d_rate)) {
                const std::int64_t origin = *time - static_cast<std::int64_t>(tag.offset);
                if (d_origin && std::abs(origin - *d_origin) > 1) // 1 is a matter of rounding
                    d_restart_offset = tag.offset;
                d_origin = origin;
            }
        if (d_restart_offset && have_all_readers_passed(*d_restart_offset)) {
            d_restart_offset.reset();
            message_port_pub(d_restart_port,
                             pmt::mp("an overflow restarted a receiver's digital oscillator"));
        }

        d_unreported += count;
        if (d_unreported < (d_origin ? d_rate / 1000 : d_rate))
            return count;
        d_unreported = 0;
        if (d_origin) {
            const auto now = *d_origin + static_cast<std::int64_t>(nitems_read(0)) + count;
            message_port_pub(d_port, uhd::time_value(core::device_time::of_sample(now, d_rate)));
        } else
            d_logger->warn(
                "the stream has no rx_time tag, so no timed burst can be sent; with this "
                "radio, use continuous streams");
        return count;
    }

private:
    /// A message overtakes samples. Sent any sooner, it would leave the stacker with rounds from
    /// before the restart in its new epoch.
    bool have_all_readers_passed(std::uint64_t offset) const
    {
        const auto buffer = detail()->input(0)->buffer();
        const gr::thread::scoped_lock lock(*buffer->mutex());
        for (std::size_t reader = 0; reader < buffer->nreaders(); ++reader)
            if (buffer->reader(reader)->nitems_read() < offset)
                return false;
        return true;
    }

    const pmt::pmt_t d_port = pmt::mp("time");
    const pmt::pmt_t d_restart_port = pmt::mp("restart");
    const double d_rate;
    std::optional<std::uint64_t> d_restart_offset; // of a restart that is not yet published
    std::optional<std::int64_t> d_origin;          // the device time of the stream's sample 0
    double d_unreported = 0;
};

} // namespace

device_clock::sptr device_clock::make(double sample_rate)
{
    return gnuradio::make_block_sptr<device_clock_impl>(sample_rate);
}

} // namespace gr::tddcal
