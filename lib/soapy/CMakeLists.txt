# SPDX-License-Identifier: GPL-3.0-or-later
# The virtual radio, a SoapySDR module. It goes where SoapySDR would look under this prefix.
file(STRINGS ${SOAPYSDR_VERSION_HEADER} abi_line REGEX "#define SOAPY_SDR_ABI_VERSION ")
string(REGEX REPLACE ".*\"(.+)\".*" "\\1" abi_version "${abi_line}")
set(module_dir ${CMAKE_INSTALL_LIBDIR}/SoapySDR/modules${abi_version})
set(soapy_module_dir ${CMAKE_INSTALL_FULL_LIBDIR}/SoapySDR/modules${abi_version} CACHE INTERNAL "")

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tddcalSupport MODULE ${sources})
target_include_directories(tddcalSupport PRIVATE ../core)
target_link_libraries(tddcalSupport PRIVATE gnuradio-tddcal-core PkgConfig::SOAPYSDR fmt::fmt)
# A device that is never closed still has a thread when SoapySDR unloads its modules.
target_link_options(tddcalSupport PRIVATE LINKER:-z,nodelete)
set_target_properties(tddcalSupport PROPERTIES INSTALL_RPATH $ORIGIN/../..)
install(TARGETS tddcalSupport DESTINATION ${module_dir})
