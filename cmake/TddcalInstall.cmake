# SPDX-License-Identifier: GPL-3.0-or-later
# What is installed besides compiled code, the package config, and the uninstall target.
include(CMakePackageConfigHelpers)

set(grc_dir ${CMAKE_INSTALL_DATADIR}/gnuradio/grc/blocks)
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY grc/ DESTINATION ${grc_dir} FILES_MATCHING PATTERN *.yml)
install(DIRECTORY examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/gnuradio/examples/tddcal
  FILES_MATCHING PATTERN *.grc)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES MANIFEST.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/gnuradio/manifests/tddcal
  RENAME MANIFEST-${PROJECT_VERSION}.yml)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-tddcal)
foreach(layer core blocks)
  install(EXPORT ${layer}-targets NAMESPACE gnuradio:: DESTINATION ${config_dir})
endforeach()
write_basic_package_version_file(gnuradio-tddcalConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/gnuradio-tddcalConfig.cmake
  ${PROJECT_BINARY_DIR}/gnuradio-tddcalConfigVersion.cmake DESTINATION ${config_dir})

configure_file(cmake/activate.in activate @ONLY)
install(CODE "message(STATUS \"Check with: ${CMAKE_INSTALL_FULL_BINDIR}/tddcal doctor\")")

add_custom_target(uninstall COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/Uninstall.cmake)
