#!/usr/bin/env bash
# Makes sure that a tool is there, and prints its path if it is a program.
#
#   setup.sh libclang | rust-lints | shellcheck | cargo-fuzz | valgrind | server | nats | python | node | release valkey|redis VERSION
set -euo pipefail
# shellcheck source=scripts/install-tools.sh
source "$(dirname "$0")/install-tools.sh"

any_file() {
    local path
    for path in "$@"; do
        [[ -e $path ]] && return
    done
    return 1
}

# bindgen needs the library and Clang's own headers, which some systems package apart.
# On macOS both come with the C compiler.
libclang() {
    if [[ -n ${LIBCLANG_PATH:-} || $(uname -s) == Darwin ]]; then return; fi
    any_file /usr/{,local/}lib*/{,*/,*/*/}libclang{,-[0-9]*}.so* &&
        any_file /usr/{,local/}lib*/{,llvm*/lib*/}clang/*/include/stddef.h && return
    system_install clang apt-get=libclang-dev dnf=clang-devel zypper=clang-devel apk=clang-dev
}

rust_lints() {
    if cargo fmt --version &>/dev/null && cargo clippy --version &>/dev/null; then return; fi
    have rustup || fail "please install rustfmt and clippy"
    say "Installing rustfmt and clippy with rustup"
    rustup component add rustfmt clippy
}

shell_linter() {
    if have shellcheck; then
        command -v shellcheck
    elif have_conda; then
        conda_tool shellcheck 0.11
    else
        system_install shellcheck dnf=ShellCheck zypper=ShellCheck
        command -v shellcheck
    fi
}

cargo_fuzz() {
    have c++ || system_install g++ dnf=gcc-c++ zypper=gcc-c++ pacman=gcc
    if ! first_program cargo-fuzz "$tools/cargo-fuzz/bin/cargo-fuzz"; then
        say "Installing cargo-fuzz into $tools/cargo-fuzz"
        cargo install --locked --root "$tools/cargo-fuzz" cargo-fuzz >&2
        echo "$tools/cargo-fuzz/bin/cargo-fuzz"
    fi
}

server() {
    if [[ -n ${XS_SERVER:-} ]]; then
        command -v "$XS_SERVER" || fail "XS_SERVER=$XS_SERVER is not a program"
    elif have_conda; then
        conda_tool valkey-server 9.1
    elif ! first_program valkey-server redis-server; then
        say "No server found. Its package may also start a system service, which xstreams does not use."
        # Older distributions have no Valkey.
        system_install valkey apt-get=valkey-server || system_install redis apt-get=redis-server
        first_program valkey-server redis-server
    fi
}

# The peer in the benchmark. Debian puts it in /usr/sbin, which a user's PATH may lack.
nats() {
    if [[ -n ${XS_NATS:-} ]]; then
        command -v "$XS_NATS" || fail "XS_NATS=$XS_NATS is not a program"
    elif ! first_program nats-server /usr/sbin/nats-server; then
        say "No nats-server found. Its package may also start a system service, which the benchmark does not use."
        system_install nats-server
        first_program nats-server /usr/sbin/nats-server
    fi
}

has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

python_with_venv() {
    if ! has_python; then
        if have_conda; then
            conda_tool python 3.11
            return
        fi
        system_install python3 apt-get=python3-venv pacman=python
        has_python || fail "please install Python 3.11 or later, with its venv module"
    fi
    command -v python3
}

has_node() { have npm && node -e 'process.exit(+(parseInt(process.versions.node) < 20))' 2>/dev/null; }

node_with_npm() {
    if ! has_node; then
        if have_conda; then
            conda_tool nodejs 22 node
            return
        fi
        system_install npm brew=node
        has_node || fail "please install Node.js 20 or later, with npm"
    fi
    command -v node
}

case ${1:-} in
libclang) libclang ;;
rust-lints) rust_lints ;;
shellcheck) shell_linter ;;
valgrind) have valgrind || system_install valgrind ;;
cargo-fuzz) cargo_fuzz ;;
server) server ;;
nats) nats ;;
python) python_with_venv ;;
node) node_with_npm ;;
release) conda_tool "$2-server" "$3" ;;
*) fail "usage: $0 libclang | rust-lints | shellcheck | cargo-fuzz | valgrind | server | nats | python | node | release valkey|redis VERSION" ;;
esac
