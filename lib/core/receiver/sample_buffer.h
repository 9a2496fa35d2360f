// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <cstdint>
#include <deque>

namespace gr::tddcal::core
{

/// The recent samples of one channel, by position, with the positions where some were lost.
class sample_buffer
{
public:
    static constexpr int page_size = 16384;

    std::int64_t end() const { return d_end - d_shift; }
    std::int64_t held() const { return static_cast<std::int64_t>(d_pages.size()) * page_size; }

    /// Positions are the stream's own, less this: the delay that has been found on the channel.
    std::int64_t shift() const { return d_shift; }
    void add_shift(std::int64_t delay) { d_shift += delay; }

    void append(const cf32* samples, int count, bool past_caches);

    /// Each frame has one sample of every channel.
    static void append_interleaved(std::vector<sample_buffer>& channels, const cf32* frames,
                                   int count);

    /// Marks a break before the next sample. With 0, its length is unknown. Going back is allowed
    /// only while the buffer is empty.
    void jump(std::int64_t samples);

    void discard_before(std::int64_t position);

    /// Points at the samples, which are zero where there are none. It may use `scratch`.
    const cf32* read(std::int64_t first, int count, std::vector<cf32>& scratch) const;

    /// Points at the samples if they are held in one piece.
    const cf32* find(std::int64_t first, int count) const;

    /// Whether [first, last) is all there, without a break.
    bool intact(std::int64_t first, std::int64_t last) const;

    /// The first position at or after this one that holds a sample, or end().
    std::int64_t next_sample(std::int64_t position) const;

private:
    struct page {
        std::int64_t first = 0;
        bool after_break = false;
        int size = 0;
        std::vector<cf32> samples; // always page_size of them
        std::int64_t end() const { return first + size; }
    };
    page& open_page();       // the last one, with room left
    cf32* extend(int count); // that page; the caller writes the new samples
    std::deque<page>::const_iterator page_reaching(std::int64_t own_position) const;

    std::deque<page> d_pages;
    std::vector<std::vector<cf32>> d_spare;
    std::int64_t d_end = 0, d_shift = 0;
    bool d_broken = false;
};

using channel_list = std::vector<sample_buffer>;

} // namespace gr::tddcal::core
