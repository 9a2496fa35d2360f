# SPDX-License-Identifier: GPL-3.0-or-later
pkg_check_modules(CPPUNIT REQUIRED IMPORTED_TARGET cppunit)
file(GLOB sources CONFIGURE_DEPENDS core/*.cc)
add_executable(test-core ${sources})
target_include_directories(test-core PRIVATE ${PROJECT_SOURCE_DIR}/lib/core)
target_compile_options(test-core PRIVATE -O1)
target_link_libraries(test-core PRIVATE gnuradio-tddcal-core PkgConfig::CPPUNIT)
add_test(NAME core COMMAND test-core)

# These test the installed copy, as users meet it, so install before running them.
add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c [[. "$0" && exec "$@"]] ${PROJECT_BINARY_DIR}/activate
    ${PYTHON_EXECUTABLE} -m pytest -p no:cacheprovider)
set_tests_properties(core python PROPERTIES TIMEOUT 3600)
