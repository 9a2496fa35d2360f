# SPDX-License-Identifier: GPL-3.0-or-later
# find_package(gnuradio-tddcal [COMPONENTS core|blocks]) defines
#   core:   gnuradio::gnuradio-tddcal-core, which needs no GNU Radio
#   blocks: gnuradio::gnuradio-tddcal as well (the default)
include(CMakeFindDependencyMacro)

foreach(component IN LISTS gnuradio-tddcal_FIND_COMPONENTS)
  if(NOT component MATCHES "^(core|blocks)$")
    set(gnuradio-tddcal_FOUND FALSE)
    set(gnuradio-tddcal_NOT_FOUND_MESSAGE "No component '${component}': choose core or blocks")
    return()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/core-targets.cmake)
if(NOT gnuradio-tddcal_FIND_COMPONENTS STREQUAL "core")
  find_dependency(Gnuradio 3.10)
  include(${CMAKE_CURRENT_LIST_DIR}/blocks-targets.cmake)
endif()
