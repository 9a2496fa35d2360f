// SPDX-License-Identifier: GPL-3.0-or-later
// The Array Simulator and the simulated USRP.
#include "../simulation.h"

#include <gnuradio/tddcal/array_simulator.h>
#include <gnuradio/tddcal/simulated_usrp.h>

#include <pybind11/stl/filesystem.h>

#include <variant>

using namespace gr::tddcal;
using namespace py::literals;

namespace
{

using model_or_coupling = std::variant<std::filesystem::path, core::coupling>;

/// Calls make(coupling, options) for an array that suits the schedule, and sets its faults.
template <typename Make>
auto make_array(const core::schedule& plan, const model_or_coupling& model,
                std::optional<double> carrier, const std::vector<core::fault>& faults,
                const py::kwargs& keywords, Make make, int users = 0)
{
    if (users < 0 || users > core::max_antennas - plan.antennas())
        throw py::value_error(py::str("users is {}; it must be from 0 to {}")
                                  .format(users, core::max_antennas - plan.antennas()));
    const int port_count = plan.antennas() + users;
    auto options = simulator_options_from(keywords);
    options.match(plan);
    const auto* name = std::get_if<std::filesystem::path>(&model);
    const auto links =
        name ? core::coupling::named(*name, port_count, plan.sample_rate(), carrier, options.seed)
             : std::get<core::coupling>(model);
    if (links.antennas() != port_count)
        throw py::value_error(
            py::str("the coupling has {} antennas, but the schedule and the users have {}")
                .format(links.antennas(), port_count));
    auto array = make(links, options);
    array->set_faults(faults);
    return array;
}

template <typename Binding>
Binding with_controls(Binding binding)
{
    using unlocked = py::call_guard<py::gil_scoped_release>;
    using array = typename Binding::type;
    return binding.def("true_f", &array::true_f, "frequencies"_a, "reference"_a = 0, unlocked())
        .def("tx_response", &array::tx_response, "frequencies"_a, unlocked())
        .def("rx_response", &array::rx_response, "frequencies"_a, unlocked())
        .def("set_snr", &array::set_snr, "snr_db"_a, unlocked())
        .def("set_faults", &array::set_faults, "faults"_a, unlocked())
        .def("lose_samples", &array::lose_samples, "count"_a, "antenna"_a = -1, unlocked());
}

template <typename Block>
using sync_binding =
    py::class_<Block, gr::sync_block, gr::block, gr::basic_block, typename Block::sptr>;

} // namespace

void bind_simulation(py::module_& module)
{
    with_controls(py::class_<array_simulator, gr::block, gr::basic_block, array_simulator::sptr>(
                      module, "array_simulator", "Stands in for an array of radios."))
        .def("set_throttle", &array_simulator::set_throttle, "rate"_a)
        .def(py::init([](const core::schedule& plan, const model_or_coupling& model,
                         std::optional<double> carrier, const std::vector<core::fault>& faults,
                         int users, const py::kwargs& keywords) {
                 return make_array(plan, model, carrier, faults, keywords, &array_simulator::make,
                                   users);
             }),
             "schedule"_a, "coupling"_a = "rayleigh", "carrier"_a = py::none(),
             "faults"_a = py::list(), "users"_a = 0, simulator_options_help);

    const usrp_options usual;
    with_controls(py::class_<simulated_usrp, simulated_usrp::sptr>(
                      module, "SimulatedUsrp", "A rack of USRPs, which sinks and a source share."))
        .def(py::init([](const core::schedule& plan, const model_or_coupling& model, double carrier,
                         const std::vector<core::fault>& faults, double dsp_offset,
                         double start_time, int latency, int settling, const py::kwargs& keywords) {
                 return make_array(plan, model, carrier, faults, keywords,
                                   [&](const auto& links, const auto& options) {
                                       return simulated_usrp::make(
                                           links, options,
                                           {carrier, dsp_offset, start_time, latency, settling});
                                   });
             }),
             "schedule"_a, "coupling"_a = "rayleigh", "carrier"_a = usual.carrier,
             "faults"_a = py::list(), "dsp_offset"_a = usual.dsp_offset,
             "start_time"_a = usual.start_time, "latency"_a = usual.latency,
             "settling"_a = usual.settling, simulator_options_help)
        .def("overflow", &simulated_usrp::overflow, "samples"_a)
        .def("make_late", &simulated_usrp::make_late, "antenna"_a, "packets"_a = 1)
        .def("retune", &simulated_usrp::retune, "carrier"_a)
        .def("__repr__",
             [](const simulated_usrp& self) {
                 return py::str("<SimulatedUsrp: antennas={}, late_packets={}>")
                     .format(self.antennas(), self.late_packets());
             })
        .def("late_packets", &simulated_usrp::late_packets);

    sync_binding<simulated_usrp_sink>(module, "simulated_usrp_sink", "Obeys tags as gr-uhd does.")
        .def(py::init(&simulated_usrp_sink::make), "rack"_a, "antennas"_a,
             "length_tag"_a = "packet_len");
    sync_binding<simulated_usrp_source>(module, "simulated_usrp_source", "A rack's receivers.")
        .def(py::init(&simulated_usrp_source::make), "rack"_a);
}
