#!/usr/bin/env bash
# Tells a short story against a private server, and fails if any step does.
#
#   XS_SERVER=... demo.sh MODULE
set -euo pipefail
# shellcheck source=scripts/private-server.sh
source "$(dirname "$0")/private-server.sh"

module=$1
socket=$server_dir/socket

start() {
    start_server "$module" --port 0 --unixsocket "$socket" --appendonly yes --appendfsync always ||
        fail_with_log "the server did not start"
}

tell() { printf '\n# %s\n' "$*"; }

call() { "$cli" -s "$socket" -e "$@"; }

show() {
    echo "> $*"
    call -2 --json "$@"
}

# All that a restart has to keep, less the fields that describe time passing and storage.
state() {
    call XS.RANGE sensors - +
    call XS.PENDING sensors workers
    call XS.INFO GROUPS sensors
}

start

tell "Sensors report. Each reading gets an ID that starts with the time."
show XS.ADD sensors '*' room attic celsius 21.5
show XS.ADD sensors '*' room cellar celsius 12.0
show XS.ADD sensors '*' room garage celsius 16.5
show XS.ADD sensors '*' room kitchen celsius 22.0
ids=()
while read -r id; do ids+=("$id"); done < <(call XS.RANGE sensors - + | grep -E '^[0-9]+-[0-9]+$')

tell "Two workers share the readings through a consumer group."
show XS.GROUP CREATE sensors workers 0
show XS.READGROUP GROUP workers worker-1 COUNT 2 STREAMS sensors '>'
show XS.READGROUP GROUP workers worker-2 COUNT 2 STREAMS sensors '>'

tell "worker-1 finishes its two. worker-2 dies without acknowledging anything."
show XS.ACK sensors workers "${ids[@]:0:2}"
sleep 0.3

tell "Its readings are still pending: ID, holder, milliseconds idle, deliveries."
show XS.PENDING sensors workers - + 10

tell "worker-1 claims whatever has been idle for 200 ms, and finishes it."
show XS.AUTOCLAIM sensors workers worker-1 200 0
show XS.ACK sensors workers "${ids[@]:2:2}"

tell "One more reading arrives. While worker-1 holds it, the server restarts."
show XS.ADD sensors '*' room attic celsius 21.7
show XS.READGROUP GROUP workers worker-1 STREAMS sensors '>'
before=$(state)
stop_server
start

tell "The server is back, with the readings, the group and the unfinished delivery."
show XS.LEN sensors
show XS.INFO GROUPS sensors
show XS.PENDING sensors workers - + 10
[[ $(state) == "$before" ]] || fail "the restart changed the stream"

tell "Everything is intact. To try it yourself: make run"
