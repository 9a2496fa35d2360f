// SPDX-License-Identifier: GPL-3.0-or-later
#include "sample_buffer.h"

#include "kernels.h"

#include <algorithm>
#include <utility>

namespace gr::tddcal::core
{

sample_buffer::page& sample_buffer::open_page()
{
    if (d_pages.empty() || d_broken || d_pages.back().size == page_size) {
        if (d_spare.empty())
            d_spare.emplace_back(page_size);
        d_pages.push_back({d_end, std::exchange(d_broken, false), 0, std::move(d_spare.back())});
        d_spare.pop_back();
    }
    return d_pages.back();
}

cf32* sample_buffer::extend(int count)
{
    page& target = d_pages.back();
    d_end += count;
    target.size += count;
    return target.samples.data() + target.size - count;
}

void sample_buffer::append(const cf32* samples, int count, bool past_caches)
{
    for (int taken = 0; count > 0; samples += taken, count -= taken) {
        taken = std::min(count, page_size - open_page().size);
        kernels::copy(samples, extend(taken), taken, past_caches);
    }
}

void sample_buffer::append_interleaved(channel_list& channels, const cf32* frames, int count)
{
    const int width = static_cast<int>(channels.size());
    const int cached = std::max(2048 / width / 16 * 16, 32); // frames that fit the first cache
    std::vector<cf32*> destinations(width);
    for (int taken = 0; count > 0; frames += std::ptrdiff_t{taken} * width, count -= taken) {
        taken = std::min(count, cached);
        for (sample_buffer& channel : channels)
            taken = std::min(taken, page_size - channel.open_page().size);
        for (int c = 0; c < width; ++c)
            destinations[c] = channels[c].extend(taken);
        kernels::transpose(frames, taken, width, destinations.data());
    }
}

void sample_buffer::jump(std::int64_t samples)
{
    d_end += samples;
    d_broken = true;
}

void sample_buffer::discard_before(std::int64_t position)
{
    while (!d_pages.empty() && d_pages.front().end() - d_shift <= position) {
        d_spare.push_back(std::move(d_pages.front().samples));
        d_pages.pop_front();
    }
}

std::deque<sample_buffer::page>::const_iterator
sample_buffer::page_reaching(std::int64_t own_position) const
{
    // Unless samples were lost, the pages are full and follow each other.
    const std::int64_t index = d_pages.empty() ? -1 : (own_position - d_pages[0].first) / page_size;
    if (index >= 0 && index < static_cast<std::int64_t>(d_pages.size()))
        if (const auto held = d_pages.begin() + index;
            held->first <= own_position && own_position < held->end())
            return held;
    return std::partition_point(d_pages.begin(), d_pages.end(),
                                [&](const page& held) { return held.end() <= own_position; });
}

const cf32* sample_buffer::read(std::int64_t first, int count, std::vector<cf32>& scratch) const
{
    if (const cf32* whole = find(first, count))
        return whole;

    first += d_shift;
    const std::int64_t last = first + count;
    scratch.resize(std::max<std::size_t>(scratch.size(), count));
    cf32* out = scratch.data();
    for (auto held = page_reaching(first); held != d_pages.end() && held->first < last; ++held) {
        const std::int64_t from = std::max(first, held->first);
        std::fill(out, scratch.data() + (from - first), cf32());
        out = std::copy_n(held->samples.data() + (from - held->first),
                          std::min(last, held->end()) - from, scratch.data() + (from - first));
    }
    std::fill(out, scratch.data() + count, cf32());
    return scratch.data();
}

const cf32* sample_buffer::find(std::int64_t first, int count) const
{
    first += d_shift;
    const auto held = page_reaching(first);
    return held != d_pages.end() && held->first <= first && first + count <= held->end()
               ? held->samples.data() + (first - held->first)
               : nullptr;
}

bool sample_buffer::intact(std::int64_t first, std::int64_t last) const
{
    auto held = page_reaching(first + d_shift);
    if (held == d_pages.end() || held->first > first + d_shift)
        return false;
    while (held->end() < last + d_shift)
        if (++held == d_pages.end() || held->after_break)
            return false;
    return true;
}

std::int64_t sample_buffer::next_sample(std::int64_t position) const
{
    const auto held = page_reaching(position + d_shift);
    return std::max(position, held == d_pages.end() ? end() : held->first - d_shift);
}

} // namespace gr::tddcal::core
