// SPDX-License-Identifier: GPL-3.0-or-later
// The blocks of a TDD link.
#include "../arrays.h"

#include <gnuradio/tddcal/link_blocks.h>

using namespace gr::tddcal;
using namespace py::literals;

namespace
{
template <typename Block>
using link_class = py::class_<Block, message_block, typename Block::sptr>;
} // namespace

void bind_link(py::module_& module)
{
    const auto length_tag = "length_tag"_a = "packet_len";
    link_class<uplink_estimator>(module, "uplink_estimator", "Estimates the users' channels.")
        .def(py::init(&uplink_estimator::make), "link"_a, length_tag);

    const core::precoder_options defaults;
    link_class<precoder>(module, "precoder", "Precodes the users' OFDM vectors.")
        .def(py::init([](const core::link_format& link, const std::string& method, double snr_db,
                         const dense_array<double>& max_rms, const core::radio_setup& setup,
                         const std::string& tag) {
                 return precoder::make(
                     link, {method, snr_db, {max_rms.data(), max_rms.data() + max_rms.size()}},
                     setup, tag);
             }),
             "link"_a, "method"_a = defaults.method, py::kw_only(), "snr_db"_a = defaults.snr_db,
             "max_rms"_a = defaults.max_rms[0], "setup"_a = core::radio_setup(), length_tag)
        .def("set_use_calibration", &precoder::set_use_calibration, "is_used"_a);

    link_class<downlink_receiver>(module, "downlink_receiver", "Equalises the users' QPSK.")
        .def(py::init(&downlink_receiver::make), "link"_a, "expect_test_symbols"_a = false,
             length_tag);

    link_class<slot_modulator>(module, "slot_modulator", "Sends one OFDM burst per period.")
        .def(py::init([](const core::link_format& link, const std::string& slot, bool timed,
                         double lead, const std::string& tag) {
                 return slot_modulator::make(link, core::parse_direction(slot), {timed, lead}, tag);
             }),
             "link"_a, "slot"_a, py::kw_only(), "timed"_a = false, "lead"_a = slot_timing().lead,
             length_tag);

    link_class<slot_demodulator>(module, "slot_demodulator", "Receives one OFDM burst per period.")
        .def(py::init([](const core::link_format& link, const std::string& slot,
                         const std::string& tag) {
                 return slot_demodulator::make(link, core::parse_direction(slot), tag);
             }),
             "link"_a, "slot"_a, length_tag);
}
