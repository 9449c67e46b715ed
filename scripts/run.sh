#!/usr/bin/env bash
# Keeps a server with the module up on loopback: on $PORT, else on the first free port from 6380.
#
#   XS_SERVER=... run.sh MODULE [SERVER FLAG]...
set -euo pipefail
# shellcheck source=scripts/private-server.sh
source "$(dirname "$0")/private-server.sh"

port=${PORT:-6380}
until start_server "$@" --bind 127.0.0.1 --port "$port"; do
    if [[ -n ${PORT:-} ]] || ! grep -q 'Address already in use' "$server_log"; then
        fail_with_log "the server did not start"
    fi
    port=$((port + 1))
done

cat <<TEXT
A server with xstreams is listening on 127.0.0.1:$port. In another terminal:

    $cli -p $port
    XS.ADD sensors * celsius 21.5
    XS.RANGE sensors - +
    XS.HELP

Its log is $server_log. Ctrl-C stops it and discards its data.
TEXT
trap 'exit 0' INT TERM
wait "$server_pid" || fail_with_log "the server stopped"
