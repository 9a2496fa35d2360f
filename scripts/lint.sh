#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Runs every linter. Given C++ files, clang-tidy checks only those.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages clang-format clang-tidy flake8 git mypy shellcheck
build_module >/dev/null
cd "$repository"
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
failed=()
check() {
    echo "== $1"
    "$1" || failed+=("$1")
}

clang_format() { files '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror; }
flake8() { files '*.py' apps/tddcal.in | xargs -0 /usr/bin/flake8; }
mypy() { /usr/bin/mypy; }
shell_check() { files '*.sh' .ci/run | xargs -0 shellcheck --external-sources; }
clang_tidy() {
    mkdir -p "$build/tidy"
    # Clang does not know this option of GCC.
    sed 's/-fcx-fortran-rules//' "$build/compile_commands.json" >"$build/tidy/compile_commands.json"
    files "${tidied[@]}" | xargs -0 -n 1 -P "$(nproc)" \
        clang-tidy --quiet -p "$build/tidy" --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-fsized-deallocation
}

tidied=("${@:-*.cc}")
for linter in clang_format flake8 mypy shell_check clang_tidy; do
    check "$linter"
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}"
    exit 1
fi
echo "All linters passed."
