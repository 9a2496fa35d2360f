# SPDX-License-Identifier: GPL-3.0-or-later
# Finds GNU Radio's own interpreter, which need not be the first python3 on PATH.
find_program(GNURADIO_CONFIG_INFO gnuradio-config-info REQUIRED)
get_filename_component(gnuradio_bin ${GNURADIO_CONFIG_INFO} DIRECTORY)
find_program(PYTHON_EXECUTABLE python3 HINTS ${gnuradio_bin} REQUIRED)
set(Python_EXECUTABLE ${PYTHON_EXECUTABLE}) # the name under which newer pybind11 looks for it

# The package goes where that interpreter already looks, if it looks under the prefix at all.
# -DGR_PYTHON_DIR overrides this.
if(NOT GR_PYTHON_DIR)
  execute_process(
    COMMAND ${PYTHON_EXECUTABLE} -c [=[
import os, site, sys
searched = site.getsitepackages() + [site.getusersitepackages()]
relative = [os.path.relpath(folder, sys.argv[1]) for folder in searched]
print(next((folder for folder in relative if folder.startswith("lib")), "lib/python3/dist-packages"))
]=] ${CMAKE_INSTALL_PREFIX}
    OUTPUT_VARIABLE GR_PYTHON_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
cmake_path(ABSOLUTE_PATH GR_PYTHON_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE full_python_dir)
message(STATUS "The Python package goes to ${full_python_dir}")
