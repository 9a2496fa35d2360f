// SPDX-License-Identifier: GPL-3.0-or-later
#include "../core/refuse.h"
#include "pilot_scheduler_base.h"
#include "sample_ports.h"
#include "uhd_tags.h"

#include <cmath>
#include <deque>
#include <thread>
#include <utility>

namespace gr::tddcal
{
namespace
{

constexpr long max_traffic_burst = 1 << 22;
constexpr std::int64_t max_port_buffer = 1 << 22;

std::vector<std::vector<int>> sinks_of(const core::schedule& plan, const burst_options& options)
{
    return options.sinks.empty() ? plan.layout().groups() : options.sinks;
}

std::vector<int> antennas_of(const core::schedule& plan, const burst_options& options)
{
    std::vector<int> antennas;
    for (const auto& sink : sinks_of(plan, options))
        antennas.insert(antennas.end(), sink.begin(), sink.end());
    std::sort(antennas.begin(), antennas.end());
    return antennas;
}

/// Times are sample numbers on the device's clock. A sink plays its stream in order, so bursts are
/// issued in time order, and only when they are within the lead.
class timed_scheduler : public pilot_scheduler_base
{
public:
    timed_scheduler(const core::schedule& plan, const pilot_options& options,
                    const burst_options& timing, const std::vector<int>& antennas)
        : gr::block("pilot_scheduler", sample_ports(static_cast<int>(antennas.size()), 1, true),
                    sample_ports(static_cast<int>(antennas.size()))),
          pilot_scheduler_base(plan, options),
          d_bursts(core::plan_bursts(plan, sinks_of(plan, timing), timing.pad)),
          d_lead(std::llround(timing.lead * plan.sample_rate())),
          d_length_tag(pmt::intern(timing.length_tag.empty() ? "packet_len" : timing.length_tag)),
          d_use_length(!timing.length_tag.empty())
    {
        if (!(timing.lead >= 0.004 && timing.lead <= 10))
            core::refuse("the lead is {} s; it must be from 0.004 to 10", timing.lead);
        add_sinks(sinks_of(plan, timing), antennas);
        set_dsp_offset(timing.dsp_offset);
        message_port_register_in(pmt::mp("time"));
        set_msg_handler(pmt::mp("time"), [this](const pmt::pmt_t& time) { follow(time); });
    }

    void set_dsp_offset(const std::vector<double>& offsets_hz) final
    {
        if (offsets_hz.size() > 1 && offsets_hz.size() != d_sinks.size())
            core::refuse("there are {} DSP offsets for {} sinks; give one, or one per sink",
                         offsets_hz.size(), d_sinks.size());
        for (std::size_t index = 0; index < d_sinks.size(); ++index) {
            const double offset = offsets_hz.empty() ? 0 : offsets_hz[index % offsets_hz.size()];
            if (!std::isfinite(offset))
                core::refuse("the DSP offset of sink {} is {}; give it in Hz", index, offset);
            d_sinks[index].dsp_offset = offset;
        }
    }

    /// After a restart, what was queued is late, and the clock may have been set.
    bool start() override
    {
        for (sink& each : d_sinks)
            each.jobs.clear();
        d_now = d_next_round = std::nullopt;
        d_free = 0;
        return true;
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        std::fill(required.begin(), required.end(), 0); // rounds do not wait for traffic
    }

    int general_work(int room, gr_vector_int& ninput_items, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        // Traffic that has arrived is read first, or a later round would overtake it.
        bool busy =
            read_traffic(common_items(ninput_items), inputs) || (d_now && issue_next(*d_now));
        for (sink& each : d_sinks)
            busy = write(each, room, samples_of(outputs)) || busy;
        if (busy)
            return WORK_CALLED_PRODUCE;
        if (exhausted())
            return WORK_DONE;
        if (!inputs.empty()) // only a block without inputs sleeps until its next message
            std::this_thread::sleep_for(std::chrono::microseconds(500));
        return 0;
    }

private:
    struct traffic {
        std::optional<std::int64_t> time;
        core::matrix<gr_complex> samples; // (port, sample)
        int filled = 0;
    };
    struct job {
        std::int64_t time, length;
        std::int64_t place; // in its round
        float scale;
        std::shared_ptr<const traffic> data; // null for pilots
        std::int64_t written = 0;
    };
    struct sink {
        std::vector<std::pair<int, int>> channels; // port, antenna
        double dsp_offset = 0;
        std::deque<job> jobs;
    };

    void add_sinks(const std::vector<std::vector<int>>& sinks, const std::vector<int>& antennas)
    {
        d_sinks.resize(sinks.size());
        std::vector<std::int64_t> per_round(sinks.size());
        for (const auto& burst : d_bursts)
            per_round[burst.sink] += burst.length;
        for (std::size_t index = 0; index < sinks.size(); ++index) {
            // One full port stops them all, so each holds what may wait for its sink.
            const std::int64_t waiting = per_round[index] * (2 + d_lead / d_plan.period_length());
            for (const int antenna : sinks[index]) {
                const int port = static_cast<int>(
                    std::lower_bound(antennas.begin(), antennas.end(), antenna) - antennas.begin());
                d_sinks[index].channels.emplace_back(port, antenna);
                set_min_output_buffer(port, std::min(2 * waiting, max_port_buffer));
            }
        }
    }

    void follow(const pmt::pmt_t& message)
    {
        const auto now = uhd::sample_of(message, d_plan.sample_rate());
        if (!now) {
            d_logger->warn("dropped a message on 'time' that is not a (seconds, fraction) tuple");
            return;
        }
        if (d_now && *now < *d_now - d_lead) { // the clock was set back
            d_free = 0;
            d_next_round.reset();
        }
        d_now = now;
    }

    void drop_traffic(const char* reason)
    {
        d_traffic.reset();
        if (const auto count = ++d_dropped; (count & (count - 1)) == 0)
            d_logger->warn("dropped traffic ({} so far): {}", count, reason);
    }

    /// Starts a burst at a length tag, or skips to the next one. Returns the samples skipped.
    int open_traffic(int count, int ports)
    {
        std::vector<tag_t> tags;
        get_tags_in_window(tags, 0, 0, count, d_length_tag);
        const int untagged =
            tags.empty() ? count : static_cast<int>(tags[0].offset - nitems_read(0));
        if (untagged > 0) {
            drop_traffic("a burst needs a length tag on input 0");
            return untagged;
        }
        const long length = pmt::is_integer(tags[0].value) ? pmt::to_long(tags[0].value) : 0;
        get_tags_in_window(tags, 0, 0, 1, uhd::tx_time);
        const auto time =
            tags.empty() ? std::nullopt : uhd::sample_of(tags[0].value, d_plan.sample_rate());
        if (length < 1 || length > max_traffic_burst || (!tags.empty() && !time)) {
            drop_traffic("a length must be from 1 to 4194304, and tx_time a tuple");
            return 1;
        }
        d_traffic = std::make_shared<traffic>(traffic{time, {ports, static_cast<int>(length)}});
        return 0;
    }

    bool read_traffic(int count, const gr_vector_const_void_star& inputs)
    {
        if (count == 0 || exhausted())
            return false;
        int used = d_traffic ? 0 : open_traffic(count, static_cast<int>(inputs.size()));
        if (d_traffic) {
            auto& samples = d_traffic->samples;
            used = std::min(count, samples.cols() - d_traffic->filled);
            for (int port = 0; port < samples.rows(); ++port)
                std::copy_n(samples_of(inputs)[port], used, samples.row(port) + d_traffic->filled);
            d_traffic->filled += used;
        }
        consume_each(used);
        return used > 0;
    }

    /// Periodic rounds start on multiples of the period, so that several hosts agree on them.
    void plan_round(std::int64_t soonest)
    {
        const std::int64_t period = d_plan.period_length();
        const std::int64_t on_grid = (soonest + period - 1) / period * period;
        if (d_next_round && *d_next_round < soonest && d_periodic) {
            d_skipped += (on_grid - *d_next_round) / period;
            if (!std::exchange(d_warned, true))
                d_logger->warn("skipped a round that would have been late; raise the lead");
        }
        d_next_round.reset();
        if (d_asked && (!d_periodic || soonest + d_plan.round_length() <= on_grid))
            d_next_round = soonest;
        else if (d_periodic)
            d_next_round = on_grid;
    }

    /// Hands the earliest thing that is due to the sinks. Returns whether anything changed.
    bool issue_next(std::int64_t now)
    {
        const bool stuck = std::any_of(d_sinks.begin(), d_sinks.end(), [&](const sink& each) {
            return !each.jobs.empty() && each.jobs.front().time + each.jobs.front().length < now;
        });
        if (exhausted() || stuck)
            return false;
        const std::int64_t soonest = std::max(now + d_lead / 2, d_free);
        if (!d_next_round || *d_next_round < soonest || d_asked)
            plan_round(soonest);

        if (d_traffic && d_traffic->filled == d_traffic->samples.cols()) {
            const std::int64_t time = d_traffic->time.value_or(soonest);
            const std::int64_t end = time + d_traffic->filled + core::burst_tail;
            const bool after_round = d_next_round && time >= *d_next_round + d_plan.round_length();
            if (time < std::max(now, d_free)) {
                drop_traffic(
                    "it is late, or overlaps a round or the burst before; send it a lead ahead");
                return true;
            }
            if (!d_next_round || end <= *d_next_round)
                return time <= now + d_lead && issue_traffic(time, end);
            if (d_traffic->time
                    ? !after_round
                    : d_periodic && end - time > d_plan.period_length() - d_plan.round_length()) {
                drop_traffic("it does not fit between the rounds; lengthen the schedule's period");
                return true;
            }
        }
        return d_next_round && *d_next_round <= now + d_lead && issue_round(*d_next_round);
    }

    bool issue_traffic(std::int64_t time, std::int64_t end)
    {
        for (sink& each : d_sinks)
            each.jobs.push_back({time, d_traffic->filled, 0, 1, d_traffic});
        d_traffic.reset();
        d_free = end;
        return true;
    }

    bool issue_round(std::int64_t time)
    {
        const float scale = begin_round();
        for (const auto& [index, start, length] : d_bursts)
            d_sinks[index].jobs.push_back({time + start, length, start, scale, nullptr});
        d_free = time + d_plan.round_length();
        d_next_round.reset();
        plan_round(d_free);
        return true;
    }

    void tag(int port, std::uint64_t offset, const job& burst, const core::device_time& time)
    {
        add_item_tag(port, offset, uhd::tx_time, uhd::time_value(time));
        if (d_use_length)
            add_item_tag(port, offset, d_length_tag, pmt::from_long(burst.length));
        else
            add_item_tag(port, offset, uhd::tx_sob, pmt::PMT_T);
    }

    bool write(sink& target, int room, gr_complex* const* outputs)
    {
        int done = 0;
        while (done < room && !target.jobs.empty()) {
            job& burst = target.jobs.front();
            const int count =
                static_cast<int>(std::min<std::int64_t>(room - done, burst.length - burst.written));
            const auto time = core::device_time::of_sample(burst.time, d_plan.sample_rate());
            // The radio's oscillator restarts with each burst; this carries its phase on instead.
            const gr_complex factor = burst.scale * time.oscillator(target.dsp_offset);
            for (const auto& [port, antenna] : target.channels) {
                gr_complex* out = outputs[port] + done;
                if (burst.data)
                    std::copy_n(burst.data->samples.row(port) + burst.written, count, out);
                else
                    d_plan.render(antenna, burst.place + burst.written, count, out);
                if (factor != 1.0F)
                    std::for_each_n(out, count, [factor](gr_complex& x) { x *= factor; });
                if (burst.written == 0)
                    tag(port, nitems_written(port) + done, burst, time);
                if (!d_use_length && burst.written + count == burst.length)
                    add_item_tag(port, nitems_written(port) + done + count - 1, uhd::tx_eob,
                                 pmt::PMT_T);
            }
            done += count;
            if ((burst.written += count) == burst.length)
                target.jobs.pop_front();
        }
        for (const auto& channel : target.channels)
            produce(channel.first, done);
        return done > 0;
    }

    const std::vector<core::burst> d_bursts;
    const std::int64_t d_lead;
    const pmt::pmt_t d_length_tag;
    const bool d_use_length;
    std::vector<sink> d_sinks;
    std::optional<std::int64_t> d_now, d_next_round;
    std::int64_t d_free = 0; // when everything that was issued has ended
    std::shared_ptr<traffic> d_traffic;
    bool d_warned = false;
};

} // namespace

pilot_scheduler::sptr make_timed_scheduler(const core::schedule& plan, const pilot_options& options)
{
    const burst_options timing = options.timed.value_or(burst_options());
    return gnuradio::make_block_sptr<timed_scheduler>(plan, options, timing,
                                                      antennas_of(plan, timing));
}

} // namespace gr::tddcal
