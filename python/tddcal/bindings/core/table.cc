// SPDX-License-Identifier: GPL-3.0-or-later
// The table of calibrations. Calls keep the GIL, which serialises them.
#include "../arrays.h"

#include <gnuradio/tddcal/core/calibration_table.h>
#include <gnuradio/tddcal/core/validation.h>

#include <pybind11/stl/filesystem.h>

using namespace gr::tddcal::core;
using namespace py::literals;

void bind_table(py::module_& module)
{
    py::class_<calibration_table>(module, "CalibrationTable",
                                  "One array's calibrations, by carrier, rate and gains.")
        .def(py::init([](const std::vector<estimate>& entries) {
                 calibration_table table;
                 for (const estimate& entry : entries)
                     table.store(entry);
                 return table;
             }),
             "entries"_a = py::list())
        .def_static("load", &load_table, "file"_a, "Also reads a calibration file, as one entry.")
        .def(
            "save",
            [](const calibration_table& self, const std::filesystem::path& file) {
                save_table(file, self);
            },
            "file"_a)
        .def_property_readonly("entries", &calibration_table::get_entries,
                               py::return_value_policy::copy)
        .def("store", &calibration_table::store, "calibration"_a,
             "Adds a calibration, in place of the entry with the same setup.")
        .def("store_unless_worse", &calibration_table::store_unless_worse, "calibration"_a,
             "The same, unless it has an alarm and the entry has none. Returns whether it did.")
        .def("select", &calibration_table::select, "setup"_a, py::return_value_policy::copy,
             "The one entry that fits a RadioSetup; raises ValueError if there is not one.");
    module.def("describe_setup", &describe_setup, "setup"_a);
    module.def("confirm_with_pilots", &confirm_with_pilots, "stored"_a, "measured"_a,
               "As check_against_pilots(), but None if the pilots are too noisy to confirm it.");
    module.def("save_to_history", &save_to_history, "directory"_a, "calibration"_a,
               "Saves a calibration under a new name that holds its time, and returns the path.");
}
