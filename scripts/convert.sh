#!/usr/bin/env bash
# Converts every stream of a server, or of all the primaries of its cluster. It is safe to run again.
#
#   convert.sh import|export [FORCE] CLIENT [option...]
#   convert.sh import valkey-cli -h 10.0.0.5 -p 6379
#
# Prints each stream that is refused, with the reason, and then exits with 1.
set -euo pipefail
export LC_ALL=C

case "${1-}" in
    import) command=XS.IMPORT type=stream ;;
    export) command=XS.EXPORT type=xs-stream ;;
    *) set -- ;;
esac
force=
if [[ "${2-}" == [Ff][Oo][Rr][Cc][Ee] ]]; then
    force=FORCE
    shift
fi
if (($# < 2)); then
    echo "usage: $0 import|export [FORCE] CLIENT [option...]" >&2
    exit 2
fi
client=("${@:2}")
converted=0 refused=0

# Runs the client with more options and a command, and fails if the reply is an error.
ask() {
    "${client[@]}" -e "$@" </dev/null | tr -d '\r'
}

# Takes the client's options for one database. CSV quotes any key so that the client can read it back.
convert_database() {
    local cursor=0 page keys replies key reply
    while :; do
        page=$(ask "$@" --csv SCAN "$cursor" COUNT 1000 TYPE "$type" | grep -oE '"([^"\]|\\.)*"')
        cursor=$(head -n 1 <<<"$page" | tr -d '"')
        keys=$(tail -n +2 <<<"$page")
        if [[ $keys ]]; then
            replies=$(printf '%s\n' "$keys" | sed "s/.*/$command & $force/" | "${client[@]}" "$@" --csv)
            while IFS=$'\t' read -r key reply; do
                case $reply in
                    [0-9]*) converted=$((converted + 1)) ;;
                    # Converted already, or gone since the scan.
                    'ERROR,"WRONGTYPE '* | 'ERROR,"ERR no such key"') ;;
                    *)
                        echo "$* $key: ${reply#ERROR,}" >&2
                        refused=$((refused + 1))
                        ;;
                esac
            done < <(paste <(echo "$keys") <(echo "$replies"))
        fi
        [[ $cursor != 0 ]] || break
    done
}

# Takes the client's options for one server.
convert_server() {
    local databases database
    databases=$(ask "$@" INFO keyspace | sed -n 's/^db\([0-9]*\):.*/\1/p')
    for database in $databases; do
        convert_database "$@" -n "$database"
    done
}

mode=$(ask INFO cluster)
if [[ $mode == *cluster_enabled:1* ]]; then
    # Only a primary has slots, which follow the eighth column.
    primaries=$(ask CLUSTER NODES | awk 'NF > 8 { sub(/@.*/, "", $2); print $2 }')
    for address in $primaries; do
        # A node that has never met another does not know its own address.
        host=${address%:*}
        convert_server ${host:+-h "$host"} -p "${address##*:}"
    done
else
    convert_server
fi
echo "$converted converted, $refused refused"
((refused == 0))
