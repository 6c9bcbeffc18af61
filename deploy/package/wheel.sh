#!/usr/bin/env bash
# usage: wheel.sh OUT FOLDER
# Leaves in FOLDER the PyTorch collector's wheel, with the libraries that './run build' put in OUT.
set -euo pipefail
umask 022

out=$(realpath "$1") folder=$(realpath "$2")
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cp -R "$source"/{LICENSE,agent/collectors/torch/{pyproject.toml,commwatch}} .
install -m 644 -t commwatch "$out"/lib/lib{commwatch,commwatch-python,nccl-profiler-commwatch}.so
strip --strip-debug commwatch/*.so

# The tag promises a glibc, so it is read from what the libraries ask for. They use no part of
# Python's ABI that would tie them to one version.
glibc=$({ echo 2.28 && objdump -p commwatch/*.so | grep -oP 'GLIBC_\K2\.\d+'; } | sort -V | tail -1)
printf '[bdist_wheel]\nplat_name = manylinux_%s_%s\n' "${glibc/./_}" "$(uname -m)" >setup.cfg

if ! /usr/bin/python3 -c 'from setuptools import build_meta; build_meta.build_wheel("dist")' >log 2>&1; then
    cat log >&2
    exit 1
fi
rm -f "$folder"/commwatch-*.whl
mv dist/*.whl "$folder"
ls "$folder"/commwatch-*.whl
