#!/bin/bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Builds the Debian package from the working tree, and leaves it in build-deb/.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
install_packages build-essential debhelper dh-python git

# Debian's tools write inside and beside the source, so they get a copy.
source_copy=$repository/build-deb/gr-tddcal
rm -rf "$source_copy"
mkdir -p "$source_copy"
cd "$repository"
git ls-files -z | xargs -0 cp --parents --preserve=mode --target-directory "$source_copy"
cd "$source_copy"
PATH=/usr/bin:$PATH dpkg-buildpackage --build=binary --no-sign
ls "$repository"/build-deb/*.deb
