// SPDX-License-Identifier: GPL-3.0-or-later
// Touchstone files, coupling models and the array simulator.
#include "../simulation.h"
#include "../gil.h"
#include "../rows.h"

#include <pybind11/stl/filesystem.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

using unlocked = py::call_guard<py::gil_scoped_release>;

/// The square matrices that `at(index)` gives, as one (count, size, size) array.
template <typename Function>
py::array_t<cf64> stack(std::size_t count, std::size_t size, Function at)
{
    py::array_t<cf64> result({count, size, size});
    cf64* next = result.mutable_data();
    {
        const py::gil_scoped_release release;
        for (std::size_t index = 0; index < count; ++index)
            next = std::copy_n(at(index).data(), size * size, next);
    }
    return result;
}

void bind_coupling(py::module_& module)
{
    py::class_<touchstone>(module, "Touchstone", "The S parameters of a network.")
        .def_property_readonly("ports", &touchstone::ports)
        .def_property_readonly("frequencies",
                               [](const touchstone& self) {
                                   return py::array_t<double>(
                                       static_cast<py::ssize_t>(self.frequencies.size()),
                                       self.frequencies.data());
                               })
        .def_property_readonly(
            "S",
            [](const touchstone& self) {
                return stack(self.s.size(), self.ports(), [&](std::size_t k) { return self.s[k]; });
            },
            "(frequency, receiving port, driven port)");
    module.def(
        "read_touchstone", [](const std::filesystem::path& path) { return read_touchstone(path); },
        "path"_a, unlocked(), "Reads a Touchstone file of version 1 or 2.");

    py::class_<coupling>(module, "Coupling", "The reciprocal channel between an array's antennas.")
        .def(py::init([](const std::filesystem::path& model, int antennas, double sample_rate,
                         std::optional<double> carrier, std::uint64_t seed) {
                 return coupling::named(model, antennas, sample_rate, carrier, seed);
             }),
             "model"_a, "antennas"_a, "sample_rate"_a = 10e6, "carrier"_a = py::none(),
             "seed"_a = 0,
             "The model is 'rayleigh', 'line', 'panel' or the path of a Touchstone file.")
        .def_static("rayleigh", &coupling::rayleigh, "antennas"_a, "sample_rate"_a = 10e6,
                    "taps"_a = 3, "seed"_a = 0)
        .def_static("panel", &coupling::panel, "rows"_a, "columns"_a, "sample_rate"_a = 10e6,
                    "carrier"_a = 3.5e9, "seed"_a = 0)
        .def_static("measured", &coupling::measured, "network"_a, "carrier"_a, "bandwidth"_a = 0)
        .def_static(
            "flat",
            [](const matrix<cf64>& c) {
                return coupling::measured({{0.0}, {c}}, 0);
            },
            "matrix"_a, "The same matrix at every frequency.")
        .def_property_readonly("antennas", &coupling::antennas)
        .def(
            "at",
            [](const coupling& self, const std::vector<double>& hz) {
                return stack(hz.size(), self.antennas(),
                             [&](std::size_t k) { return self.at(hz[k]); });
            },
            "frequencies"_a, "C as (frequencies, antennas, antennas), at baseband Hz.");
}

py::array_t<cf32> transmit(simulator& self, const dense_array<cf32>& tx, bool flush)
{
    if (tx.ndim() != 2 || tx.shape(0) != self.antennas())
        throw py::value_error("the samples must have one row per antenna of the array");
    const auto lock = lock_object(&self);
    {
        const auto sent = rows_of(tx.data(), tx.shape(0), tx.shape(1));
        const py::gil_scoped_release release;
        self.write(sent.data(), tx.shape(1));
        if (flush)
            self.flush();
    }
    py::array_t<cf32> rx({tx.shape(0), static_cast<py::ssize_t>(self.available())});
    self.read(rows_of(rx.mutable_data(), rx.shape(0), rx.shape(1)).data(), rx.shape(1));
    return rx;
}

void bind_simulator(py::module_& module)
{
    py::class_<fault>(module, "Fault", "Something wrong with a simulated radio.")
        .def(py::init<std::string, int, std::optional<double>, int, std::optional<double>>(),
             "kind"_a, "antenna"_a = -1, "value"_a = py::none(), "source"_a = -1,
             "frequency"_a = py::none())
        .def_static("parse", &parse_fault, "text"_a)
        .def_static("names", &fault::names);

    py::class_<simulator>(module, "Simulator", "An array of radios that hear each other.")
        .def(py::init([](const coupling& links, const py::kwargs& options) {
                 return simulator(links, simulator_options_from(options));
             }),
             "coupling"_a, simulator_options_help)
        .def_property_readonly("antennas", &simulator::antennas)
        .def_property_readonly("link_power", serialize_calls(&simulator::link_power))
        .def_property_readonly("noise_var", serialize_calls(&simulator::noise_var))
        .def("tx_response", serialize_calls(&simulator::tx_response), "frequencies"_a)
        .def("rx_response", serialize_calls(&simulator::rx_response), "frequencies"_a)
        .def("true_f", serialize_calls(&simulator::true_f), "frequencies"_a, "reference"_a = 0)
        .def(
            "channel",
            [](const simulator& self, const std::vector<double>& hz, int reference) {
                const auto lock = lock_object(&self);
                return stack(hz.size(), self.antennas(),
                             [&](std::size_t k) { return self.channel(hz[k], reference); });
            },
            "frequencies"_a, "reference"_a = 0, "H per frequency: the links are H diag(true_f).")
        .def("observe",
             serialize_calls(+[](simulator& self, const std::vector<double>& hz,
                                 const std::optional<grouping>& layout) {
                 return self.observe(layout ? *layout : grouping::single(self.antennas()), hz);
             }),
             "frequencies"_a, "layout"_a = py::none(),
             "One round without samples. By default its Y[k, rx, tx] holds the links.")
        .def("set_snr", serialize_calls(&simulator::set_snr), "snr_db"_a)
        .def("set_faults", serialize_calls(&simulator::set_faults), "faults"_a)
        .def("set_coupling", serialize_calls(&simulator::set_coupling), "coupling"_a)
        .def("lose_samples", serialize_calls(&simulator::lose_samples), "count"_a, "antenna"_a = -1)
        .def("wait", serialize_calls(&simulator::wait), "seconds"_a)
        .def("transmit", &transmit, "samples"_a, "flush"_a = true,
             "Sends (antennas, samples) and returns what the antennas receive. To stream in "
             "pieces, flush only the last; the others return a little less than they were given.");
}

} // namespace

void bind_simulation(py::module_& module)
{
    bind_coupling(module);
    bind_simulator(module);
}
