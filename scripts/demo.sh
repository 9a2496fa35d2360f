#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Installs the dependencies, builds the module, and runs `tddcal demo` with any options given.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages
build_module -DENABLE_TESTING=OFF
tddcal demo --output "$build/tddcal-demo.png" "$@"
printf '\nTo use tddcal and its GRC blocks in this shell: source %q\n' "$build/activate"
