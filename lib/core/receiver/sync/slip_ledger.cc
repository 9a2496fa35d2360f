// SPDX-License-Identifier: GPL-3.0-or-later
#include "slip_ledger.h"

#include "receiver/band.h"
#include "receiver/robust.h"

#include <fmt/format.h>

namespace gr::tddcal::core
{

slip_ledger::slip_ledger(const schedule& plan)
    : d_plan(plan), d_slipped(plan.antennas()), d_ambiguous(plan.antennas()),
      d_delays_s(plan.antennas(), NAN)
{
}

void slip_ledger::remove_slip(int receiver, std::int64_t samples, observation& round) const
{
    delay_receiver(d_plan, round.y.data(), receiver, static_cast<double>(samples));
    round.delay[receiver] -= static_cast<double>(samples) / d_plan.sample_rate();
}

bool slip_ledger::has_slipped() const
{
    return std::any_of(d_slipped.begin(), d_slipped.end(),
                       [](std::int64_t count) { return count != 0; });
}

void slip_ledger::undo(observation& round) const
{
    for (int receiver = 0; receiver < d_plan.antennas(); ++receiver)
        if (d_slipped[receiver] != 0)
            remove_slip(receiver, d_slipped[receiver], round);
}

void slip_ledger::add_warnings(observation& round) const
{
    for (int receiver = 0; receiver < d_plan.antennas(); ++receiver) {
        if (d_slipped[receiver] != 0)
            round.warnings.push_back(
                {cause::sample_slip, receiver, -1, -1, -1,
                 fmt::format(
                     "Receiver {} slipped against the others by {} samples, so f holds for "
                     "only one of its alignments. Restart the stream to align the channels.",
                     receiver, d_slipped[receiver])});
        if (d_ambiguous[receiver] != 0) {
            round.ambiguous_slip_s.resize(d_plan.antennas());
            round.ambiguous_slip_s[receiver] +=
                static_cast<double>(d_ambiguous[receiver]) / d_plan.sample_rate();
        }
    }
}

/// The subcarriers give a slip modulo the FFT size. The multiples come from the rough delays, which
/// follow the frame timing to within an eighth of the FFT size.
void slip_ledger::resolve_fft_ambiguity(const observation& round, const std::vector<bool>& has_link,
                                        std::vector<std::int64_t>& lost) const
{
    const int size = d_plan.options().fft_size;
    std::vector<int> receivers;
    std::vector<double> gained; // samples that `lost` does not explain
    for (int receiver = 0; receiver < d_plan.antennas(); ++receiver)
        if (has_link[receiver] && !std::isnan(d_delays_s[receiver])) {
            receivers.push_back(receiver);
            gained.push_back((d_delays_s[receiver] - round.delay[receiver]) * d_plan.sample_rate() +
                             static_cast<double>(lost[receiver]));
        }
    const double common = robust::median(gained);
    for (std::size_t index = 0; index < receivers.size(); ++index)
        if (const double residual = common - gained[index];
            std::abs(std::remainder(residual, size)) <= size / 8.0)
            lost[receivers[index]] += size * std::llround(residual / size);
}

std::vector<slip> slip_ledger::record(observation& round, std::vector<std::int64_t> lost,
                                      const std::vector<int>& receivers,
                                      const std::vector<bool>& has_link)
{
    resolve_fft_ambiguity(round, has_link, lost);

    // Only differences are measured. Most receivers are taken to be aligned, and of two equal sets
    // the one that lost samples has slipped.
    std::vector<std::int64_t> gained(receivers.size());
    std::transform(receivers.begin(), receivers.end(), gained.begin(),
                   [&](int receiver) { return -lost[receiver]; });
    const std::int64_t common = robust::median(gained);

    std::vector<slip> slips;
    for (const int receiver : receivers) {
        const std::int64_t samples = lost[receiver] + common;
        if (samples != 0)
            remove_slip(receiver, samples, round);
        if (samples % d_plan.options().fft_size != 0)
            slips.push_back({receiver, samples});
        if (has_link[receiver])
            d_delays_s[receiver] = round.delay[receiver];
        d_slipped[receiver] += samples;
        if (d_slipped[receiver] == 0) // a return to the first alignment confirms it
            d_ambiguous[receiver] = 0;
        else if (!d_follows_damage)
            d_ambiguous[receiver] += samples;
    }
    d_follows_damage = false;
    add_warnings(round);
    return slips;
}

} // namespace gr::tddcal::core
