# SPDX-License-Identifier: GPL-3.0-or-later
# Bindings from another pybind11 than GNU Radio's compile, but may not find gr.basic_block at import.
option(TDDCAL_CHECK_PYBIND11 "Stop unless pybind11 is the release that built GNU Radio" ON)

execute_process(COMMAND ${GNURADIO_CONFIG_INFO} --pybind OUTPUT_VARIABLE gnuradio_pybind11
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" expected_release "${gnuradio_pybind11}")
string(REGEX MATCH "^[0-9]+\\.[0-9]+" found_release "${pybind11_VERSION}")

# In a conda environment, this package holds every release of pybind11 to GNU Radio's ABI.
file(GLOB conda_abi_pin ${gnuradio_bin}/../conda-meta/pybind11-abi-*.json)

if(TDDCAL_CHECK_PYBIND11 AND NOT conda_abi_pin AND NOT found_release STREQUAL expected_release)
  message(FATAL_ERROR
    "pybind11 ${pybind11_VERSION} in ${pybind11_DIR} does not match GNU Radio's pybind11 "
    "${gnuradio_pybind11}, so the blocks might not load. Install pybind11 ${expected_release} and "
    "select it with -Dpybind11_DIR=DIRECTORY. If the two are known to share an ABI, pass "
    "-DTDDCAL_CHECK_PYBIND11=OFF.")
endif()
