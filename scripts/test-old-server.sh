#!/usr/bin/env bash
# test-old-server.sh MODULE
# Checks that $XS_SERVER, which lacks a function that the module calls, is refused at once and told why.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/private-server.sh
source scripts/private-server.sh

if start_server "$1" --port 0 --unixsocket "$server_dir/socket"; then fail_with_log "the module loaded"; fi
grep -q 'cannot load: this server lacks RedisModule_' "$server_log" || fail_with_log "the module gave no reason"
say "ok: an old server is refused"
