#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# fuzz.sh [SECONDS]: fuzzes the C++ parsers with libFuzzer, then the Python readers.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages clang libclang-rt-dev
build_module
mkdir -p "$repository/build-fuzz/corpus"
cd "$repository/build-fuzz"

# Only the parsers are instrumented. The rest of the core comes from the ordinary build.
core=$repository/lib/core
clang++ -std=c++17 -O1 -g1 -fsanitize=address,undefined,fuzzer -fno-sanitize-recover=all \
    -I"$repository/include" -I"$core" -o parsers "$repository/tests/fuzz/parsers.cc" \
    "$core"/files/{calibration*,json*}.cc "$core"/schedule/schedule*.cc "$core"/grouping.cc \
    "$core"/simulation/touchstone*.cc \
    -L"$build/lib" -Wl,-rpath,"$build/lib" -lgnuradio-tddcal-core -lfmt
/usr/bin/python3 "$repository/tests/fuzz/make_seeds.py" corpus
./parsers corpus -max_total_time="${1:-300}" -max_len=4096 -timeout=5 -malloc_limit_mb=256

cd "$repository"
TDDCAL_FUZZ_TRIALS=20000 /usr/bin/python3 -m pytest tests/python/test_damaged_files.py
