# SPDX-License-Identifier: GPL-3.0-or-later
file(RELATIVE_PATH bin_to_python ${CMAKE_INSTALL_FULL_BINDIR} ${full_python_dir})
configure_file(tddcal.in tddcal @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/tddcal TYPE BIN)
