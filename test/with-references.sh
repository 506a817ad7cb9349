#!/usr/bin/env bash
# Installs pyarrow and DuckDB in a virtual environment, and runs the tests that hold Howdah against them. It needs
# Python with its venv module, which Debian has in python3-venv.
#
#     test/with-references.sh [--install-only | VITEST ARGUMENTS…]
set -euo pipefail
cd "$(dirname "$0")/.."

venv=${HOWDAH_SERVICES:-${XDG_CACHE_HOME:-$HOME/.cache}/howdah-services}/references
requirements=test/support/python/requirements.txt

# The copy of the requirements is made last, so an install that was interrupted starts again.
if ! cmp -s "$requirements" "$venv/requirements.txt"; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: --requirement "$requirements"
  cp "$requirements" "$venv/requirements.txt"
fi
[ "${1:-}" != --install-only ] || exit 0

export REFERENCE_PYTHON="$venv/bin/python"
exec npx vitest run --project references "$@"
