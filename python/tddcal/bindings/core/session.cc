// SPDX-License-Identifier: GPL-3.0-or-later
// The calibration session, and the checks that decide whether an estimate may be used.
#include "../arrays.h"
#include "../gil.h"

#include <gnuradio/tddcal/core/calibration_session.h>
#include <gnuradio/tddcal/core/validation.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

estimate add_round(calibration_session& self, const observation& round)
{
    const observation_info info = static_cast<const observation_info&>(round); // Y has no setter
    const auto lock = lock_object(&self);
    const py::gil_scoped_release release;
    return self.add_round(round.y.data(), round.rows, info);
}

bool add_status(calibration_session& self, const round_event& event)
{
    const auto lock = lock_object(&self);
    return self.add_status(event);
}

} // namespace

void bind_session(py::module_& module)
{
    module.def("get_unusable_reason", &get_unusable_reason, "estimate"_a,
               "Why an estimate must not be applied; '' if it may be.");
    module.def(
        "check_against_pilots", release_gil(&check_against_pilots), "stored"_a, "measured"_a,
        "A copy of `stored`, which is invalid if the solved round `measured` contradicts it.");
    module.def("withdraws_calibration", &withdraws_calibration, "event"_a,
               "Whether a RoundEvent shows that earlier calibrations no longer hold.");

    using session = calibration_session;
    py::class_<session>(
        module, "CalibrationSession",
        "Solves and tracks rounds, and withdraws the result when the array changes.")
        .def(py::init([](const std::string& method, int reference, bool track, bool expire,
                         int threads) {
                 session_options options{{}, track, expire};
                 options.solver.method = method;
                 options.solver.reference = reference;
                 options.solver.threads = threads;
                 return session(options);
             }),
             "method"_a = solver_options().method, "reference"_a = 0, py::kw_only(),
             "track"_a = true, "expire"_a = true, "threads"_a = 0)
        .def("add_round", &add_round, "observation"_a, "Returns the Estimate of this round alone.")
        .def("add_estimate", serialize_calls(&session::add_estimate), "estimate"_a,
             "Adds a round that was solved elsewhere.")
        .def("add_status", &add_status, "event"_a,
             "Takes a RoundEvent. Returns whether the calibration changed.")
        .def("withdraw", serialize_calls(&session::withdraw), "reason"_a)
        .def("finish", serialize_calls(&session::finish), "Ends the input.")
        .def("get_calibration", serialize_calls(&session::get_calibration),
             "A copy of the current Estimate, or None.");
}
