// SPDX-License-Identifier: GPL-3.0-or-later
#include "../arrays.h"
#include "../gil.h"

#include <gnuradio/tddcal/apply_calibration.h>

using namespace gr::tddcal;
using namespace py::literals;

namespace
{

apply_calibration::sptr make(int antennas, const std::string& side, const std::string& mode,
                             const std::vector<double>& frequencies, int delay,
                             const core::radio_setup& setup, bool mute_uncalibrated, bool use_time)
{
    const apply_options options{core::parse_side(side), setup, mute_uncalibrated, use_time};
    if (mode == "stream" && frequencies.empty())
        return apply_calibration::make_stream(antennas, options, delay);
    if (mode == "vectors")
        return apply_calibration::make_vectors(antennas, frequencies, options);
    if (mode == "pdus")
        return apply_calibration::make_pdus(antennas, frequencies, options);
    throw py::value_error("the mode is '" + mode +
                          "'; give 'stream' without frequencies, or 'vectors' or 'pdus' with them");
}

} // namespace

void bind_apply_calibration(py::module_& module)
{
    using unlocked = py::call_guard<py::gil_scoped_release>;
    py::class_<apply_calibration, gr::sync_block, gr::block, gr::basic_block,
               apply_calibration::sptr>(
        module, "apply_calibration", "Corrects sample streams, OFDM vectors or channel estimates.")
        .def(py::init(&make), "antennas"_a, "side"_a = "transmit", "mode"_a = "stream",
             "frequencies"_a = py::list(), py::kw_only(),
             "delay"_a = core::stream_corrector::default_delay, "setup"_a = core::radio_setup(),
             "mute_uncalibrated"_a = false, "use_time"_a = true)
        .def("set_calibration", serialize_calls(&apply_calibration::set_calibration),
             "calibration"_a)
        .def("invalidate", &apply_calibration::invalidate, unlocked())
        .def("calibrated", &apply_calibration::calibrated)
        .def("delay", &apply_calibration::delay)
        .def("gain", &apply_calibration::gain)
        .def("limited", &apply_calibration::limited)
        .def("refused", &apply_calibration::refused);
}
