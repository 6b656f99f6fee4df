#!/bin/sh
# check-python.sh PYTHON: fail, with the remedy, unless qcdaemon can be installed with this interpreter.
fail() { echo "$* Nothing was changed." >&2; exit 1; }
choose="Install Python 3.11 or later, and name it, as in PYTHON=/usr/bin/python3.11."

version=$("$1" --version 2>&1) || fail "$1 cannot be run. $choose"
"$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "$1 is $version, which is too old. $choose"
"$1" -c 'import ensurepip, venv' 2>/dev/null || fail "$1 cannot make a virtual environment. On Debian, install python3-venv."
