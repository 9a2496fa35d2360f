#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Installs the dependencies, builds the module, and runs every test. Options go to CMake.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages
build_module "$@"
ctest --test-dir "$build" --verbose --no-tests=error
