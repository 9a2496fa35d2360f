// SPDX-License-Identifier: GPL-3.0-or-later
// Applying a calibration: on another frequency grid, and to sample streams.
#include "../arrays.h"
#include "../gil.h"
#include "../rows.h"

#include <gnuradio/tddcal/core/correction.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

py::array_t<cf32> process(stream_corrector& self, const dense_array<cf32>& in)
{
    if (in.ndim() != 2 || in.shape(0) != self.antennas())
        throw py::value_error("the samples must have one row per antenna");
    py::array_t<cf32> out({in.shape(0), in.shape(1)});
    const auto from = rows_of(in.data(), in.shape(0), in.shape(1));
    const auto to = rows_of(out.mutable_data(), in.shape(0), in.shape(1));
    {
        const auto lock = lock_object(&self);
        const py::gil_scoped_release release;
        self.process(from.data(), to.data(), in.shape(1));
    }
    return out;
}

} // namespace

void bind_correction(py::module_& module)
{
    module.def("require_applicable", &require_applicable, "calibration"_a,
               "setup"_a = radio_setup(),
               "Raises ValueError unless the calibration may be applied to such a stream.");
    module.def("_require_band_coverage", &require_band_coverage, "calibration"_a, "frequencies"_a);
    module.def("_add_delays", &add_delays, "calibration"_a, "delays_s"_a);
    module.def(
        "fft_frequencies",
        [](int size, double sample_rate, bool shifted) {
            return py::array(py::cast(fft_frequencies(size, sample_rate, shifted)));
        },
        "size"_a, "sample_rate"_a, "shifted"_a = false,
        "The baseband Hz of an FFT's bins: DC first, or if shifted from the lowest up.");
    module.def(
        "interpolate",
        release_gil(+[](const estimate& calibration, const std::vector<double>& frequencies) {
            auto result = interpolate(calibration, frequencies);
            return std::pair(std::move(result.f), std::move(result.std));
        }),
        "calibration"_a, "frequencies"_a,
        "(f, std), each (frequencies, antennas). std is infinite where nothing was measured.");
    module.def(
        "weights",
        release_gil(+[](const estimate& calibration, const std::vector<double>& hz,
                        const std::string& where) {
            return weights_for(calibration, hz, parse_side(where)).values;
        }),
        "calibration"_a, "frequencies"_a, "side"_a,
        "(antennas, frequencies) multipliers: f for 'receive'; for 'transmit' 1 / f, scaled so "
        "that none exceeds 1.");

    py::class_<stream_corrector>(module, "StreamCorrector",
                                 "Filters that apply a calibration, `delay` samples late.")
        .def(py::init([](int antennas, const std::string& where, int delay) {
                 return stream_corrector(antennas, parse_side(where), delay);
             }),
             "antennas"_a, "side"_a, "delay"_a = stream_corrector::default_delay)
        .def("load", serialize_calls(&stream_corrector::load), "calibration"_a,
             "setup"_a = radio_setup())
        .def("process", &process, "samples"_a, "Corrects the next (antennas, samples).")
        .def_property_readonly("delay", &stream_corrector::delay)
        .def_property_readonly("gain", serialize_calls(&stream_corrector::gain))
        .def_property_readonly("limited", serialize_calls(&stream_corrector::limited));
}
