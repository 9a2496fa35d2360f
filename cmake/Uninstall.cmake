# SPDX-License-Identifier: GPL-3.0-or-later
# Removes what the last install from this build folder wrote.
cmake_minimum_required(VERSION 3.20)
if(NOT EXISTS ${CMAKE_BINARY_DIR}/install_manifest.txt)
  message(FATAL_ERROR "Nothing was installed from ${CMAKE_BINARY_DIR}")
endif()

file(STRINGS ${CMAKE_BINARY_DIR}/install_manifest.txt installed ENCODING UTF-8)
list(TRANSFORM installed PREPEND "$ENV{DESTDIR}")
foreach(path IN LISTS installed)
  execute_process(COMMAND ${CMAKE_COMMAND} -E rm -f ${path} COMMAND_ERROR_IS_FATAL ANY)

  # An empty package folder would still import, so the module's own folders go too.
  cmake_path(GET path PARENT_PATH folder)
  while(folder MATCHES "/(gnuradio/(examples/|manifests/)?|cmake/gnuradio-|doc/gr-)tddcal(/|$)")
    file(GLOB left ${folder}/*)
    list(REMOVE_ITEM left ${folder}/__pycache__)
    if(NOT left)
      file(REMOVE_RECURSE ${folder})
    endif()
    cmake_path(GET folder PARENT_PATH folder)
  endwhile()
endforeach()
