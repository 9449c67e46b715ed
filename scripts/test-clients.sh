#!/usr/bin/env bash
# Installs the pinned clients under .tools/, checks the Python and JavaScript, and runs tests/clients.
#
#   XS_SERVER=... test-clients.sh DEBUG_BUILD_DIR LIBRARY [PYTEST ARGUMENT]...
set -euo pipefail
# shellcheck source=scripts/install-tools.sh
source "$(dirname "$0")/install-tools.sh"
cd "$(dirname "$0")/.."

clients=tests/clients
venv=$tools/python-clients
packages=$tools/node-clients
python=$(scripts/setup.sh python)
node=$(scripts/setup.sh node)
PATH=$venv/bin:$packages/node_modules/.bin:$(dirname "$node"):$PATH

# Each list is copied last, so an installation that was interrupted or is out of date is made again.
if ! cmp -s "$clients/requirements.txt" "$venv/installed"; then
    say "Installing the Python clients into $venv"
    "$python" -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$clients/requirements.txt"
    cp "$clients/requirements.txt" "$venv/installed"
fi
if ! cmp -s "$clients/package-lock.json" "$packages/installed"; then
    say "Installing the JavaScript clients into $packages"
    mkdir -p "$packages"
    cp "$clients"/package{,-lock}.json "$packages"
    (cd "$packages" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
    cp "$clients/package-lock.json" "$packages/installed"
fi
# Node.js looks for packages in the folders above a program.
ln -sfn .tools/node-clients/node_modules node_modules

ruff check --no-cache --config "$clients/pyproject.toml" examples "$clients"
ruff format --check --no-cache --config "$clients/pyproject.toml" examples "$clients"
mypy --config-file "$clients/pyproject.toml" --cache-dir "$tools/mypy" examples
eslint --config "$clients/eslint.config.mjs" examples "$clients"
tsc --project "$clients"

XS_MODULE=$1/$2 XS_RUST_EXAMPLE=$1/examples/redis_rs pytest "$clients" "${@:3}"
