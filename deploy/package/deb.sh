#!/usr/bin/env bash
# usage: deb.sh OUT FOLDER
# Leaves in FOLDER a Debian package of what './run build' put in OUT.
set -euo pipefail
umask 022

out=$(realpath "$1") folder=$(realpath "$2")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
version=$("$out/bin/commwatch" --version | cut -d' ' -f2)
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
source=$scratch/commwatch
root=$source/files

lay_out() {
    local share=$root/usr/share
    install -D -t "$root/usr/bin" "$out"/bin/commwatch{,-agent,-aggregator}
    install -D -m 644 -t "$root/usr/include" "$out/include/commwatch.h"
    install -D -m 644 -t "$root/etc/commwatch" deploy/systemd/commwatch.conf
    install -D -m 644 -t "$root/lib/systemd/system" deploy/systemd/*.service
    install -D -m 644 -t "$share/doc/commwatch/docs" docs/*
    install -m 644 -t "$share/doc/commwatch" README.md
    aggregator/web/notices.sh >"$share/doc/commwatch/NOTICE"
    mkdir -p "$root/usr/lib" "$share"/{commwatch,pkgconfig,bash-completion/completions}
    cp -R "$out/lib" "$root/usr/lib/commwatch"
    cp -RL deploy/{prometheus,grafana,slurm} "$share/commwatch"
    find "$root" -name __pycache__ -prune -exec rm -r {} +
    sed "s/@VERSION@/$version/" deploy/package/commwatch.pc >"$share/pkgconfig/commwatch.pc"
    "$out/bin/commwatch" completion bash >"$share/bash-completion/completions/commwatch"
    /usr/bin/python3 deploy/package/man_pages.py "$out/bin" "$share/man"
}

describe() {
    cp -R deploy/package/debian "$source"
    cp deploy/systemd/commwatch.{sysusers,tmpfiles} "$source/debian"
    printf 'commwatch (%s) stable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
        "$version" "$version" "$(sed -n 's/^Maintainer: //p' deploy/package/debian/control)" \
        "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >"$source/debian/changelog"
}

lay_out
describe
if ! (cd "$source" && DEB_RULES_REQUIRES_ROOT=no debian/rules binary) >"$scratch/log" 2>&1; then
    cat "$scratch/log" >&2
    exit 1
fi
rm -f "$folder"/commwatch_*.deb
mv "$scratch"/commwatch_*.deb "$folder"
ls "$folder"/commwatch_*.deb
