#!/usr/bin/env bash
# Installs a JDK, Maven and the jars that the tests of Java jobs need, and runs those tests. It needs root on Debian,
# and micromamba.
#
#     test/with-java.sh [--install-only | VITEST ARGUMENTS…]
#
# The last line that --install-only prints is the folder of the jars.
set -euo pipefail
cd "$(dirname "$0")/.."

export JAVA_LIBRARIES=${HOWDAH_SERVICES:-${XDG_CACHE_HOME:-$HOME/.cache}/howdah-services}/java

if ! dpkg -s default-jdk-headless maven >/dev/null 2>&1; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends default-jdk-headless maven
fi

# fetch NAME POM [MAVEN OPTIONS…] copies the dependencies of test/java/libraries/POM.xml into the folder NAME.
fetch() {
  local folder=$JAVA_LIBRARIES/$1 pom=test/java/libraries/$2.xml
  # The copy of the pom is made last, so a fetch that was interrupted starts again.
  cmp -s "$pom" "$folder/pom.xml" && return
  rm -rf "$folder"
  mvn --batch-mode --quiet --file "$pom" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DoutputDirectory="$folder" "${@:3}"
  cp "$pom" "$folder/pom.xml"
}

for version in 3.3.6 3.4.2 3.5.0; do fetch "hadoop-$version" hadoop -Dhadoop.version=$version; done
fetch examples examples
for name in hadoop-extras formats pig hive; do fetch "$name" "$name"; done

# Debian has no JDK 8.
export JDK_8=$JAVA_LIBRARIES/jdk8
if [ ! -x "$JDK_8/bin/javac" ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches JDK 8 from conda-forge." >&2; exit 1; }
  micromamba create -y -q -c conda-forge --override-channels -p "$JDK_8" openjdk=8
fi
# MinIO stands in for S3. test/with-services.sh may have installed it already.
PATH=$PATH:$JAVA_LIBRARIES/../servers/bin:$JAVA_LIBRARIES/minio/bin
command -v minio >/dev/null ||
  micromamba create -y -q -c conda-forge --override-channels -p "$JAVA_LIBRARIES/minio" minio-server
[ "${1:-}" != --install-only ] || exec echo "$JAVA_LIBRARIES"

export AWS_EC2_METADATA_DISABLED=true
exec npx vitest run --project java "$@"
