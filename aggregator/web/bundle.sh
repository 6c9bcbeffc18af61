#!/usr/bin/env bash
# Bundles the page, and prints the C source that assets.h declares.
# usage: bundle.sh LOCK_FILE
set -euo pipefail
export LC_ALL=C

# Bazel does not track node_modules: the lock file stands for it, and install.sh keeps the two alike.
cd "$(dirname "$(realpath "$1")")"
if ! cmp -s package-lock.json node_modules/.installed; then
    echo "The page's packages are missing or old. './run build' installs them." >&2
    exit 1
fi

files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
cp static/* "$files"

# The native program, so that the build needs no Node.js once the packages are there.
esbuild=(node_modules/@esbuild/*/bin/esbuild)
"${esbuild[0]}" app=src/main.tsx --bundle --minify --target=es2022 \
    --define:process.env.NODE_ENV='"production"' --legal-comments=none --log-level=warning \
    --banner:js='/* Includes software of others: see licenses.txt. */' --outdir="$files"

./notices.sh >"$files/licenses.txt"

cd "$files"
echo '#include "aggregator/web/assets.h"'
for name in *; do
    echo "static const unsigned char ${name//[.-]/_}[] = {"
    gzip -9n <"$name" | od -An -v -tu1 | sed 's/ \+\([0-9]\+\)/\1,/g'
    echo '};'
done
echo 'const cw_asset cw_assets[] = {'
for name in *; do
    digest=$(sha256sum <"$name")
    echo "{\"$name\", \"${digest:0:20}\", ${name//[.-]/_}, sizeof ${name//[.-]/_}, $(wc -c <"$name")},"
done
echo '{0}};'
