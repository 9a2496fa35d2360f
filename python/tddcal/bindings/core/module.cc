// SPDX-License-Identifier: GPL-3.0-or-later
#include <pybind11/pybind11.h>

void bind_model(pybind11::module_& module);
void bind_estimation(pybind11::module_& module);
void bind_bounds(pybind11::module_& module);
void bind_schedule(pybind11::module_& module);
void bind_device_time(pybind11::module_& module);
void bind_stacker(pybind11::module_& module);
void bind_session(pybind11::module_& module);
void bind_files(pybind11::module_& module);
void bind_simulation(pybind11::module_& module);
void bind_correction(pybind11::module_& module);
void bind_link(pybind11::module_& module);
void bind_table(pybind11::module_& module);
void bind_values(pybind11::module_& module);

PYBIND11_MODULE(_core, module)
{
    bind_model(module);
    bind_estimation(module);
    bind_bounds(module);
    bind_schedule(module);
    bind_device_time(module);
    bind_stacker(module);
    bind_session(module);
    bind_files(module);
    bind_simulation(module);
    bind_correction(module);
    bind_link(module);
    bind_table(module);
    bind_values(module); // extends the classes above
}
