// SPDX-License-Identifier: GPL-3.0-or-later
#include "../gil.h"

#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/file_replacement.h>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <cerrno>

namespace py = pybind11;
using namespace gr::tddcal::core;
using namespace py::literals;

void bind_files(py::module_& module)
{
    py::register_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(std::move(thrown));
        } catch (const std::filesystem::filesystem_error& error) {
            errno = error.code().value();
            PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
        }
    });

    const py::call_guard<py::gil_scoped_release> without_gil;
    module.attr("CONVENTION") = convention;
    module.def("load", &load_calibration, "file"_a, without_gil, "Reads a calibration file.");
    module.def("save", release_gil(&save_calibration), "file"_a, "estimate"_a,
               "Writes a calibration file, replacing any old one atomically.");
    module.def("save_unless_worse", release_gil(&save_unless_worse), "file"_a, "estimate"_a,
               "is_alarmed"_a = py::none(),
               "Saves a usable estimate, unless it is alarmed and the file holds one that is not. "
               "Returns why it did not save, or ''.");
    module.def("setup_mismatch", &setup_mismatch, "saved"_a, "stream"_a,
               "Why a calibration's RadioSetup does not fit a stream's; empty if it does.");
    module.def("replace_file", &replace_file, "file"_a, "contents"_a, without_gil,
               "Writes text (as UTF-8) or bytes, replacing any old file atomically.");

    py::class_<file_replacement>(module, "FileReplacement",
                                 "A context that gives a draft's path, and on success moves the "
                                 "draft over the file in one step.")
        .def(py::init<std::filesystem::path>(), "file"_a)
        .def("__enter__", &file_replacement::draft)
        .def("__exit__", [](file_replacement& self, const py::object& error, const py::args&) {
            if (error.is_none())
                self.commit();
            self.discard();
        });
}
