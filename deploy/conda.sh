#!/usr/bin/env bash
# Installs the test programs that Debian lacks from conda-forge, each set into .venv/NAME.
# A failure leaves the tests that need them to be skipped.
# usage: conda.sh NAME...
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

declare -A PACKAGES=(
    [kubernetes]="kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd"
    [coredns]="coredns"
    [glibc-2.28]="sysroot_linux-64=2.28 mpich=4.2 python=3.11"
    [glibc-2.17]="sysroot_linux-64=2.17"
)

for name; do
    folder=$PWD/.venv/$name
    [[ $(cat "$folder/installed" 2>/dev/null) != "${PACKAGES[$name]}" ]] || continue
    if ! conda=$(command -v micromamba mamba conda | head -n 1) && [[ -z $conda ]]; then
        echo "Installing $name needs micromamba, mamba or conda, and none is on PATH." >&2
        continue
    fi
    echo "Installing ${PACKAGES[$name]} into .venv/$name"
    read -ra packages <<<"${PACKAGES[$name]}"
    rm -rf "$folder"
    "$conda" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
        "${packages[@]}" >/dev/null || continue
    echo "${PACKAGES[$name]}" >"$folder/installed"
done
