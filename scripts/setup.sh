#!/usr/bin/env bash
# Makes sure that a tool is there, and prints its path if it is a program.
#
#   setup.sh libclang | rust-lints | shellcheck | valgrind | server | release valkey|redis VERSION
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

case ${1:-} in
libclang) libclang ;;
rust-lints) rust_lints ;;
shellcheck) shell_linter ;;
valgrind) have valgrind || system_install valgrind ;;
server) server ;;
release) conda_tool "$2-server" "$3" ;;
*) fail "usage: $0 libclang | rust-lints | shellcheck | valgrind | server | release valkey|redis VERSION" ;;
esac
