// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/version.h>

#include <pybind11/pybind11.h>

void bind_transmit(pybind11::module_& module);
void bind_supervision(pybind11::module_& module);
void bind_receive(pybind11::module_& module);
void bind_simulation(pybind11::module_& module);
void bind_apply_calibration(pybind11::module_& module);
void bind_link(pybind11::module_& module);

PYBIND11_MODULE(_blocks, module)
{
    pybind11::module_::import("gnuradio.gr"); // registers the blocks' base classes
    module.def("version", &gr::tddcal::version);
    bind_transmit(module);
    bind_supervision(module);
    bind_receive(module);
    bind_simulation(module);
    bind_apply_calibration(module);
    bind_link(module);

    // GNU Radio's base class has no repr of its own.
    const auto basic_block = pybind11::module_::import("gnuradio.gr.gr_python").attr("basic_block");
    for (const auto& [name, value] : module.attr("__dict__").cast<pybind11::dict>())
        if (PyType_Check(value.ptr()) && PyObject_IsSubclass(value.ptr(), basic_block.ptr()) == 1)
            value.attr("__repr__") = pybind11::cpp_function(
                [](const pybind11::object& self) {
                    const pybind11::object counts =
                        pybind11::hasattr(self, "counts")
                            ? pybind11::str(": {}").format(self.attr("counts")())
                            : pybind11::str();
                    return pybind11::str("<{} block {}{}>")
                        .format(self.attr("name")(), self.attr("unique_id")(), counts);
                },
                pybind11::is_method(value));
}
