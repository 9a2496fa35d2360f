// SPDX-License-Identifier: GPL-3.0-or-later
#include "streams.h"

#include <algorithm>
#include <utility>

namespace gr::tddcal::core
{

streams::streams(int antennas, const simulator_options& options, double pilot_rms)
    : d_keyed(antennas), d_to_lose(antennas), d_ready(antennas)
{
    for (int antenna = 0; antenna < antennas; ++antenna) {
        tx.emplace_back(options, 2 * antenna, pilot_rms);
        rx.emplace_back(options, 2 * antenna + 1, pilot_rms);
    }
}

streams::change& streams::change_now()
{
    if (d_changes.empty() || d_changes.back().position != d_written)
        d_changes.push_back({d_written, {}, std::vector<std::size_t>(rx.size())});
    return d_changes.back();
}

void streams::impair(const std::vector<radio_impairments>& radios)
{
    for (std::size_t antenna = 0; antenna < tx.size(); ++antenna)
        tx[antenna].settings = radios[antenna].tx;
    change_now().radios = radios;
}

void streams::lose(std::size_t count, int antenna)
{
    auto& lost = change_now().lost;
    for (int each = 0; each < static_cast<int>(lost.size()); ++each)
        if (antenna == each || antenna == -1)
            lost[each] += count;
}

void streams::apply_changes()
{
    if (d_changes.empty() || d_changes.front().position != d_received)
        return;
    const change& due = d_changes.front();
    for (std::size_t antenna = 0; antenna < rx.size(); ++antenna) {
        if (!due.radios.empty())
            rx[antenna].settings = due.radios[antenna].rx;
        d_to_lose[antenna] += due.lost[antenna];
    }
    d_changes.pop_front();
}

void streams::write(const cf32* const* samples, std::size_t count, const std::uint8_t* const* keyed)
{
    if (d_block.empty()) {
        d_block = matrix<cf32>(static_cast<int>(tx.size()), air->block());
        d_lead = air->delay();
    }
    for (std::size_t done = 0; done < count;) {
        const auto run = std::min<std::size_t>(count - done, d_block.cols() - d_filled);
        for (int antenna = 0; antenna < d_block.rows(); ++antenna) {
            cf32* sent = d_block.row(antenna) + d_filled;
            std::copy_n(samples[antenna] + done, run, sent);
            auto& marks = d_keyed[antenna];
            marks.resize(marks.size() + run);
            std::uint8_t* fresh = &marks[marks.size() - run];
            if (keyed != nullptr)
                std::copy_n(keyed[antenna] + done, run, fresh);
            else
                std::transform(sent, sent + run, fresh,
                               [](cf32 x) { return std::abs(x.real()) + std::abs(x.imag()) != 0; });
            tx[antenna].transmit(sent, run);
        }
        done += run;
        d_written += run;
        d_filled += static_cast<int>(run);
        if (d_filled == d_block.cols())
            finish_block();
    }
}

void streams::finish_block()
{
    air->run(d_block);
    d_filled = 0;
    for (int first = std::exchange(d_lead, 0); first < d_block.cols() && d_received < d_written;) {
        apply_changes();
        const std::uint64_t until = d_changes.empty() ? d_written : d_changes.front().position;
        const auto run = std::min<std::size_t>(d_block.cols() - first, until - d_received);
        receive(first, run);
        first += static_cast<int>(run);
    }
}

void streams::receive(int first, std::size_t count)
{
    for (int antenna = 0; antenna < d_block.rows(); ++antenna) {
        cf32* heard = d_block.row(antenna) + first;
        rx[antenna].receive(heard, count, antenna, d_keyed);
        const std::size_t lost = std::min(d_to_lose[antenna], count);
        d_to_lose[antenna] -= lost;
        d_ready[antenna].insert(d_ready[antenna].end(), heard + lost, heard + count);
    }
    for (auto& marks : d_keyed)
        marks.erase(marks.begin(), marks.begin() + static_cast<std::ptrdiff_t>(count));
    d_received += count;
}

void streams::flush()
{
    if (d_received == d_written)
        return;
    while (d_received < d_written) {
        for (int antenna = 0; antenna < d_block.rows(); ++antenna)
            std::fill_n(d_block.row(antenna) + d_filled, d_block.cols() - d_filled, 0);
        finish_block();
    }
    d_lead = air->delay();
}

std::size_t streams::available() const
{
    std::size_t least = d_ready.front().size();
    for (const auto& ready : d_ready)
        least = std::min(least, ready.size());
    return least - d_taken;
}

void streams::read(cf32* const* samples, std::size_t count)
{
    for (std::size_t antenna = 0; antenna < d_ready.size(); ++antenna)
        std::copy_n(d_ready[antenna].data() + d_taken, count, samples[antenna]);
    d_taken += count;
    if (d_taken < available()) // moving the rest only now keeps many small reads linear
        return;
    for (auto& ready : d_ready)
        ready.erase(ready.begin(), ready.begin() + static_cast<std::ptrdiff_t>(d_taken));
    d_taken = 0;
}

} // namespace gr::tddcal::core
