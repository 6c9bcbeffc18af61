#!/usr/bin/env bash
# Makes the image's files in OUT/image: the programs, the collectors, the libraries that the
# programs load, and BusyBox for the scripts of a joined pod.
# usage: assemble.sh OUT, where OUT is what './run build' filled.
set -euo pipefail
umask 022

here=$(dirname "${BASH_SOURCE[0]}")
out=$1
root=$out/image
busybox=$(command -v busybox)

add_programs() {
    install -s -t "$root/usr/bin" "$out"/bin/commwatch{,-agent,-aggregator}
    install -t "$root/usr/bin" "$busybox"
    local name
    for name in copy-collectors prepare-node sidecar; do
        install "$here/$name.sh" "$root/usr/bin/commwatch-$name"
    done
    for name in $("$busybox" --list); do
        [[ -e $root/usr/bin/$name ]] || ln -s busybox "$root/usr/bin/$name"
    done
}

# They keep their functions' names, for the backtrace of a job that crashes.
add_collectors() {
    cp -R "$out/lib/." "$root/usr/lib/commwatch"
    find "$root/usr/lib/commwatch" -name __pycache__ -prune -exec rm -r {} +
    strip --strip-debug "$root"/usr/lib/commwatch/*.so
    # The image has no MPI. These are for a container that has one, and gets a copy of the folder.
    strip "$root"/usr/lib/commwatch/commwatch-suite-*
    chmod -R u=rwX,go=rX "$root/usr/lib/commwatch"
    # Where `commwatch run` looks for them.
    (cd "$root/usr/lib" && ln -s commwatch/* .)
}

# Vulnerability scanners read status.d in an image that has no package manager.
describe_packages() {
    local file package
    for file in "$@"; do
        file=$(realpath "$file")
        printf '%s\n' "$file" "${file#/usr}"
    done | { xargs dpkg-query --search 2>/dev/null || true; } |
        sed -n '/^diversion /!s/: .*//p' | sort -u |
        while read -r package; do
            dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/${package%:*}"
            file=/usr/share/doc/${package%:*}/copyright
            [[ ! -f $file ]] || install -D -m 644 "$file" "$root$file"
        done
}

add_libraries() {
    local libraries library
    mapfile -t libraries < <(ldd "$out"/bin/* "$out"/lib/*.so "$busybox" |
        grep -oP '\s\K/\S+(?= \()' | sort -u)
    for library in "${libraries[@]}"; do
        install -D "$library" "$root$library"
    done
    describe_packages "$busybox" "${libraries[@]}"
}

rm -rf "$root"
mkdir -p "$root"/{etc,usr/{bin,lib,lib64},var/lib/dpkg/status.d}
# The home too, since a cluster may choose the user.
mkdir -m 1777 "$root/tmp" "$root/var/lib/commwatch"
ln -s usr/bin usr/lib usr/lib64 "$root"
add_programs
add_collectors
add_libraries
cp /etc/os-release "$root/etc/"
printf '%s\n' root:x:0:0::/:/bin/sh commwatch:x:7460:7460::/var/lib/commwatch:/bin/sh >"$root/etc/passwd"
printf '%s\n' root:x:0: commwatch:x:7460: >"$root/etc/group"
echo "The image's files are in $root ($(du -sm "$root" | cut -f1) MiB)."
