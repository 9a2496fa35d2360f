// SPDX-License-Identifier: GPL-3.0-or-later
// The bounds. api.py gives them their public form.
#include "../arrays.h"

#include <gnuradio/tddcal/core/bounds.h>

using namespace gr::tddcal::core;

void bind_bounds(py::module_& module)
{
    using unlocked = py::call_guard<py::gil_scoped_release>;
    py::class_<operating_point>(module, "_OperatingPoint")
        .def(py::init<grouping, std::vector<cf64>, matrix<cf64>, std::vector<double>>())
        .def("constraint_vector",
             [](const operating_point& self, const std::string& name, int reference) {
                 return constraint_vector(name, self.f, reference);
             })
        .def("crb", &crb, unlocked())
        .def("crb_known_channel", &crb_known_channel, unlocked())
        .def(
            "mcrb",
            [](const operating_point& self, int reference) { return mcrb(self, reference).full; },
            unlocked())
        .def(
            "mcrb_block_diagonal",
            [](const operating_point& self, int reference) {
                return mcrb(self, reference).block_diagonal;
            },
            unlocked())
        .def("asymptotic_estimate", &asymptotic_estimate, unlocked());
}
