#!/usr/bin/env bash
# test-package.sh MODULE
# Checks that the module loads and works from `make install`, `make dist`, a crate and a clone.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/private-server.sh
source scripts/private-server.sh

module=$1
library=${module##*/}
# The crate and the clone share their compiled dependencies, which are kept for the next run.
target=${module%/*/*}/package-test
work=$server_dir/work
socket=$server_dir/socket

# check WHAT MODULE [FLAG]...
check() {
    start_server "${@:2}" --port 0 --unixsocket "$socket" || fail_with_log "$1 does not load"
    [[ $("$cli" -s "$socket" XS.ADD s 1 a 1) == 1-0 ]] || fail_with_log "$1 does not work"
    stop_server
    say "ok: $1"
}

# build_and_check WHAT FOLDER
# Cargo could take the last build of the module for this one's, so that goes first.
build_and_check() {
    (
        cd "$2"
        cargo clean --quiet --package xstreams --target-dir "$target"
        cargo build --locked --target-dir "$target"
    )
    check "$1" "$target/debug/$library"
}

mkdir "$work"
printed=$(make --no-print-directory install PREFIX=/opt/xs DESTDIR="$work/root")
[[ $printed == *$'\n'"loadmodule /opt/xs/lib/xstreams/$library" ]] || fail "make install printed: $printed"
check "the installed module" "$work/root/opt/xs/lib/xstreams/$library"

tarball=$(make --no-print-directory dist | tail -n 1)
tar -xzf "$tarball" -C "$work"
release=$work/$(basename "$tarball" .tar.gz)
cmp LICENSE "$release/LICENSE"
(($(wc -c <"$release/$library") < $(wc -c <"$module"))) || fail "the released module is not stripped"
grep -v '^loadmodule ' "$release/xstreams.conf" >"$work/settings.conf"
check "the release and its sample settings" "$release/$library" --include "$work/settings.conf"

git clone --quiet "file://$PWD" "$work/clone"
(cd "$work/clone" && cargo package --locked --no-verify --target-dir "$work")
mkdir "$work/crate"
tar -xzf "$work"/package/*.crate -C "$work/crate" --strip-components 1
build_and_check "the clone" "$work/clone"
build_and_check "the crate" "$work/crate"
