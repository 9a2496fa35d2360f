// SPDX-License-Identifier: GPL-3.0-or-later
// The values that every layer shares: groupings, observations, estimates and reports.
#include "../arrays.h"

#include <gnuradio/tddcal/core/monitor.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

/// Exposes a vector member as a one-dimensional array of `Shown`. Assign to it to change it.
template <typename Shown, typename Binding, typename Owner, typename T>
void def_array(Binding& binding, const char* name, std::vector<T> Owner::*member)
{
    binding.def_property(
        name,
        [member](const Owner& self) {
            py::array_t<Shown> array((self.*member).size());
            std::copy((self.*member).begin(), (self.*member).end(), array.mutable_data());
            return array;
        },
        [member](Owner& self, const dense_array<Shown>& array) {
            (self.*member).assign(array.data(), array.data() + array.size());
        });
}

void bind_grouping(py::module_& module)
{
    py::class_<grouping>(module, "Grouping", "Which antennas transmit together, and their pilots.")
        .def(py::init<std::vector<std::vector<int>>, std::vector<matrix<cf64>>>(), "groups"_a,
             "pilots"_a = py::list())
        .def_static("preset", &grouping::preset, "name"_a, "antennas"_a, "group_size"_a = 0)
        .def_static("preset_names", &grouping::preset_names)
        .def_property_readonly("antennas", &grouping::antennas)
        .def_property_readonly("slots", &grouping::slots)
        .def_property_readonly("groups", &grouping::groups)
        .def_property_readonly("pilots", &grouping::pilots, py::return_value_policy::copy)
        .def("group_of", &grouping::group_of, "antenna"_a)
        .def("group_in_slot", &grouping::group_in_slot, "slot"_a)
        .def("pilot", &grouping::pilot, "antenna"_a, "slot"_a)
        .def("__eq__", &grouping::operator==, py::is_operator());
}

void bind_context(py::module_& module)
{
    py::class_<finding>(module, "Finding", "Something that was left out or changed, and why.")
        .def(py::init([](const std::string& what, int antenna, int slot, const std::string& text) {
                 return finding{parse_cause(what), antenna, slot, -1, -1, text};
             }),
             "cause"_a, "antenna"_a = -1, "slot"_a = -1, "text"_a = "")
        .def_property_readonly("cause", [](const finding& self) { return cause_name(self.what); })
        .def_readonly("antenna", &finding::antenna)
        .def_readonly("slot", &finding::slot)
        .def_readonly("first_row", &finding::first_row)
        .def_readonly("last_row", &finding::last_row)
        .def_readonly("text", &finding::text)
        .def("__repr__", [](const finding& self) { return "<Finding: " + self.text + ">"; });

    py::class_<radio_setup>(module, "RadioSetup", "The radio state for which a calibration holds.")
        .def(py::init<std::optional<double>, std::optional<double>, std::vector<std::string>,
                      std::vector<double>, std::vector<double>>(),
             "carrier"_a = py::none(), "sample_rate"_a = py::none(), "antenna_map"_a = py::list(),
             "tx_gain_db"_a = py::list(), "rx_gain_db"_a = py::list())
        .def_readwrite("carrier", &radio_setup::carrier)
        .def_readwrite("sample_rate", &radio_setup::sample_rate)
        .def_readwrite("antenna_map", &radio_setup::antenna_map)
        .def_readwrite("tx_gain_db", &radio_setup::tx_gain_db)
        .def_readwrite("rx_gain_db", &radio_setup::rx_gain_db);

    py::class_<round_stamp>(module, "RoundStamp", "Where a round belongs among the others.")
        .def_readwrite("index", &round_stamp::index)
        .def_readwrite("epoch", &round_stamp::epoch)
        .def_readwrite("seconds", &round_stamp::seconds)
        .def_readwrite("unix_time", &round_stamp::unix_time);
}

void bind_observation(py::module_& module)
{
    py::class_<observation_info> info(module, "ObservationInfo", "A round without its samples.");
    info.def(py::init<grouping>(), "layout"_a)
        .def_readonly("layout", &observation_info::layout)
        .def_readwrite("left_out", &observation_info::left_out, py::return_value_policy::copy)
        .def_readwrite("warnings", &observation_info::warnings, py::return_value_policy::copy)
        .def_readonly("common_offset_hz", &observation_info::common_offset_hz)
        .def_readwrite("lasting_var", &observation_info::lasting_var)
        .def_readwrite("setup", &observation_info::setup)
        .def_readwrite("stamp", &observation_info::stamp);
    def_array<double>(info, "frequencies", &observation_info::frequencies);
    def_array<double>(info, "noise_var", &observation_info::noise_var);
    def_array<double>(info, "delay", &observation_info::delay);
    def_array<double>(info, "unseen_var", &observation_info::unseen_var);

    py::class_<observation, observation_info>(module, "Observation", "One stacked round.")
        .def(py::init([](const grouping& layout, const dense_array<cf32>& y) {
                 if (y.ndim() != 3 || y.shape(1) != layout.antennas() ||
                     y.shape(2) != layout.slots())
                     throw py::value_error("Y must be (rows, antennas, slots) for this grouping");
                 observation round(layout);
                 round.rows = static_cast<int>(y.shape(0));
                 round.y.assign(y.data(), y.data() + y.size());
                 return round;
             }),
             "layout"_a, "Y"_a)
        .def_property_readonly("Y", [](const py::object& self) {
            const auto& round = self.cast<const observation&>();
            return py::array_t<cf32>({round.rows, round.layout.antennas(), round.layout.slots()},
                                     round.y.data(), self);
        });
}

void bind_estimate(py::module_& module)
{
    py::class_<estimate> binding(module, "Estimate", "A calibration: f = t / r, f[reference] = 1.");
    binding.def(py::init<>())
        .def("copy", [](const estimate& self) { return self; })
        .def_readwrite("f", &estimate::f)
        .def_readwrite("std", &estimate::std)
        .def_readwrite("bound", &estimate::bound)
        .def_readwrite("reference", &estimate::reference)
        .def_readwrite("method", &estimate::method)
        .def_readwrite("findings", &estimate::findings, py::return_value_policy::copy)
        .def_readwrite("invalid_reason", &estimate::invalid_reason)
        .def_property_readonly("valid", &estimate::valid)
        .def_readwrite("rounds", &estimate::rounds)
        .def_readwrite("setup", &estimate::setup)
        .def_readwrite("stamp", &estimate::stamp)
        .def_readwrite("link_snr", &estimate::link_snr)
        .def_readwrite("link_misfit", &estimate::link_misfit)
        .def_readwrite("misfit", &estimate::misfit)
        .def_readwrite("misfit_limit", &estimate::misfit_limit)
        .def_readwrite("layout", &estimate::layout)
        .def_readwrite("channel", &estimate::channel)
        .def_readwrite("channel_row", &estimate::channel_row);
    def_array<bool>(binding, "converged", &estimate::converged);
    def_array<bool>(binding, "usable", &estimate::usable);
    def_array<double>(binding, "delay", &estimate::delay);
    def_array<int>(binding, "part", &estimate::part);
    def_array<double>(binding, "frequencies", &estimate::frequencies);
    def_array<double>(binding, "noise_var", &estimate::noise_var);
    def_array<double>(binding, "row_misfit", &estimate::row_misfit);
    def_array<int>(binding, "iterations", &estimate::iterations);
    def_array<double>(binding, "alpha", &estimate::alpha);
    def_array<double>(binding, "beta", &estimate::beta);
    binding.def_property_readonly("history", [](const estimate& self) {
        py::array_t<cf64> steps(
            {static_cast<int>(self.history.size()), self.rows(), self.antennas()});
        cf64* next = steps.mutable_data();
        for (const auto& f : self.history)
            next = std::copy_n(f.data(), f.size(), next);
        return steps;
    });
}

void bind_report(py::module_& module)
{
    py::class_<report> binding(module, "Report", "How far an estimate can be trusted.");
    binding.def_readonly("error_db", &report::error_db)
        .def_readonly("bound_db", &report::bound_db)
        .def_readonly("bound_name", &report::bound_name)
        .def_readonly("misfit_db", &report::misfit_db)
        .def_readonly("model_fits", &report::model_fits)
        .def_readonly("alarm", &report::alarm)
        .def_readonly("unverified", &report::unverified)
        .def_readonly("reasons", &report::reasons);
    def_array<double>(binding, "phase_error_deg", &report::phase_error_deg);
    def_array<double>(binding, "gain_error_db", &report::gain_error_db);
    def_array<double>(binding, "bound_deg", &report::bound_deg);
}

} // namespace

void bind_model(py::module_& module)
{
    bind_grouping(module);
    bind_context(module);
    bind_observation(module);
    bind_estimate(module);
    bind_report(module);
}
