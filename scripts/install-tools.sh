# shellcheck shell=bash
# Ways to install a tool. Everything here prints to stderr, which leaves stdout for the tool's path.

tools="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools"

say() { echo "$*" >&2; }

fail() {
    say "error: $*"
    exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the path of the first of these programs that exists.
first_program() {
    local name
    for name in "$@"; do
        command -v "$name" && return
    done
    return 1
}

as_root() {
    if [[ $(id -u) == 0 ]]; then
        "$@"
    else
        have sudo || fail "sudo is missing; as root, run: $*"
        sudo "$@"
    fi
}

# system_install PACKAGE [MANAGER=PACKAGE]...
# Installs with the system's package manager. The pairs give the name where a manager has another.
system_install() {
    local package=$1 manager pair
    manager=$(first_program apt-get dnf pacman zypper apk brew) ||
        fail "found no package manager; please install $package"
    manager=${manager##*/}
    for pair in "${@:2}"; do
        if [[ $pair == "$manager="* ]]; then package=${pair#*=}; fi
    done
    say "Installing $package with $manager"
    case $manager in
    apt-get)
        as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package"
        ;;
    dnf) as_root dnf install -y "$package" ;;
    pacman) as_root pacman -S --needed --noconfirm "$package" ;;
    zypper) as_root zypper --non-interactive install "$package" ;;
    apk) as_root apk add "$package" ;;
    brew) brew install "$package" ;;
    esac >&2
}

conda_program() { first_program micromamba mamba conda; }

have_conda() { conda_program >/dev/null; }

# conda_tool PACKAGE VERSION [PROGRAM]
# Prints the path of the program, by default named like the package, first installing it under .tools/ if need be.
conda_tool() {
    local prefix=$tools/$1-$2 program=${3:-$1} conda
    if [[ ! -x $prefix/bin/$program ]]; then
        conda=$(conda_program) || fail "$1 $2 comes from conda-forge; please install micromamba, mamba or conda"
        say "Installing $1 $2 from conda-forge into $prefix"
        # An interrupted installation leaves a folder that conda would refuse.
        rm -rf "$prefix"
        "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 ||
            fail "could not install $1 $2"
    fi
    echo "$prefix/bin/$program"
}
