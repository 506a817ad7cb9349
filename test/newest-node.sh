#!/usr/bin/env bash
# Runs tests on the newest Node that conda-forge has, against the dist that is there. It needs micromamba.
# By default they are the main and cluster tests. Remove the folder below to get a newer Node.
#
#     test/newest-node.sh [--install-only | VITEST ARGUMENTS…]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=${HOWDAH_SERVICES:-${XDG_CACHE_HOME:-$HOME/.cache}/howdah-services}/node
if [ ! -x "$folder/bin/node" ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches Node from conda-forge." >&2; exit 1; }
  micromamba create -y -q -c conda-forge --override-channels -p "$folder" 'nodejs>=26'
fi
[ "${1:-}" != --install-only ] || exit 0

# Node's own programs only: the folder also has an openssl, a zstd and others that tests would pick up.
mkdir -p "$folder/only-node"
ln -sf ../bin/{node,npm,npx} "$folder/only-node/"
export PATH="$folder/only-node:$PATH"
echo "Testing on Node $(node --version)."
[ $# -gt 0 ] || set -- --project main --project cluster
exec npx vitest run "$@"
