// SPDX-License-Identifier: GPL-3.0-or-later
#include "../core/refuse.h"
#include "apply_calibration_base.h"
#include "module_tags.h"
#include "sample_ports.h"

#include <volk/volk.h>
#include <volk/volk_alloc.hh>

#include <cmath>

namespace gr::tddcal
{
namespace
{

class apply_to_stream : public apply_calibration_base
{
public:
    apply_to_stream(core::stream_corrector filters, const apply_options& options)
        : gr::sync_block("apply_calibration", sample_ports(filters.antennas()),
                         sample_ports(filters.antennas())),
          apply_calibration_base(filters.antennas(), options), d_filters(std::move(filters))
    {
        d_filters.unload(options.mute_uncalibrated);
        declare_sample_delay(d_filters.delay());
    }

    int delay() const override { return d_filters.delay(); }

private:
    double load(const core::estimate& calibration, const core::radio_setup& stream) override
    {
        d_filters.load(calibration, stream);
        return d_filters.gain();
    }

    void unload() override { d_filters.unload(d_options.mute_uncalibrated); }
    void bypass(std::int64_t sample_count) override { d_filters.bypass(sample_count); }

    void correct(const gr_complex* const* in, gr_complex* const* out, int count) override
    {
        d_filters.process(in, out, count);
        d_limited = d_filters.limited();
    }

    core::stream_corrector d_filters;
};

/// Multiplies subcarriers by weights: in one vector per antenna, or with no ports in PDUs.
class apply_on_grid : public apply_calibration_base
{
public:
    apply_on_grid(int antennas, const std::vector<double>& frequencies,
                  const apply_options& options, bool pdus)
        : gr::sync_block("apply_calibration",
                         sample_ports(pdus ? 0 : antennas, static_cast<int>(frequencies.size())),
                         sample_ports(pdus ? 0 : antennas, static_cast<int>(frequencies.size()))),
          apply_calibration_base(antennas, options), d_frequencies(frequencies), d_pdus(pdus),
          d_span(frequencies.size() * (pdus ? 1 : (shortest_span - 1) / frequencies.size() + 1)),
          d_weights(antennas * d_span, options.mute_uncalibrated ? 0 : 1)
    {
        if (!pdus)
            return;
        message_port_register_out(d_pdu_port);
        listen(d_pdu_port, [this](const pmt::pmt_t& pdu) { correct_pdu(pdu); });
    }

private:
    double load(const core::estimate& calibration, const core::radio_setup& /*stream*/) override
    {
        const core::weights fresh = core::weights_for(calibration, d_frequencies, d_options.side);
        const int size = fresh.values.cols(), span = static_cast<int>(d_span);
        for (int antenna = 0; antenna < d_antennas; ++antenna)
            for (int k = 0; k < span; ++k)
                d_weights[d_pdus ? k * d_antennas + antenna : antenna * span + k] =
                    fresh.values(antenna, k % size);
        return fresh.gain;
    }

    void unload() override
    {
        std::fill(d_weights.begin(), d_weights.end(), d_options.mute_uncalibrated ? 0 : 1);
    }

    static void multiply(const gr_complex* in, gr_complex* out, std::size_t count,
                         const gr_complex* weights, std::size_t span)
    {
        for (std::size_t at = 0; at < count; at += span)
            volk_32fc_x2_multiply_32fc(out + at, in + at, weights, std::min(span, count - at));
    }

    void correct(const gr_complex* const* in, gr_complex* const* out, int count) override
    {
        for (int antenna = 0; antenna < d_antennas; ++antenna)
            multiply(in[antenna], out[antenna], count * d_frequencies.size(),
                     &d_weights[antenna * d_span], d_span);
    }

    void correct_pdu(const pmt::pmt_t& pdu)
    {
        if (!pmt::is_pdu(pdu) || !pmt::is_c32vector(pmt::cdr(pdu)))
            core::refuse("a channel estimate must be a PDU of complex64 values");
        std::size_t length = 0;
        const gr_complex* in = pmt::c32vector_elements(pmt::cdr(pdu), length);
        if (length == 0 || length % d_weights.size() != 0)
            core::refuse("the PDU has {} values; it must hold whole arrays of {} subcarriers x {} "
                         "antennas",
                         length, d_frequencies.size(), d_antennas);
        const pmt::pmt_t data = pmt::make_c32vector(length, 0);
        std::unique_lock lock(d_lock);
        for (pmt::pmt_t rest = pmt::car(pdu); pmt::is_pair(rest); rest = pmt::cdr(rest))
            if (pmt::is_pair(pmt::car(rest)) && input_tags::is_known_key(pmt::caar(rest)))
                obey_tag(0, pmt::caar(rest), pmt::cdar(rest));
        multiply(in, pmt::c32vector_writable_elements(data, length), length, d_weights.data(),
                 d_weights.size());
        const pmt::pmt_t state = pmt::from_bool(calibrated());
        lock.unlock();
        message_port_pub(d_pdu_port,
                         pmt::cons(pmt::dict_add(pmt::car(pdu), tags::calibrated, state), data));
    }

    static constexpr std::size_t shortest_span = 512;
    const pmt::pmt_t d_pdu_port = pmt::mp("pdus");
    const std::vector<double> d_frequencies;
    const bool d_pdus;
    const std::size_t d_span; // weights per antenna: short vectors are repeated, to save calls
    volk::vector<gr_complex> d_weights; // in the order of the data
};

apply_calibration::sptr make_on_grid(int antennas, const std::vector<double>& frequencies,
                                     const apply_options& options, bool pdus)
{
    if (antennas < 2 || antennas > core::max_antennas || frequencies.empty() ||
        frequencies.size() > core::max_fft_size)
        core::refuse("there are {} antennas and {} frequencies; 2 to {} and 1 to {} are supported",
                     antennas, frequencies.size(), core::max_antennas, core::max_fft_size);
    if (!std::all_of(frequencies.begin(), frequencies.end(),
                     [](double hz) { return std::isfinite(hz); }))
        core::refuse("the frequencies must be finite baseband Hz");
    return gnuradio::make_block_sptr<apply_on_grid>(antennas, frequencies, options, pdus);
}

} // namespace

apply_calibration::sptr apply_calibration::make_stream(int antennas, const apply_options& options,
                                                       int delay)
{
    return gnuradio::make_block_sptr<apply_to_stream>(
        core::stream_corrector(antennas, options.side, delay), options);
}

apply_calibration::sptr apply_calibration::make_vectors(int antennas,
                                                        const std::vector<double>& frequencies,
                                                        const apply_options& options)
{
    return make_on_grid(antennas, frequencies, options, false);
}

apply_calibration::sptr apply_calibration::make_pdus(int antennas,
                                                     const std::vector<double>& frequencies,
                                                     const apply_options& options)
{
    return make_on_grid(antennas, frequencies, options, true);
}

} // namespace gr::tddcal
