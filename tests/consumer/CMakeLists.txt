# SPDX-License-Identifier: GPL-3.0-or-later
# An outside project that uses an installed gr-tddcal. -DLAYER=blocks links GNU Radio too.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX C)

set(LAYER core CACHE STRING "core or blocks")
find_package(gnuradio-tddcal 0.1 REQUIRED COMPONENTS ${LAYER})

add_executable(calibrate calibrate.cc)
target_link_libraries(calibrate PRIVATE gnuradio::gnuradio-tddcal-core)
if(LAYER STREQUAL blocks)
  add_executable(block block.cc)
  target_link_libraries(block PRIVATE gnuradio::gnuradio-tddcal)
endif()
