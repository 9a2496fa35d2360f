// SPDX-License-Identifier: GPL-3.0-or-later
// The blocks from the Signal Stacker to the calibration file, and their messages.
#include "../arrays.h"

#include <gnuradio/tddcal/calibration_sink.h>
#include <gnuradio/tddcal/calibration_source.h>
#include <gnuradio/tddcal/calibration_table.h>
#include <gnuradio/tddcal/calibrator.h>
#include <gnuradio/tddcal/crb_monitor.h>
#include <gnuradio/tddcal/merge.h>
#include <gnuradio/tddcal/messages.h>
#include <gnuradio/tddcal/signal_stacker.h>

#include <pybind11/stl/filesystem.h>

using namespace gr::tddcal;
using namespace py::literals;

namespace
{

template <typename Block>
using block_class = py::class_<Block, message_block, std::shared_ptr<Block>>;

void bind_messages(py::module_& module)
{
    using namespace messages;
    const auto message = py::arg("message").none(false);
    module.def("message_type", &type_of, message,
               "'observation', 'estimate', 'report' or 'status'; empty for any other PMT.");
    module.def("to_message", py::overload_cast<const core::observation&>(&observation_message));
    module.def("to_message", py::overload_cast<const core::round_part&>(&observation_message));
    module.def("to_message", &estimate_message);
    module.def("to_message", [](const core::estimate& calibration, const core::report& assessment) {
        return report_message(estimate_message(calibration), assessment);
    });
    module.def("to_message", &status_message,
               "The PDU of an Observation, RoundPart, Estimate, (Estimate, Report) or RoundEvent.");
    module.def(
        "read_observation", [](const pmt::pmt_t& pdu) { return read_observation(pdu).round; },
        message);
    module.def("read_part", &read_observation, message);
    module.def("read_estimate", &read_estimate, message, "Of an estimate or a report message.");
    module.def("read_report", &read_report, message);
    module.def("read_status", &read_status, message, "Gives a RoundEvent.");
}

} // namespace

void bind_receive(py::module_& module)
{
    bind_messages(module);
    py::class_<message_block, gr::block, gr::basic_block, std::shared_ptr<message_block>>(
        module, "message_block")
        .def("counts", &message_block::counts, "How often each thing happened, by name.");

    block_class<signal_stacker>(module, "signal_stacker", "Finds rounds in the received streams.")
        .def(py::init([](const core::schedule& plan, const std::vector<int>& receivers,
                         const core::radio_setup& setup, int max_skew, double full_scale,
                         bool use_time) {
                 return signal_stacker::make(plan,
                                             {receivers, setup, max_skew, full_scale, use_time});
             }),
             "schedule"_a, py::kw_only(), "receivers"_a = py::list(),
             "setup"_a = core::radio_setup(), "max_skew"_a = 0, "full_scale"_a = 0.0,
             "use_time"_a = true);

    block_class<merge>(module, "merge", "Joins the parts of each round from several hosts.")
        .def(py::init(&merge::make), "schedule"_a, "connections"_a = 2, "timeout"_a = 5.0);

    block_class<calibrator>(module, "calibrator", "Turns observations into estimates.")
        .def(py::init([](const std::string& method, int reference, bool track, bool live,
                         int threads, bool expire) {
                 core::solver_options options;
                 options.method = method;
                 options.reference = reference;
                 options.threads = threads;
                 return calibrator::make(options, track, live, expire);
             }),
             "method"_a = core::solver_options().method, "reference"_a = 0, py::kw_only(),
             "track"_a = true, "live"_a = false, "threads"_a = 0, "expire"_a = true)
        .def("latest", &calibrator::latest, "The last Estimate, or None.");

    const core::monitor_options usual;
    block_class<crb_monitor>(module, "crb_monitor", "Judges estimates, and raises an alarm.")
        .def(py::init([](double phase, double misfit, const std::string& bound, double holdoff) {
                 return crb_monitor::make({phase, misfit, bound}, holdoff);
             }),
             "max_phase_error_deg"_a = usual.max_phase_error_deg,
             "max_misfit_db"_a = usual.max_misfit_db, "bound"_a = usual.bound, "holdoff"_a = 1.0)
        .def("set_max_phase_error_deg", &crb_monitor::set_max_phase_error_deg, "degrees"_a)
        .def("set_max_misfit_db", &crb_monitor::set_max_misfit_db, "decibels"_a)
        .def("latest", &crb_monitor::latest, "The last Report, or None.");

    block_class<calibration_sink>(module, "calibration_sink", "Saves the newest valid estimate.")
        .def(py::init(
                 [](const std::filesystem::path& file) { return calibration_sink::make(file); }),
             "file"_a);

    block_class<calibration_table>(module, "calibration_table",
                                   "Keeps a calibration per setup, and a history.")
        .def(
            py::init([](const std::filesystem::path& file, bool update,
                        const std::filesystem::path& history_directory, double history_interval) {
                return calibration_table::make({file, update, history_directory, history_interval});
            }),
            "file"_a = "", py::kw_only(), "update"_a = true, "history_directory"_a = "",
            "history_interval"_a = table_options().history_interval);

    block_class<calibration_source>(module, "calibration_source", "Publishes a saved calibration.")
        .def(py::init([](const std::filesystem::path& file, const core::radio_setup& setup,
                         bool follow) { return calibration_source::make(file, setup, follow); }),
             "file"_a, "setup"_a = core::radio_setup(), "follow"_a = false);
}
