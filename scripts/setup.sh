# SPDX-License-Identifier: GPL-3.0-or-later
# shellcheck shell=bash
# Shared by the other scripts, which source it.
set -euo pipefail
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${TDDCAL_BUILD:-$repository/build-local}

# install_packages [EXTRA...]: installs what is missing, as root or through sudo.
install_packages() {
    if [[ -n ${TDDCAL_SKIP_PACKAGES:-} ]] || ! command -v apt-get >/dev/null; then
        return
    fi
    local package missing=() as_root=()
    for package in $(sed 's/#.*//' "$repository/scripts/packages.txt") "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update || echo "Some package sources failed; trying the others."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}"
}

# build_module [CMAKE OPTION...]: builds, installs inside the build folder, and selects that copy.
build_module() {
    cmake -S "$repository" -B "$build" -G Ninja -DCMAKE_INSTALL_PREFIX="$build/install" \
        -DENABLE_TESTING=ON "$@"
    cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
    rm -rf "$build/install" # so that files which have left the source do not linger
    cmake --install "$build" >/dev/null
    # shellcheck disable=SC1091
    source "$build/activate"
}
