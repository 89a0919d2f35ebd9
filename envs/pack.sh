#!/usr/bin/env bash
# Write an archive of Python, Standoff and its pinned libraries, for a cluster without a network or a recent Python:
#
#     envs/pack.sh standoff.tar.gz [EXTRA]      EXTRA is `cuda`, for example
#
# Run it from a checkout, on Linux with the cluster's architecture, a network, and micromamba, mamba or conda.
# The archive needs glibc 2.28 (RHEL 8, Debian 10), whichever version this machine has.
set -euo pipefail
archive=${1:?usage: $0 ARCHIVE.tar.gz [EXTRA]}
checkout=$(cd "$(dirname "$0")/.." && pwd)
conda=$(type -p micromamba || type -p mamba || type -p conda) || {
    echo "$0 needs micromamba, mamba or conda on PATH." >&2
    exit 1
}
if [[ -e $archive ]]; then
    echo "$archive exists. Delete it, or name another archive." >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

create_environment() { "$conda" create --quiet --yes --override-channels --channel conda-forge --prefix "$@"; }

create_environment "$work/tools" conda-pack uv
CONDA_OVERRIDE_GLIBC=2.28 create_environment "$work/standoff" "python=$(< "$checkout/.python-version")"
cd "$checkout/envs"  # uv splits the path of a constraints file at spaces.
"$work/tools/bin/uv" pip install --quiet --python "$work/standoff/bin/python" --link-mode copy \
    --python-platform "$(uname -m)-manylinux_2_28" --constraint requirements.txt "$checkout${2:+[$2]}"
cd "$OLDPWD"
"$work/tools/bin/conda-pack" --quiet --prefix "$work/standoff" --output "$archive" --compress-level 1
echo "On the cluster: mkdir standoff && tar -xzf $(basename "$archive") -C standoff && . standoff/bin/activate && conda-unpack"
