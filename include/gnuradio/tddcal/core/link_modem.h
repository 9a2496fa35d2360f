// SPDX-License-Identifier: GPL-3.0-or-later
// OFDM modulation and demodulation of a link's slots, on all channels at once.
#pragma once

#include <gnuradio/tddcal/core/link_format.h>

#include <optional>

namespace gr::tddcal::core
{

struct modulated_slot {
    matrix<cf32> samples; ///< (channels, slot length), guards included
    double scale = 1;     ///< under 1 if all channels were scaled down to stay within full scale
};

/// An unscaled inverse FFT and a cyclic prefix. Throws std::invalid_argument for a wrong shape, or
/// values that are not finite.
/// \param bursts (symbols, carriers) per channel
modulated_slot modulate_slot(const link_format& link, direction slot,
                             const std::vector<matrix<cf32>>& bursts);

/// Cuts one slot per period out of received streams, and demodulates it. Periods start at multiples
/// of the schedule's period on the device's clock, or without times at the first sample.
///
/// Symbol timing comes from the correlation of the cyclic prefixes (van de Beek), within half an
/// FFT of the nominal time. It is common to all antennas on the uplink, and per user on the
/// downlink.
class slot_demodulator
{
public:
    slot_demodulator(link_format link, direction slot);

    int channels() const { return d_samples.rows(); }

    /// Gives the device time of a channel's next sample, as `sample` + `fraction` sample periods.
    void set_time(int channel, std::int64_t sample, double fraction = 0);

    /// Returns how many samples it took: fewer than `count` once that channel's slot is complete.
    std::size_t push(int channel, const cf32* samples, std::size_t count);

    /// (symbols, carriers) per channel, once all channels have a whole slot without a gap.
    std::optional<std::vector<matrix<cf32>>> take_bursts();

private:
    struct channel_state {
        std::int64_t time = 0; // of the next sample
        double fraction = 0;
        int filled = 0;
    };

    void select_slot(std::int64_t earliest);
    int find_timing(int first_channel, int end_channel) const;

    link_format d_link;
    direction d_slot;
    std::int64_t d_offset, d_start; // of the slot in a period, and of the one being collected
    matrix<cf32> d_samples;
    std::vector<channel_state> d_channels;
};

} // namespace gr::tddcal::core
