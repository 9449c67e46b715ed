#!/usr/bin/env bash
# Runs tests with every server under valgrind, after checking that it can see a heap error in a module.
#
#   XS_SERVER=/path/to/valkey-server valgrind.sh CARGO-TEST-ARGUMENTS...
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
shim=$work/shim.so
rustc --edition=2024 --crate-type=cdylib -O tests/soak/shims/valgrind.rs -o "$shim"

# The servers themselves write padding to files and sockets, so only addresses are checked.
wrapper=(env "LD_PRELOAD=$shim" valgrind --quiet --fair-sched=yes --undef-value-errors=no --vgdb=no)

report=$("${wrapper[@]}" "$XS_SERVER" --port 0 --unixsocket "$work/socket" --dir "$work" --loadmodule "$shim" 2>&1 || true)
if [[ $report != *"Invalid read of size 1"* ]]; then
    echo "$report" >&2
    echo "valgrind missed a planted read of freed memory: use a server that has its symbols" >&2
    exit 1
fi

# A file for each process, so that forks and killed servers are heard too.
status=0
XS_WRAPPER="${wrapper[*]} --log-file=$work/%p.log" cargo test --locked "$@" || status=$?
if grep --with-filename . "$work"/*.log >&2; then
    echo "valgrind found errors" >&2
    exit 1
fi
exit "$status"
