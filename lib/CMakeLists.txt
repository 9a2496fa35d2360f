# SPDX-License-Identifier: GPL-3.0-or-later
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cc)
add_library(gnuradio-tddcal-core SHARED ${core_sources})
target_include_directories(gnuradio-tddcal-core
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE core)
target_link_libraries(gnuradio-tddcal-core PRIVATE
  Eigen3::Eigen Volk::volk PkgConfig::FFTW PkgConfig::HWY TBB::tbb nlohmann_json::nlohmann_json
  fmt::fmt ${FFTW_THREADS})
target_compile_features(gnuradio-tddcal-core PUBLIC cxx_std_17)
# Complex products need no rescue of infinities, which would cost a library call each. Nothing
# traps, so loops that choose between values can be vectorised. OpenMP only marks such loops.
target_compile_options(gnuradio-tddcal-core PRIVATE
  -fno-math-errno -fno-trapping-math -fopenmp-simd $<$<CXX_COMPILER_ID:GNU>:-fcx-fortran-rules>)

file(GLOB block_sources CONFIGURE_DEPENDS blocks/*.cc)
add_library(gnuradio-tddcal SHARED ${block_sources})
target_link_libraries(gnuradio-tddcal PUBLIC gnuradio-tddcal-core gnuradio::gnuradio-runtime)

set_target_properties(gnuradio-tddcal gnuradio-tddcal-core PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CXX_VISIBILITY_PRESET default
  INSTALL_RPATH $ORIGIN)
install(TARGETS gnuradio-tddcal-core EXPORT core-targets)
install(TARGETS gnuradio-tddcal EXPORT blocks-targets)
set_source_files_properties(blocks/version.cc PROPERTIES
  COMPILE_DEFINITIONS TDDCAL_VERSION="${PROJECT_VERSION}")

set(soapy_module_dir "" CACHE INTERNAL "")
option(ENABLE_VIRTUAL_RADIO "Build the virtual radio, if SoapySDR is found" ON)
pkg_check_modules(SOAPYSDR IMPORTED_TARGET SoapySDR>=0.8)
if(ENABLE_VIRTUAL_RADIO AND SOAPYSDR_FOUND)
  find_file(SOAPYSDR_VERSION_HEADER SoapySDR/Version.h HINTS ${SOAPYSDR_INCLUDEDIR} REQUIRED)
  add_subdirectory(soapy)
else()
  message(STATUS "The virtual radio is not built")
endif()
