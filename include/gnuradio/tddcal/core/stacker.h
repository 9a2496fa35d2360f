// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/observation.h>
#include <gnuradio/tddcal/core/schedule.h>

#include <array>
#include <map>

namespace gr::tddcal::core
{

struct stacker_options {
    std::vector<int> receivers; ///< the antenna on each channel; empty for all, in order
    radio_setup setup;          ///< what the stream's tags do not say

    /// How many samples apart channels may be, after any time tags. With 0, half a round (up to
    /// 32768) is searched, and a skew above 128 samples gets a warning.
    int max_skew = 0;

    /// An I or Q this large is clipped. With 0, clipping is known by its flat tops and distortion.
    double full_scale = 0;

    bool use_time = true;    ///< false ignores time tags, for drivers that make them up
    std::uint64_t epoch = 0; ///< the first one
};

/// What a source says about the next sample of a channel.
struct stream_tags {
    std::optional<std::pair<std::uint64_t, double>> time; ///< whole and fractional seconds
    std::optional<double> rate;
    std::optional<double> carrier;
    std::optional<bool> is_corrected; ///< whether a calibration is applied to the samples
};

/// An observation, which may hold only some receivers: the others are zero and left out.
struct round_part {
    observation round;
    std::vector<int> receivers;
    std::int64_t start = 0; ///< the sample, on the stream's clock, to which its phases refer
};

/// Figures for setting levels and checking clocks, one per channel.
struct round_levels {
    std::vector<double> peak;             ///< largest I or Q while listening
    std::vector<double> noise_rms;        ///< of a sample in the silent slot
    std::vector<double> clipped;          ///< the share of its links that clipped
    std::vector<double> frequency_offset; ///< Hz, against the median chain; NaN if unmeasured
    matrix<double> link_snr;              ///< (channel, slot), linear, of an entry of Y
};

/// What became of a round, or of the stream.
struct round_event {
    enum outcome {
        accepted, ///< `part` holds the round
        dropped,  ///< a round, or a part of one, was not used
        stale,    ///< a new epoch began, and earlier calibrations no longer hold
        notice,   ///< something was corrected, or rounds are overdue
    };
    static constexpr std::array kind_names{"accepted", "dropped", "stale", "notice"};

    outcome kind = notice;
    std::string reason; ///< a fixed name to count by, such as "lost_samples"
    std::string text;   ///< the cause and the remedy, for the user
    round_stamp stamp;
    round_levels levels; ///< empty unless a round was received
    std::optional<round_part> part;

    /// Of a dropped round: the largest |change of log gain|^2, beyond noise, that its intact links
    /// show since the last accepted round.
    double step_variance = 0;
};

/// Events in order, with running counts.
class event_log
{
public:
    /// Hands over the events since the last call.
    std::vector<round_event> take() { return std::exchange(d_events, {}); }

    /// How often each reason came up. Rounds that were used count as "accepted".
    const std::map<std::string, std::uint64_t>& counts() const { return d_counts; }

    void add(round_event event)
    {
        ++d_counts[event.reason];
        d_events.push_back(std::move(event));
    }

private:
    std::vector<round_event> d_events;
    std::map<std::string, std::uint64_t> d_counts;
};

/// Finds rounds in received streams, and turns the undamaged ones into observations. The result
/// does not depend on how the streams are cut into calls. It is not thread-safe.
class stacker
{
public:
    /// Throws std::invalid_argument for bad options.
    explicit stacker(const schedule& plan, const stacker_options& options = {});
    stacker(stacker&&) noexcept;
    stacker& operator=(stacker&&) noexcept;
    ~stacker();

    int channels() const;

    /// Takes counts[c] samples of each channel c.
    void push(const cf32* const* samples, const std::size_t* counts);

    /// Takes frames that each hold one sample of every channel.
    void push_interleaved(const cf32* frames, std::size_t count);

    /// These apply between the samples pushed so far and the next. Channel -1 stands for all.
    void tag(const stream_tags& tags, int channel = -1);
    void skip(std::uint64_t lost_samples, int channel = -1);

    /// Starts a new epoch, as after a gain change, and forgets the samples that it holds.
    void invalidate(const std::string& why);

    /// Ends the streams, which releases a round that ends with them.
    void flush();

    /// How many samples a channel needs to catch up with the one that is furthest ahead.
    std::int64_t behind(int channel) const;

    event_log& events();

private:
    class engine;
    std::unique_ptr<engine> d_engine;
};

} // namespace gr::tddcal::core
