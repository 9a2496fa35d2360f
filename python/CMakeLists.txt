# SPDX-License-Identifier: GPL-3.0-or-later
find_package(pybind11 REQUIRED)
include(TddcalPybind)
set(package_dir ${GR_PYTHON_DIR}/gnuradio/tddcal)
file(RELATIVE_PATH package_to_lib ${full_python_dir}/gnuradio/tddcal ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH package_to_data ${full_python_dir}/gnuradio/tddcal ${CMAKE_INSTALL_FULL_DATADIR})

# Some builds of GNU Radio, conda-forge's among them, blank parts of pybind11's ABI tag. Without the
# same tag, the blocks would not find their base classes.
file(READ ${Gnuradio_DIR}/GrPybind.cmake gnuradio_bindings)
string(REGEX MATCHALL "PYBIND11_[A-Z_]+=\"\"" abi_definitions "${gnuradio_bindings}")
add_compile_definitions(${abi_definitions})

# The core has an extension of its own, so that offline work need not load the runtime.
foreach(layer core blocks)
  file(GLOB sources CONFIGURE_DEPENDS tddcal/bindings/${layer}/*.cc)
  pybind11_add_module(_${layer} NO_EXTRAS ${sources})
  target_compile_options(_${layer} PRIVATE -O1) # glue only: -O1 halves the build time
  set_target_properties(_${layer} PROPERTIES INSTALL_RPATH $ORIGIN/${package_to_lib})
  install(TARGETS _${layer} DESTINATION ${package_dir})
endforeach()
target_link_libraries(_core PRIVATE gnuradio-tddcal-core)
target_link_libraries(_blocks PRIVATE gnuradio-tddcal)

install(DIRECTORY tddcal/ DESTINATION ${package_dir}
  PATTERN bindings EXCLUDE PATTERN __pycache__ EXCLUDE)

if(soapy_module_dir)
  file(RELATIVE_PATH package_to_soapy ${full_python_dir}/gnuradio/tddcal ${soapy_module_dir})
endif()
configure_file(build_info.py.in build_info.py @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/build_info.py DESTINATION ${package_dir})
