#!/usr/bin/env bash
# A collector must load into any process on glibc 2.28, and add only its own symbols.
set -euo pipefail

status=0
forbid() {
    if [[ -n $2 ]]; then
        printf '%s %s:\n%s\n' "$library" "$1" "$2"
        status=1
    fi
}

for library in "$@"; do
    symbols=$(readelf --dyn-syms --wide "$library" | awk '$1 ~ /^[0-9]+:$/ && $5 != "LOCAL"')
    grep -q ' commwatch_init$' <<<"$symbols"
    forbid "exports" "$(awk '$7 != "UND" && $8 !~ /^(commwatch|MPI|ncclProfiler)_/' <<<"$symbols")"
    forbid "needs symbols from outside glibc" \
        "$(awk '$7 == "UND" && $5 != "WEAK" && $8 !~ /@GLIBC_|^dl[a-z]+$/' <<<"$symbols")"
    forbid "needs a newer glibc" \
        "$(awk 'split($8, part, /@GLIBC_2\./) > 1 && int(part[2]) > 28' <<<"$symbols")"
    forbid "needs other libraries" \
        "$(readelf --dynamic "$library" | awk '/NEEDED|PATH/ && !/\[lib(c|dl)\.so\.[0-9]\]/')"
    forbid "disturbs a program without MPI" \
        "$(LD_BIND_NOW=1 LD_PRELOAD=$PWD/$library sh -c 'true | cat' 2>&1 || echo failed)"
done
exit "$status"
