// SPDX-License-Identifier: GPL-3.0-or-later
// Estimators, the tracker and the monitor. api.py gives the first of them its public form.
#include "../arrays.h"
#include "../gil.h"

#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/core/instruction_set.h>
#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/tracker.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

template <typename T>
estimate calibrate_array(const py::array_t<T, py::array::c_style>& y, const observation_info& info,
                         const solver_options& options)
{
    if (y.ndim() != 3 || y.shape(1) != info.layout.antennas() || y.shape(2) != info.layout.slots())
        throw py::value_error("Y must be (rows, antennas, slots) for this grouping");
    const py::gil_scoped_release unlocked;
    return calibrate(y.data(), static_cast<int>(y.shape(0)), info, options);
}

} // namespace

void bind_estimation(py::module_& module)
{
    py::class_<solver_options>(module, "_SolverOptions")
        .def(py::init<std::string, int, int, std::string, std::vector<cf64>, bool, bool, double,
                      int, double, matrix<cf64>>());
    module.def("_calibrate", &calibrate_array<cf32>, "Y"_a.noconvert(), "info"_a, "options"_a);
    module.def("_calibrate", &calibrate_array<cf64>, "Y"_a.noconvert(), "info"_a, "options"_a);
    module.def("method_names", &method_names);
    module.def("instruction_set", &instruction_set,
               "The vector code in use: avx512, avx2 or baseline.");
    module.def(
        "solve",
        [](const observation& round, const std::string& method, int reference, int threads) {
            solver_options options;
            options.method = method;
            options.reference = reference;
            options.threads = threads;
            const observation_info info =
                static_cast<const observation_info&>(round); // Y has no setter
            const py::gil_scoped_release release;
            return calibrate(round.y.data(), round.rows, info, options);
        },
        "observation"_a, "method"_a = "sbl", "reference"_a = 0, "threads"_a = 0,
        "Estimates f from one stacked round.");

    const monitor_options usual;
    module.def("assess",
               release_gil(+[](const estimate& calibration, double max_phase_error_deg,
                               double max_misfit_db, const std::string& bound) {
                   return assess(calibration, {max_phase_error_deg, max_misfit_db, bound});
               }),
               "estimate"_a, "max_phase_error_deg"_a = usual.max_phase_error_deg,
               "max_misfit_db"_a = usual.max_misfit_db, "bound"_a = usual.bound,
               "Reports how far an estimate can be trusted.");

    py::class_<tracker>(module, "Tracker", "Combines the estimates of successive rounds.")
        .def(py::init<>())
        .def("update", serialize_calls(&tracker::update), "estimate"_a)
        .def("reset", serialize_calls(&tracker::reset));
}
