#!/usr/bin/env bash
# dist.sh MODULE
# Packs a built module for release, and prints the tarball's path.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$1
package=$(cargo pkgid)
name=xstreams-${package##*[#@]}-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p dist "$stage/$name"
# Everything that loading does not need, by options that GNU's strip and Apple's share.
strip -S -x -o "$stage/$name/${module##*/}" "$module"
chmod 755 "$stage/$name/${module##*/}"
cp LICENSE xstreams.conf scripts/convert.sh "$stage/$name"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
echo "dist/$name.tar.gz"
