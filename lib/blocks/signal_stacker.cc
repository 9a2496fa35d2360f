// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/signal_stacker.h>

#include "module_tags.h"
#include "round_publisher.h"
#include "sample_ports.h"
#include "uhd_tags.h"

#include <chrono>

namespace gr::tddcal
{
namespace
{

/// A source this many samples ahead of another waits, well before the core would give up on it.
constexpr std::int64_t longest_lead = 1 << 20;

constexpr int half_buffer = 65536; // samples

double unix_time()
{
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

/// The block from which a port's samples first came.
const gr::block* origin(const gr::block* reader, int port)
{
    const gr::block* writer = reader->detail()->input(port)->buffer()->link().get();
    return writer->detail() && writer->detail()->ninputs() > 0 ? origin(writer, 0) : writer;
}

// The runtime ends a sink as soon as an input is empty and done, and then nothing can be published.
// So the last item that was pushed stays unconsumed, until the last round is out.
class signal_stacker_impl : public round_publisher<signal_stacker>
{
public:
    signal_stacker_impl(const core::schedule& plan, const core::stacker_options& options,
                        core::stacker stacker)
        : round_publisher("signal_stacker", sample_ports(stacker.channels())), d_plan(plan),
          d_options(options), d_stacker(std::move(stacker))
    {
        set_tag_propagation_policy(TPP_DONT);
        ask_for_long_buffers();
        listen(ports::invalidate, [this](const pmt::pmt_t& message) {
            d_stacker.invalidate(messages::invalidation_text(message));
            publish_events();
        });
    }

    bool start() override
    {
        // A later run, here or in another process, must not pass for the same epoch.
        d_options.epoch = static_cast<std::uint64_t>(unix_time() * 1e6);
        d_stacker = core::stacker(d_plan, d_options);
        d_restarted = !d_inputs.empty();
        d_inputs.assign(d_stacker.channels(), {});
        for (int port = 0; port < d_stacker.channels(); ++port)
            d_inputs[port].origin = origin(this, port);
        set_relative_rate(1.0);
        return signal_stacker::start();
    }

    bool stop() override
    {
        ask_for_long_buffers();
        return signal_stacker::stop();
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        bool any_ending = false;
        for (int port = 0; port < static_cast<int>(required.size()); ++port) {
            const input& state = d_inputs[port];
            required[port] = state.ended || state.waiting ? 1 : state.pushed + 1;
            any_ending |= !state.ended && remaining(port) == state.pushed;
        }
        if (any_ending)
            std::fill(required.begin(), required.end(), 1);
    }

    int general_work(int /*noutput_items*/, gr_vector_int& available,
                     gr_vector_const_void_star& items, gr_vector_void_star& /*outputs*/) override
    {
        if (std::exchange(d_restarted, false))
            d_stacker.invalidate("the flowgraph was restarted");
        attempt("failed", [&] { feed(available, samples_of(items)); });
        for (int port = 0; port < d_stacker.channels(); ++port) {
            input& state = d_inputs[port];
            state.ended = state.ended || remaining(port) == state.pushed;
            const int used = std::max(state.pushed - 1, 0);
            consume(port, used);
            state.pushed -= used;
        }
        const bool done = finished_reading();
        if (done)
            attempt("failed", [&] { d_stacker.flush(); });
        publish_events();
        choose_who_waits();
        return done ? WORK_DONE : 0;
    }

private:
    struct input {
        int pushed = 0; // of the items that are still in the buffer
        bool ended = false, waiting = false;
        const gr::block* origin = nullptr;
        std::vector<tag_t> tags; // those still to come, the next one last
    };

    /// The runtime sizes a decimator's input buffers to its rate, and long ones halve the cost of
    /// the whole stream path. Once they exist the rate must be 1 again, or the tail would be lost.
    void ask_for_long_buffers() { set_relative_rate(1, half_buffer); }

    /// How many items are left if the writer is done, and -1 if it is not.
    int remaining(int port) const
    {
        const auto reader = detail()->input(port);
        const gr::thread::scoped_lock lock(*reader->mutex());
        return reader->done() ? reader->items_available() : -1;
    }

    /// Once a stream has ended, the others are read until no round can need more of them.
    bool finished_reading() const
    {
        std::int64_t end = -1, others = -1; // how far each lies behind the front
        for (int port = 0; port < d_stacker.channels(); ++port) {
            std::int64_t& furthest = d_inputs[port].ended ? end : others;
            furthest = std::max(furthest, d_stacker.behind(port));
        }
        return end >= 0 && (others < 0 || end - others > d_plan.round_length());
    }

    /// Holding up one port of a source would stall its others, so only whole sources wait.
    void choose_who_waits()
    {
        std::int64_t last = 0;
        for (int port = 0; port < d_stacker.channels(); ++port)
            if (!d_inputs[port].ended)
                last = std::max(last, d_stacker.behind(port));
        for (input& state : d_inputs) {
            state.waiting = last > longest_lead;
            for (int port = 0; state.waiting && port < d_stacker.channels(); ++port)
                if (d_inputs[port].origin == state.origin)
                    state.waiting = last - d_stacker.behind(port) > longest_lead;
        }
    }

    /// Pushes what all inputs have, and more of those that lag, stopping at each tag.
    void feed(const gr_vector_int& available, const gr_complex* const* samples)
    {
        const int channels = d_stacker.channels();
        int common = half_buffer; // the sources refill the other half meanwhile
        for (int port = 0; port < channels; ++port)
            if (const input& state = d_inputs[port]; !state.ended && !state.waiting)
                common = std::min(common, available[port] - state.pushed);

        std::vector<int> goals(channels);
        for (int port = 0; port < channels; ++port) {
            input& state = d_inputs[port];
            const std::int64_t wanted = state.waiting ? 0 : common + d_stacker.behind(port);
            goals[port] =
                static_cast<int>(std::min<std::int64_t>(available[port], state.pushed + wanted));
            get_tags_in_window(state.tags, port, state.pushed, goals[port]);
            std::stable_sort(state.tags.begin(), state.tags.end(),
                             [](const tag_t& a, const tag_t& b) { return a.offset > b.offset; });
        }

        std::vector<const gr_complex*> next(channels);
        std::vector<std::size_t> counts(channels);
        for (bool more = true; more;) {
            int step = std::numeric_limits<int>::max();
            for (int port = 0; port < channels; ++port)
                step = std::min(step, apply_tags(port));
            more = false;
            for (int port = 0; port < channels; ++port) {
                input& state = d_inputs[port];
                next[port] = samples[port] + state.pushed;
                counts[port] = std::min(step, goals[port] - state.pushed);
                state.pushed += static_cast<int>(counts[port]);
                more |= state.pushed < goals[port];
            }
            d_stacker.push(next.data(), counts.data());
        }
    }

    /// Hands over the tags of a port's next sample. Returns the distance to its next tag.
    int apply_tags(int port)
    {
        auto& tags = d_inputs[port].tags;
        const std::uint64_t here = nitems_read(port) + d_inputs[port].pushed;
        if (!tags.empty() && tags.back().offset == here) {
            core::stream_tags said;
            for (; !tags.empty() && tags.back().offset == here; tags.pop_back())
                attempt("bad_tag", [&] { read_tag(tags.back(), said); });
            d_stacker.tag(said, port);
        }
        return tags.empty() ? std::numeric_limits<int>::max()
                            : static_cast<int>(tags.back().offset - here);
    }

    static void read_tag(const tag_t& tag, core::stream_tags& said)
    {
        if (tag.key == uhd::rx_time)
            said.time = {pmt::to_uint64(pmt::tuple_ref(tag.value, 0)),
                         pmt::to_double(pmt::tuple_ref(tag.value, 1))};
        else if (tag.key == uhd::rx_rate)
            said.rate = pmt::to_double(tag.value);
        else if (tag.key == uhd::rx_freq)
            said.carrier = pmt::to_double(tag.value);
        else if (tag.key == tags::calibrated)
            said.is_corrected = pmt::to_bool(tag.value);
    }

    void publish_events()
    {
        for (core::round_event& event : d_stacker.events().take()) {
            event.stamp.unix_time = unix_time();
            if (event.part)
                event.part->round.stamp = event.stamp;
            publish(event);
        }
    }

    core::schedule d_plan;
    core::stacker_options d_options;
    core::stacker d_stacker;
    std::vector<input> d_inputs;
    bool d_restarted = false;
};

} // namespace

signal_stacker::sptr signal_stacker::make(const core::schedule& plan,
                                          const core::stacker_options& options)
{
    return gnuradio::make_block_sptr<signal_stacker_impl>(plan, options,
                                                          core::stacker(plan, options));
}

} // namespace gr::tddcal
