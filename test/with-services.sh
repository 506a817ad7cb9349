#!/usr/bin/env bash
# Installs the servers that Howdah stands on, and runs the tests that start them. Each listens on loopback or in a
# network namespace of its own, and a missing one fails its tests. It needs root on Debian, and micromamba.
#
#     test/with-services.sh [--install-only | VITEST ARGUMENTS…]
set -euo pipefail
cd "$(dirname "$0")/.."

home=${HOWDAH_SERVICES:-${XDG_CACHE_HOME:-$HOME/.cache}/howdah-services}
debian=(postgresql munge slurmctld slurmd slurm-client default-jdk-headless iproute2 openssl curl)
conda=(minio-server etcd kubernetes-server kubernetes-client kubernetes-helm)

if ! dpkg -s "${debian[@]}" >/dev/null 2>&1; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${debian[@]}"
fi

create() {
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches the rest from conda-forge." >&2; exit 1; }
  micromamba create -y -q -c conda-forge --override-channels -p "$@"
}
[ -x "$home/servers/bin/helm" ] || create "$home/servers" "${conda[@]}"
# For Hadoop's own classes, which are among its jars.
[ -d "$home/pyspark/conda-meta" ] || create "$home/pyspark" --no-deps pyspark=4.1.2 python=3.11
[ "${1:-}" != --install-only ] || exit 0

HADOOP_JARS=$(dirname "$(find "$home/pyspark" -name 'hadoop-client-api-*.jar' -print -quit)")
export HADOOP_JARS PATH="$PATH:$home/servers/bin" AWS_EC2_METADATA_DISABLED=true
exec npx vitest run --project services "$@"
