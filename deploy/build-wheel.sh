#!/usr/bin/env bash
# build-wheel.sh PIP FOLDER: put qcdaemon's own wheel into FOLDER, in place of any earlier one.
# It builds from a copy: in the checkout, setuptools would add whatever an earlier build left in build/.
set -euo pipefail

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
(cd "$(dirname "$0")/.." && cp -R pyproject.toml README.md qcdaemon calibrations templates "$copy")
rm -f "$2"/qcdaemon-*.whl
"$1" wheel --quiet --no-deps --wheel-dir "$2" "$copy"
