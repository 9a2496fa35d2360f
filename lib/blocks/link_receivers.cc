// SPDX-License-Identifier: GPL-3.0-or-later
// The Uplink Estimator and the Downlink Receiver.
#include <gnuradio/tddcal/link_blocks.h>

#include "burst_reader.h"
#include "link_messages.h"

#include <gnuradio/tddcal/core/link_receivers.h>

#include <cmath>

namespace gr::tddcal
{
namespace
{

template <typename Block>
class burst_sink : public burst_consumer<Block>
{
public:
    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        std::fill(required.begin(), required.end(), 1);
    }

    int general_work(int /*noutput_items*/, gr_vector_int& available,
                     gr_vector_const_void_star& inputs, gr_vector_void_star& /*outputs*/) override
    {
        this->read_burst(available, inputs);
        if (this->d_reader.is_complete())
            this->attempt("bad_burst", [this] { process(this->d_reader.take()); });
        return 0;
    }

protected:
    using burst_consumer<Block>::burst_consumer;
    virtual void process(const burst_list& bursts) = 0;
};

class uplink_estimator_impl : public burst_sink<uplink_estimator>
{
public:
    uplink_estimator_impl(const core::link_format& link, const std::string& length_tag)
        : burst_sink("uplink_estimator", link, core::direction::uplink, link.antennas(),
                     length_tag),
          d_estimator(link)
    {
        message_port_register_out(ports::channel);
    }

private:
    void process(const burst_list& bursts) override
    {
        const core::uplink_estimate result = d_estimator.estimate(bursts);
        for (int user = 0; user < d_link.users(); ++user)
            if (std::isnan(result.snr_db[user]))
                count("absent_user", fmt::format("user {}'s pilots are below the noise", user));
        count("estimated");
        message_port_pub(ports::channel, make_pdu({{"error_var", to_f64vector(result.error_var)},
                                                   {"snr_db", to_f64vector(result.snr_db)}},
                                                  result.channel));
    }

    core::uplink_estimator d_estimator;
};

class downlink_receiver_impl : public burst_sink<downlink_receiver>
{
public:
    downlink_receiver_impl(const core::link_format& link, bool expect_test_symbols,
                           const std::string& length_tag)
        : burst_sink("downlink_receiver", link, core::direction::downlink, link.users(),
                     length_tag),
          d_expected(link.users())
    {
        for (int user = 0; user < link.users() && expect_test_symbols; ++user)
            d_expected[user] = link.get_test_symbols(user);
        message_port_register_out(ports::symbols);
    }

private:
    void process(const burst_list& bursts) override
    {
        for (int user = 0; user < d_link.users(); ++user) {
            const auto result =
                core::receive_downlink(d_link, user, bursts[user], d_expected[user]);
            count(result.symbols.empty() ? "undetected" : "received");
            if (result.symbols.empty())
                continue;
            const auto checked_bits = static_cast<long>(2 * d_expected[user].size());
            message_port_pub(ports::symbols,
                             make_pdu({{"user", pmt::from_long(user)},
                                       {"evm_db", pmt::from_double(result.evm_db)},
                                       {"noise_db", pmt::from_double(result.noise_db)},
                                       {"checked_bits", pmt::from_long(checked_bits)},
                                       {"bit_errors", pmt::from_long(result.bit_errors)}},
                                      result.symbols));
        }
    }

    std::vector<std::vector<gr_complex>> d_expected;
};

} // namespace

uplink_estimator::sptr uplink_estimator::make(const core::link_format& link,
                                              const std::string& length_tag)
{
    return gnuradio::make_block_sptr<uplink_estimator_impl>(link, length_tag);
}

downlink_receiver::sptr downlink_receiver::make(const core::link_format& link,
                                                bool expect_test_symbols,
                                                const std::string& length_tag)
{
    return gnuradio::make_block_sptr<downlink_receiver_impl>(link, expect_test_symbols, length_tag);
}

} // namespace gr::tddcal
