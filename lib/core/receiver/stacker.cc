// SPDX-License-Identifier: GPL-3.0-or-later
// The stacker's account of its streams: their clocks, gaps, tuning and epochs.
#include <gnuradio/tddcal/core/stacker.h>

#include <gnuradio/tddcal/core/bursts.h>

#include "frame_synchronizer.h"
#include "refuse.h"
#include "round_watchdog.h"

#include <numeric>

namespace gr::tddcal::core
{
namespace
{
constexpr std::size_t cached_samples = 1 << 22; // 32 MB
constexpr std::size_t step_length = 8192;       // samples of a push; keeps the buffers small

stacker_options complete_options(const schedule& plan, stacker_options options)
{
    const int antennas = plan.antennas();
    if (options.receivers.empty()) {
        options.receivers.resize(antennas);
        std::iota(options.receivers.begin(), options.receivers.end(), 0);
    }
    std::vector<bool> named(antennas);
    for (const int antenna : options.receivers) {
        if (antenna < 0 || antenna >= antennas || named[antenna])
            refuse("the receivers name antenna {}; name each of 0 to {} at most once", antenna,
                   antennas - 1);
        named[antenna] = true;
    }
    const auto half_round = static_cast<int>(plan.round_length() / 2);
    if (options.max_skew < 0 || options.max_skew > half_round)
        refuse("max_skew is {}; choose up to {}, which is half a round", options.max_skew,
               half_round);
    if (!(options.full_scale >= 0))
        refuse("full_scale is {}; give the largest I or Q, or 0 if unknown", options.full_scale);
    const radio_setup& setup = options.setup;
    for (const auto& [name, size] : {std::pair{"antenna_map", setup.antenna_map.size()},
                                     std::pair{"tx_gain_db", setup.tx_gain_db.size()},
                                     std::pair{"rx_gain_db", setup.rx_gain_db.size()}})
        if (size != 0 && size != named.size())
            refuse("{} has {} entries; give one for each of the {} antennas, or none", name, size,
                   antennas);
    options.setup.sample_rate = setup.sample_rate.value_or(plan.sample_rate());
    if (!is_same_rate(*setup.sample_rate, plan.sample_rate()))
        refuse("the sample rate is {} but the schedule's is {}; use the schedule that was sent",
               *setup.sample_rate, plan.sample_rate());
    return options;
}

/// The state that a channel's tags have set.
struct source_state {
    bool timed = false;
    std::int64_t clock_offset = 0; // its device time, in samples, less its position in the stream
    int jumps = 0;
    std::optional<double> rate, carrier;
};

} // namespace

class stacker::engine
{
public:
    engine(const schedule& plan, const stacker_options& options)
        : channels(options.receivers.size()), d_plan(plan), d_options(options),
          d_synchronizer(plan, options), d_watchdog(plan), d_sources(channels.size()),
          d_fractions(channels.size())
    {
    }

    channel_list channels;
    event_log log;

    void push(const cf32* const* samples, const std::size_t* counts)
    {
        const bool past_caches = d_plan.round_length() * channels.size() > cached_samples;
        in_steps(*std::max_element(counts, counts + channels.size()), [&](std::size_t done) {
            for (std::size_t c = 0; c < channels.size(); ++c)
                if (done < counts[c])
                    channels[c].append(samples[c] + done, next_step(done, counts[c]), past_caches);
        });
    }

    void push_interleaved(const cf32* frames, std::size_t count)
    {
        in_steps(count, [&](std::size_t done) {
            sample_buffer::append_interleaved(channels, frames + done * channels.size(),
                                              next_step(done, count));
        });
    }

    void tag(const stream_tags& tags, int channel)
    {
        source_state& source = d_sources[channel];
        const bool repeated_rate = tags.rate && source.rate == tags.rate;
        if (tags.rate && *tags.rate > 0 && std::isfinite(*tags.rate)) {
            if (!is_same_rate(*tags.rate, source.rate.value_or(d_plan.sample_rate()))) {
                start_epoch("rate_changed", fmt::format("the sample rate is now {} (the schedule's "
                                                        "is {})",
                                                        *tags.rate, d_plan.sample_rate()));
                source.timed = false;
            }
            source.rate = tags.rate;
        }
        if (tags.carrier && std::isfinite(*tags.carrier)) {
            const auto before = source.carrier ? source.carrier : d_options.setup.carrier;
            if (d_started && before && !is_same_carrier(*before, *tags.carrier))
                start_epoch(
                    "retuned",
                    fmt::format("the radio was retuned from {} to {} Hz", *before, *tags.carrier),
                    frame_synchronizer::change::tuning);
            source.carrier = tags.carrier;
        }
        if (tags.is_corrected && *tags.is_corrected != d_is_corrected) {
            advance(true);
            discard_all();
            d_synchronizer.reset_after(frame_synchronizer::change::chains);
            d_is_corrected = *tags.is_corrected;
        }
        if (tags.time && d_options.use_time)
            set_time(*tags.time, channel);
        else if (repeated_rate) // some drivers give no other sign of an overflow
            channels[channel].jump(0);
    }

    void start_epoch(const char* reason, const std::string& text,
                     frame_synchronizer::change what = frame_synchronizer::change::streams)
    {
        // A message does not say since which sample it holds, as a tag does.
        const bool use_held = what != frame_synchronizer::change::chains;
        if (use_held)
            advance(true);
        discard_all();
        d_synchronizer.reset_after(what);
        // A retune is tagged on every channel; increment the epoch once.
        if (std::exchange(d_epoch_is_fresh, true) && use_held)
            return;
        ++d_options.epoch;
        report(round_event::stale, reason, text);
    }

    void flush()
    {
        advance(true);
        discard_all();
        d_synchronizer.rewind();
    }

private:
    static int next_step(std::size_t done, std::size_t count)
    {
        return static_cast<int>(std::min(step_length, count - done));
    }

    /// Calls append(done) for each step of a push, and searches for rounds after each.
    template <typename Append>
    void in_steps(std::size_t count, Append append)
    {
        if (count > 0 && !std::exchange(d_started, true))
            share_clock();
        for (std::size_t done = 0; done < count; done += step_length) {
            append(done);
            const bool overfull = std::any_of(channels.begin(), channels.end(), [&](auto& channel) {
                return channel.held() > 4 * d_plan.round_length() + (1 << 22);
            });
            d_epoch_is_fresh = false;
            advance(false);
            if (overfull)
                align_by_sample_count("the channels are too far apart in time to be aligned");
        }
    }

    std::int64_t own_end(std::size_t channel) const
    {
        return channels[channel].end() + channels[channel].shift();
    }

    void discard_all()
    {
        for (sample_buffer& channel : channels)
            channel.discard_before(channel.end());
    }

    void report(round_event::outcome kind, const char* reason, const std::string& text)
    {
        const double seconds = static_cast<double>(channels[0].end()) / d_plan.sample_rate();
        d_watchdog.add_event({kind, reason, text, {d_index, d_options.epoch, seconds, 0}, {}, {}},
                             log);
    }

    /// Makes an empty channel's next sample coincide with `position`, whatever its clock says.
    void move_clock(std::size_t channel, std::int64_t position)
    {
        d_sources[channel].clock_offset += own_end(channel) - position;
        channels[channel].jump(position - own_end(channel));
        d_fractions[channel] = 0;
    }

    /// Channels without a time, or with an unrelated one, are taken to start with the first.
    void share_clock()
    {
        const auto first = std::find_if(d_sources.begin(), d_sources.end(),
                                        [](const source_state& source) { return source.timed; });
        if (first == d_sources.end())
            return;
        const std::int64_t start = own_end(first - d_sources.begin());
        for (std::size_t c = 0; c < channels.size(); ++c)
            if (!d_sources[c].timed ||
                std::abs(static_cast<double>(own_end(c) - start)) >
                    time_tag_rules::max_start_offset_s * d_plan.sample_rate())
                move_clock(c, start);
    }

    void align_by_sample_count(const std::string& why)
    {
        start_epoch("time_ignored", why + "; rounds are now found by correlation alone. Give all "
                                          "radios one time, from a shared PPS");
        for (std::size_t c = 0; c < channels.size(); ++c) {
            channels[c].add_shift(-channels[c].shift());
            move_clock(c, own_end(0));
        }
        d_options.use_time = false;
    }

    void set_time(const std::pair<std::uint64_t, double>& time, int channel)
    {
        source_state& source = d_sources[channel];
        const auto position = device_time{time.first, time.second}.to_position(
            source.rate.value_or(d_plan.sample_rate()));
        if (!position)
            return;
        if (!std::exchange(source.timed, true) && d_started) {
            source.clock_offset = position->index - own_end(channel);
            return;
        }
        const std::int64_t ahead = position->index - (own_end(channel) + source.clock_offset);
        const std::int64_t jump = ahead + std::llround(position->fraction - d_fractions[channel]);
        if (jump == 0 && d_started)
            return;
        if (d_started) {
            source.jumps += jump < 0 ? time_tag_rules::backward_jump_score : 1;
            if (source.jumps > time_tag_rules::max_jump_score)
                return align_by_sample_count("the time tags keep jumping");
            if (jump < 0)
                start_epoch("restarted", "the radio's time went back, so it was restarted");
        }
        channels[channel].jump(jump);
        d_fractions[channel] = static_cast<double>(ahead - jump) + position->fraction;
    }

    /// Why no round of these streams can be used, if so.
    void check_tuning(round_event& event) const
    {
        for (const source_state& source : d_sources) {
            const auto& first = d_sources.front().carrier;
            if (source.rate && !is_same_rate(*source.rate, d_plan.sample_rate())) {
                event.reason = "wrong_rate";
                event.text = fmt::format("the stream's rate is {} but the schedule's is {}; make "
                                         "them agree",
                                         *source.rate, d_plan.sample_rate());
            } else if (source.carrier && first && !is_same_carrier(*source.carrier, *first)) {
                event.reason = "tuned_apart";
                event.text = fmt::format("the channels are tuned to {} and {} Hz; tune them alike",
                                         *first, *source.carrier);
            } else {
                continue;
            }
            event.kind = round_event::dropped;
            event.part.reset();
        }
    }

    /// A correction that begins after a round was accepted may have come from that round. Solving
    /// such pilots would give f = 1, and applying that would undo the correction.
    void check_feedback(round_event& event)
    {
        d_has_uncorrected_round |= event.part && !d_is_corrected;
        if (!d_is_corrected || !d_has_uncorrected_round || event.reason == "lost_samples")
            return;
        event.kind = round_event::dropped;
        event.reason = "corrected_pilots";
        event.text =
            "the pilots pass through Apply Calibration, so they no longer show the chains; "
            "connect the Signal Stacker before it";
        event.part.reset();
    }

    void advance(bool ending)
    {
        for (round_event& event : d_synchronizer.advance(channels, d_fractions, ending)) {
            event.stamp.epoch = d_options.epoch;
            event.stamp.index = d_index;
            if (event.kind != round_event::notice) {
                ++d_index;
                check_tuning(event);
                check_feedback(event);
            }
            if (event.part) {
                event.part->round.stamp = event.stamp;
                radio_setup& setup = event.part->round.setup = d_options.setup;
                for (source_state& source : d_sources) {
                    setup.carrier = source.carrier ? source.carrier : setup.carrier;
                    source.jumps = 0;
                }
            }
            d_unlocked_rounds = event.reason == "no_shared_reference" ? d_unlocked_rounds + 1 : 0;
            const std::string text = event.text;
            d_watchdog.add_event(std::move(event), log);
            if (d_unlocked_rounds == 2) { // the phases run apart, so no earlier calibration holds
                ++d_options.epoch;
                report(round_event::stale, "reference_lost", text);
            }
        }
        const double now_s =
            static_cast<double>(d_synchronizer.get_earliest_start()) / d_plan.sample_rate();
        d_watchdog.check_time({d_index, d_options.epoch, now_s, 0}, log);
    }

    schedule d_plan;
    stacker_options d_options;
    frame_synchronizer d_synchronizer;
    round_watchdog d_watchdog;
    std::vector<source_state> d_sources;
    std::vector<double> d_fractions;
    std::uint64_t d_index = 0, d_unlocked_rounds = 0;
    bool d_started = false, d_epoch_is_fresh = false;
    bool d_is_corrected = false, d_has_uncorrected_round = false;
};

namespace
{
/// The channels that an index stands for, as a range.
std::pair<int, int> get_channel_range(int channel, int channels)
{
    if (channel < -1 || channel >= channels)
        refuse("there is no channel {}; give 0 to {}, or -1 for all", channel, channels - 1);
    return channel < 0 ? std::pair{0, channels} : std::pair{channel, channel + 1};
}
} // namespace

stacker::stacker(const schedule& plan, const stacker_options& options)
    : d_engine(std::make_unique<engine>(plan, complete_options(plan, options)))
{
}

stacker::stacker(stacker&&) noexcept = default;
stacker& stacker::operator=(stacker&&) noexcept = default;
stacker::~stacker() = default;

int stacker::channels() const { return static_cast<int>(d_engine->channels.size()); }
event_log& stacker::events() { return d_engine->log; }
void stacker::flush() { d_engine->flush(); }
void stacker::invalidate(const std::string& why)
{
    d_engine->start_epoch("invalidated", why, frame_synchronizer::change::chains);
}

void stacker::push(const cf32* const* samples, const std::size_t* counts)
{
    d_engine->push(samples, counts);
}

void stacker::push_interleaved(const cf32* frames, std::size_t count)
{
    d_engine->push_interleaved(frames, count);
}

void stacker::tag(const stream_tags& tags, int channel)
{
    for (auto [next, end] = get_channel_range(channel, channels()); next < end; ++next)
        d_engine->tag(tags, next);
}

void stacker::skip(std::uint64_t lost_samples, int channel)
{
    if (lost_samples > std::uint64_t{1} << 50)
        refuse("a gap of {} samples exceeds the maximum of 2^50", lost_samples);
    for (auto [next, end] = get_channel_range(channel, channels()); next < end; ++next)
        d_engine->channels[next].jump(static_cast<std::int64_t>(lost_samples));
}

std::int64_t stacker::behind(int channel) const
{
    std::int64_t furthest = d_engine->channels.at(channel).end();
    for (const sample_buffer& other : d_engine->channels)
        furthest = std::max(furthest, other.end());
    return furthest - d_engine->channels[channel].end();
}

} // namespace gr::tddcal::core
