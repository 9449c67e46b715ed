# shellcheck shell=bash
# One server from $XS_SERVER, whose process and files last as long as the script that sources this.

# shellcheck source=scripts/install-tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/install-tools.sh"

beside_server=$(dirname "${XS_SERVER:?must name a server binary}")
# shellcheck disable=SC2034 # for the scripts that source this
cli=$(first_program "$beside_server"/{valkey,redis}-cli {valkey,redis}-cli) ||
    fail "found no valkey-cli or redis-cli beside $XS_SERVER or on PATH"
server_dir=$(mktemp -d)
server_log=$server_dir/server.log
server_pid=

# start_server MODULE [FLAG]...
# Returns once the server takes connections, or fails if it exits instead.
start_server() {
    : >"$server_log"
    "$XS_SERVER" --dir "$server_dir" --save '' --loadmodule "$@" >>"$server_log" 2>&1 &
    server_pid=$!
    until grep -qi 'ready to accept connections' "$server_log"; do
        if ! kill -0 "$server_pid" 2>/dev/null; then
            server_pid=
            return 1
        fi
        sleep 0.05
    done
}

stop_server() {
    if [[ -n $server_pid ]]; then
        kill "$server_pid" 2>/dev/null || true
        wait "$server_pid" || true
        server_pid=
    fi
}

fail_with_log() {
    cat "$server_log" >&2
    fail "$*"
}

trap 'stop_server; rm -rf "$server_dir"' EXIT
