// SPDX-License-Identifier: GPL-3.0-or-later
#include "../core/refuse.h"
#include "module_tags.h"
#include "pilot_scheduler_base.h"
#include "sample_ports.h"

namespace gr::tddcal
{

pilot_scheduler_base::pilot_scheduler_base(core::schedule plan, const pilot_options& options)
    : d_plan(std::move(plan)), d_periodic(options.repeat == "periodic"),
      d_asked(options.repeat == "once"), d_limit(options.rounds)
{
    if (!d_periodic && !d_asked && options.repeat != "message")
        core::refuse("repeat is '{}'; it must be 'periodic', 'once' or 'message'", options.repeat);
    set_tag_propagation_policy(TPP_DONT);
    message_port_register_in(pmt::mp("trigger"));
    set_msg_handler(pmt::mp("trigger"), [this](const pmt::pmt_t&) { d_asked = true; });
}

void pilot_scheduler_base::trigger() { d_asked = true; }

void pilot_scheduler_base::set_scale(double scale)
{
    if (const double most = 1 / d_plan.options().amplitude; !(scale >= 0 && scale <= most))
        core::refuse("the pilots' scale is {}; it must be from 0 to {:g}, which is full scale",
                     scale, most);
    d_scale = static_cast<float>(scale);
}

bool pilot_scheduler_base::check_topology(int inputs, int outputs)
{
    if (inputs != 0 && inputs != outputs)
        d_logger->error("connect traffic to all {} inputs or to none, not to {}", outputs, inputs);
    return inputs == 0 || inputs == outputs;
}

float pilot_scheduler_base::begin_round()
{
    d_asked = false;
    if (++d_sent >= d_periodic_limit && d_periodic_limit != 0)
        d_periodic = false;
    return d_scale;
}

namespace
{

/// Between rounds it passes the traffic on, or sends zeros. Traffic waits during a round.
class continuous_scheduler : public pilot_scheduler_base
{
public:
    continuous_scheduler(const core::schedule& plan, const pilot_options& options)
        : gr::block("pilot_scheduler", sample_ports(plan.antennas(), 1, true),
                    sample_ports(plan.antennas())),
          pilot_scheduler_base(plan, options), d_position(d_plan.period_length())
    {
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        std::fill(required.begin(), required.end(), in_round() || due() || exhausted() ? 0 : 1);
    }

    int general_work(int room, gr_vector_int& ninput_items, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        if (!in_round() && (exhausted() || (d_periodic && input_ended(*this))))
            return WORK_DONE;
        if (!in_round() && due()) {
            d_round_scale = begin_round();
            d_position = 0;
            add_item_tag(0, nitems_written(0), tags::pilot_round,
                         pmt::from_long(d_plan.round_length()));
        }
        const int count =
            in_round()
                ? send_pilots(room, samples_of(outputs))
                : send_traffic(inputs.empty() ? room : std::min(room, common_items(ninput_items)),
                               inputs, samples_of(outputs));
        d_position += count;
        return count;
    }

private:
    bool in_round() const { return d_position < d_plan.round_length(); }
    bool due() const { return d_asked || (d_periodic && d_position >= d_plan.period_length()); }

    int send_pilots(int room, gr_complex* const* out)
    {
        const auto count = std::min<std::int64_t>(room, d_plan.round_length() - d_position);
        for (int antenna = 0; antenna < d_plan.antennas(); ++antenna) {
            d_plan.render(antenna, d_position, count, out[antenna]);
            if (d_round_scale != 1)
                std::for_each_n(out[antenna], count, [this](gr_complex& x) { x *= d_round_scale; });
        }
        return static_cast<int>(count);
    }

    int send_traffic(int count, const gr_vector_const_void_star& inputs, gr_complex* const* out)
    {
        if (d_periodic)
            count = static_cast<int>(
                std::min<std::int64_t>(count, d_plan.period_length() - d_position));
        std::vector<tag_t> tags;
        for (int antenna = 0; antenna < d_plan.antennas(); ++antenna) {
            if (inputs.empty()) {
                std::fill_n(out[antenna], count, 0);
                continue;
            }
            std::copy_n(samples_of(inputs)[antenna], count, out[antenna]);
            get_tags_in_window(tags, antenna, 0, count);
            for (tag_t& tag : tags) {
                tag.offset += nitems_written(antenna) - nitems_read(antenna);
                add_item_tag(antenna, tag);
            }
        }
        consume_each(count);
        return count;
    }

    std::int64_t d_position; // since the start of the latest round
    float d_round_scale = 1;
};

} // namespace

pilot_scheduler::sptr pilot_scheduler::make(const core::schedule& plan,
                                            const pilot_options& options)
{
    if (options.timed)
        return make_timed_scheduler(plan, options);
    return gnuradio::make_block_sptr<continuous_scheduler>(plan, options);
}

} // namespace gr::tddcal
