#!/usr/bin/env bash
# usage: tidy.sh FILE COMPILER-FLAGS...
# Runs clang-tidy on one file, unless it has passed with the same text, headers, checks and tool.
set -euo pipefail

file=$1
shift
cache=${XDG_CACHE_HOME:-$HOME/.cache}/commwatch/tidy

# By default the analyser spends four times as long on each function, mostly going round loops.
budget=(-Xclang -analyzer-config -Xclang max-nodes=50000)

# Comments are kept, since NOLINT is one, and so are macros that nothing uses.
key=$({
    stat -Lc '%s %Y' "$(command -v clang-tidy)"
    cat "${BASH_SOURCE[0]}" .clang-tidy "$file"
    cc -E -P -C -dD "$@" "$file"
} | sha256sum | cut -c-40)

[[ ! -e $cache/$key ]] || exit 0
clang-tidy --quiet "$file" -- "$@" "${budget[@]}" 2>&1 | sed '/ generated\.$/d'
mkdir -p "$cache"
touch "$cache/$key"
