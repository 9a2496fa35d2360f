// SPDX-License-Identifier: GPL-3.0-or-later
// Frequency offsets and spectrum inversion, link by link.
#pragma once

#include "receiver/reception.h"
#include "receiver/robust.h"
#include "receiver/sync/burst_detector.h"

namespace gr::tddcal::core
{

/// The residual frequency offset that all links share, in cycles per sample, from the phase between
/// the halves of their bursts. It is unambiguous within half a cycle per half burst.
robust::average measure_common_offset(const schedule& plan, const reception& received);

/// A chain that comes after a common offset (cycles per sample) is measured at a frequency that
/// much higher. Where the offset arises is unknown, so the phase that each chain's delay gives
/// over the offset is added to its error.
void add_offset_uncertainty(const schedule& plan, alignment where, const reception& received,
                            const channel_list& channels, double offset, validation_result& result);

/// The offsets of a round's links over the whole range of the FFT, including links that a large
/// offset or an inversion hides from the demodulator.
class carrier_check
{
public:
    /// \param removed_offset What the demodulator removed from `received`, in cycles per sample.
    carrier_check(const schedule& plan, burst_detector& detector, const channel_list& channels,
                  const alignment& where, const reception& received, double removed_offset);

    /// The median over the links, in cycles per sample; empty if none was measured.
    std::optional<double> get_common_offset() const;

    /// Rejects the round if a chain's spectrum is inverted, or the links' offsets differ widely.
    /// \return Whether it did.
    bool diagnose(validation_result& result) const;

private:
    struct link_offset : burst_offset {
        int channel, segment;
    };
    bool diagnose_inversion(validation_result& result) const;
    bool diagnose_spread(validation_result& result) const;

    schedule d_plan;
    std::vector<int> d_receivers;
    std::vector<link_offset> d_links;
};

} // namespace gr::tddcal::core
