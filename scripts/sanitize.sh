#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# sanitize.sh address|thread [PYTEST OPTION...]: runs the tests under ASan with UBSan, or TSan.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
case ${1:-} in
address) checks=address,undefined runtime=libasan.so ;;
thread) checks=thread runtime=libtsan.so ;;
*) echo "usage: $0 address|thread [PYTEST OPTION...]" >&2 && exit 2 ;;
esac
build=${TDDCAL_BUILD:-$repository/build-$1}
shift

# TSan would take every hand-over to a worker for a race unless oneTBB is instrumented too, so that
# is built from Debian's source, fetched from the mirror that the library came from.
use_instrumented_tbb() {
    local tbb=$build/tbb mirror suite
    if [[ ! -d $tbb/lib ]]; then
        install_packages dpkg-dev
        mkdir -p "$tbb/lists/partial"
        read -r mirror suite _ < <(apt-cache madison libtbb12 | cut -d'|' -f3 | tail -n 1)
        echo "deb-src $mirror ${suite/\// }" >"$tbb/sources.list"
        local apt=(apt-get -o Dir::Etc::sourcelist="$tbb/sources.list" -o Dir::Etc::sourceparts=-
            -o Dir::State::lists="$tbb/lists" -o Dir::Cache="$tbb")
        (cd "$tbb" && "${apt[@]}" update && "${apt[@]}" source onetbb)
        cmake -S "$tbb"/onetbb-*/ -B "$tbb/build" -G Ninja -DTBB_SANITIZE=thread -DTBB_TEST=OFF \
            -DTBB_STRICT=OFF -DTBBMALLOC_BUILD=OFF \
            -DCMAKE_INSTALL_PREFIX="$tbb" -DCMAKE_INSTALL_LIBDIR=lib
        cmake --build "$tbb/build" --target install --parallel "$(nproc)"
    fi
    export LD_LIBRARY_PATH=$tbb/lib
}

install_packages
[[ $checks != thread ]] || use_instrumented_tbb
build_module -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=$checks -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"

# Reports go to files, so that none is lost in a child process or in captured output.
reports=$build/reports
rm -rf "$reports"
mkdir "$reports"
export ASAN_OPTIONS=log_path=$reports/asan
export UBSAN_OPTIONS=log_path=$reports/ubsan:print_stacktrace=1
export TSAN_OPTIONS=log_path=$reports/tsan:history_size=7:suppressions=$repository/scripts/tsan.supp
export OPENBLAS_NUM_THREADS=1 # its threads are not instrumented
export TDDCAL_SLOWDOWN=5      # stretches the tests' clocks
status=0
"$build/tests/test-core" || status=1

# The interpreter is not instrumented, so the runtime is loaded ahead of it. It never frees its
# own memory, which leaves the check for leaks to the C++ tests. The install tests are left out:
# they run CMake and the compiler, which do not work with that runtime. So is the test of resident
# memory, which would measure the sanitizer's own.
preload="$(c++ -print-file-name="$runtime") $(c++ -print-file-name=libstdc++.so)"
cd "$repository"
ASAN_OPTIONS+=:detect_leaks=0 LD_PRELOAD=$preload /usr/bin/python3 -m pytest \
    --ignore tests/python/test_install.py -k "not memory_is_flat" "$@" || status=1
if [[ -n $(ls "$reports") ]]; then
    cat "$reports"/*
    status=1
fi
exit $status
