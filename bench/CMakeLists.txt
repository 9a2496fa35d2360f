# SPDX-License-Identifier: GPL-3.0-or-later
add_executable(bench-core core_timing.cc)
target_link_libraries(bench-core PRIVATE gnuradio-tddcal-core)
