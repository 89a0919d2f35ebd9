#!/usr/bin/env bash
# Print the path of an interpreter with the version in .python-version, installing one with uv if necessary.
# The variable PYTHON replaces the search.
set -u
version=$(< "$(dirname "$0")/../.python-version")

# Each candidate is started, since a pyenv shim exists even where it fails. The interpreter must be able to
# create a virtual environment, and must not be a free-threaded build, for which dependencies lack wheels.
exit_if_usable() {
    local executable
    executable=$("$1" -I -c '
import ensurepip, sys, venv
if "%d.%d" % sys.version_info[:2] == sys.argv[1] and "t" not in sys.abiflags:
    print(sys._base_executable)' "$version" 2> /dev/null < /dev/null)
    if [[ -x $executable ]]; then
        echo "$executable"
        exit 0
    fi
}

exit_with_error() {
    echo "$1" >&2
    exit 1
}

if [[ -n ${PYTHON:-} ]]; then
    exit_if_usable "$PYTHON"
    exit_with_error "PYTHON=$PYTHON is not Python $version with the venv module: correct it, or unset it to search for one."
fi

while IFS= read -r candidate; do
    exit_if_usable "$candidate"
done < <(
    type -ap "python$version" python3
    printf '%s\n' "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python3
)

if type -p uv > /dev/null; then
    exit_if_usable "$(uv python find --system --no-project "$version" 2> /dev/null)"
    uv_output=$(uv python install --quiet --no-bin "$version" 2>&1) &&
        exit_if_usable "$(uv python find --system --no-project --managed-python "$version")"
    exit_with_error "uv could not install Python $version (${uv_output%%$'\n'*}): install it, and set PYTHON to its path."
fi
exit_with_error "Python $version with the venv module was not found: install it, or install uv (https://docs.astral.sh/uv/) and repeat this command."
