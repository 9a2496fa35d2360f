#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Builds the module and runs the benchmarks that are named, or all of them.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages
build_module >/dev/null
# NumPy's rivals get one core and the best kernels that their BLAS has for this processor.
env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS=1 TDDCAL_BUILD="$build" \
    /usr/bin/python3 "$repository/bench/run.py" "$@"
