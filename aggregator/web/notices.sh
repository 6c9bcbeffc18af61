#!/usr/bin/env bash
# Prints the licences and notices of the packages that the page bundles.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/node_modules"

find echarts preact tslib zrender -maxdepth 2 -type f \( -name 'LICENSE*' -o -name NOTICE \) | sort |
    while read -r notice; do
        printf '======== %s\n\n%s\n\n' "$notice" "$(tr -d '\r' <"$notice")"
    done
