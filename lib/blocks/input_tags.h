// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/bursts.h>
#include <gnuradio/tddcal/core/radio_setup.h>

#include <pmt/pmt.h>

namespace gr::tddcal
{

/// What the tags on a block's inputs have said about the radios so far.
class input_tags
{
public:
    explicit input_tags(int port_count) : d_tunings(port_count), d_times(port_count) {}

    /// Whether read() uses tags with this key.
    static bool is_known_key(const pmt::pmt_t& key);

    /// Reads a tag. One with an unknown key or a value of the wrong type is ignored.
    /// \return How it differs from that port's earlier tags; empty if it does not.
    std::string read(int port, const pmt::pmt_t& key, const pmt::pmt_t& value);

    /// `declared`, with its carrier and rate replaced by those of the latest tags.
    core::radio_setup get_setup(core::radio_setup declared) const;

    /// Why a calibration made with `saved` does not hold for some port; empty if it holds for all.
    std::string get_mismatch(const core::radio_setup& saved) const;

    /// Per port, the fraction of a sample, in seconds, by which its samples were taken after those
    /// of the first port with a time. It is 0 without a time, or with one on an unrelated clock.
    std::vector<double> get_sampling_delays_s(double sample_rate) const;

private:
    core::radio_setup d_latest;
    std::vector<core::radio_setup> d_tunings;
    std::vector<std::optional<core::device_time>> d_times; // of any of each port's samples
    std::vector<bool> d_is_on_shared_clock = std::vector<bool>(d_times.size());
};

} // namespace gr::tddcal
