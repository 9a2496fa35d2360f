// SPDX-License-Identifier: GPL-3.0-or-later
#include "sample_ports.h"
#include "uhd_tags.h"
#include "usrp_rack.h"

namespace gr::tddcal
{
namespace
{

class sink_impl : public simulated_usrp_sink
{
public:
    sink_impl(std::shared_ptr<usrp_rack> rack, const std::vector<int>& antennas,
              const std::string& length_tag)
        : gr::sync_block("simulated_usrp_sink", sample_ports(static_cast<int>(antennas.size())),
                         sample_ports(0)),
          d_rack(std::move(rack)), d_index(d_rack->attach(antennas)),
          d_length_tag(pmt::intern(length_tag)), d_use_length(!length_tag.empty())
    {
        message_port_register_out(d_port);
    }

    bool start() override
    {
        d_rack->start(d_index,
                      [this](const char* event, std::int64_t time) { report(event, time); });
        return true;
    }

    bool stop() override
    {
        d_rack->stop(d_index);
        return true;
    }

    int work(int count, gr_vector_const_void_star& inputs,
             gr_vector_void_star& /*outputs*/) override
    {
        if (!d_rack->wait_for_room(d_index))
            return 0;
        usrp_rack::packet data;
        count = read_tags(std::min(count, usrp_rack::packet_samples), data.ends_burst);
        if (d_use_length && d_left > 0) {
            count = static_cast<int>(std::min<long>(count, d_left));
            d_left -= count;
            data.ends_burst = d_left == 0;
        } else if (d_use_length) {
            d_logger->error("dropped {} samples that no length tag covers", count);
            return count;
        }
        data.time = d_time;
        if (d_time)
            *d_time += count;
        data.samples = core::matrix<gr_complex>(static_cast<int>(inputs.size()), count);
        for (int channel = 0; channel < data.samples.rows(); ++channel)
            std::copy_n(samples_of(inputs)[channel], count, data.samples.row(channel));
        if (!d_malformed)
            d_rack->send(d_index, std::move(data));
        return count;
    }

private:
    /// Obeys the tags on the first sample, and returns how many samples go into one packet.
    int read_tags(int count, bool& ends_burst)
    {
        std::vector<tag_t> tags;
        get_tags_in_window(tags, 0, 0, count);
        std::optional<pmt::pmt_t> time;
        std::optional<pmt::pmt_t> opening;
        for (const tag_t& tag : tags) {
            const int at = static_cast<int>(tag.offset - nitems_read(0));
            const bool is_time = pmt::eq(tag.key, uhd::tx_time);
            if (at >= count)
                break;
            if (is_time || pmt::eq(tag.key, d_use_length ? d_length_tag : uhd::tx_sob)) {
                if (at > 0) {
                    count = at;
                    ends_burst = false;
                } else
                    (is_time ? time : opening) = tag.value;
            } else if (!d_use_length && pmt::eq(tag.key, uhd::tx_eob)) {
                count = at + 1;
                ends_burst = pmt::is_true(tag.value);
            }
        }
        if (opening) {
            d_malformed = !(d_use_length ? pmt::is_integer(*opening) : pmt::is_bool(*opening));
            if (!d_use_length)
                d_time.reset(); // whereas after a length tag, the last burst's time runs on
            else
                d_left = d_malformed ? 0 : pmt::to_long(*opening);
        }
        if (time) {
            d_time = uhd::sample_of(*time, d_rack->sample_rate());
            d_malformed = !d_time || (opening && d_malformed);
        }
        if (d_malformed && (time || opening))
            d_logger->error("dropped a burst whose tags would stop gr-uhd: tx_time must be a tuple "
                            "(uint64, double), tx_sob a bool and the length a long");
        return count;
    }

    void report(const char* event, std::int64_t sample)
    {
        const auto time = core::device_time::of_sample(sample, d_rack->sample_rate());
        auto fields =
            pmt::dict_add(pmt::make_dict(), pmt::mp("event_code"), pmt::list1(pmt::mp(event)));
        fields = pmt::dict_add(fields, pmt::mp("time_spec"),
                               pmt::cons(pmt::from_long(static_cast<long>(time.seconds)),
                                         pmt::from_double(time.fraction)));
        fields = pmt::dict_add(fields, pmt::mp("channel"), pmt::from_uint64(0));
        message_port_pub(d_port, pmt::cons(pmt::mp("uhd_async_msg"), fields));
    }

    const pmt::pmt_t d_port = pmt::mp("async_msgs");
    const std::shared_ptr<usrp_rack> d_rack;
    const int d_index;
    const pmt::pmt_t d_length_tag;
    const bool d_use_length;
    std::optional<std::int64_t> d_time; // of the next sample
    long d_left = 0;                    // of the burst that a length tag announced
    bool d_malformed = false;
};

} // namespace

simulated_usrp_sink::sptr simulated_usrp_sink::make(const simulated_usrp::sptr& rack,
                                                    const std::vector<int>& antennas,
                                                    const std::string& length_tag)
{
    return gnuradio::make_block_sptr<sink_impl>(usrp_rack::behind(rack), antennas, length_tag);
}

} // namespace gr::tddcal
