#!/usr/bin/env bash
# Does what a newcomer does, in a clone of what is committed: the demo, and then the package.
set -euo pipefail

source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
export BAZEL_STARTUP="${BAZEL_STARTUP:-} --output_base=$scratch/bazel"
read -ra startup <<<"$BAZEL_STARTUP"
trap 'bazel "${startup[@]}" shutdown 2>/dev/null; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

git clone --quiet "$source" "$scratch/commwatch"
cd "$scratch/commwatch"
unset OUT COMMWATCH_OUT
./run demo
out/bin/commwatch report demo --data out/demo/store | grep -i 'rank 5'
./run package
/usr/bin/python3 -m pytest tests/system/test_package.py
echo "A fresh clone builds, names the demo's slow rank, and makes a package that works."
