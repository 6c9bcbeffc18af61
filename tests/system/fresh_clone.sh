#!/usr/bin/env bash
# Does what a newcomer does, in a clone of what is committed: the demo, and then the package.
set -euo pipefail

source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
base=--output_base=$scratch/bazel
trap 'bazel "$base" shutdown 2>/dev/null; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

git clone --quiet "$source" "$scratch/commwatch"
cd "$scratch/commwatch"
unset OUT COMMWATCH_OUT
export BAZEL_STARTUP=$base
./run demo | tee "$scratch/demo.log"
out/bin/commwatch report demo --data out/demo/store | grep 'slow_rank'
./run package
/usr/bin/python3 -m pytest tests/system/test_package.py
echo "A fresh clone builds, names the demo's slow rank, and makes a package that works."
