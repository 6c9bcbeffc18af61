#!/usr/bin/env bash
# usage: unshare --mount --net --uts --pid --fork --kill-child installed.sh SCRATCH CHECKOUT
# Makes a host: a copy-on-write view of this machine without the checkout and without a network,
# whose /tmp has what SCRATCH/files has or links to. There it installs /tmp/commwatch.deb with dpkg,
# starts both daemons with their units' command, user and capabilities, runs /tmp/scenario, prints
# `commwatch jobs` and purges the package.
set -euo pipefail

enter() {
    local scratch=$1 checkout=$2 layer=$1/layer path
    mkdir "$layer"
    mount -t tmpfs layer "$layer"
    mkdir "$layer"/{upper,work,root}
    mount -t overlay root -o "lowerdir=/,upperdir=$layer/upper,workdir=$layer/work" "$layer/root" ||
        exit 77
    cd "$layer/root"
    mount --rbind /dev dev
    mount -t sysfs -o ro sysfs sys
    mount -t proc proc proc
    for path in ".$checkout" dev/shm run tmp; do
        [[ ! -d $path ]] || mount -t tmpfs empty "$path"
    done
    for path in "$scratch"/files/* "$checkout/tests/system/installed.sh"; do
        if [[ -d $path ]]; then
            mount --mkdir --bind -o ro "$path" "tmp/${path##*/}"
        else
            install -t tmp "$path"
        fi
    done
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, getaddrinfo() takes IPv4 to be absent.
    rm -f var/lib/man-db/auto-update # Indexing all man pages takes long.
    hostname node1
    printf '127.0.0.1 %s\n' localhost node1 >etc/hosts
    exec chroot . env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin /tmp/installed.sh
}

start_unit() {
    local unit=/lib/systemd/system/$1.service user state capabilities command
    user=$(sed -n 's/^User=//p' "$unit")
    state=/var/lib/$(sed -n 's/^StateDirectory=//p' "$unit")
    capabilities=$(sed -n '/^CapabilityBoundingSet=/{s/.*=//; s/ *CAP_/,+/g; p}' "$unit")
    read -ra command < <(sed -n 's/^ExecStart=//p' "$unit")
    install -d -o "${user:=root}" -m 700 "$state"
    setpriv --reuid "$user" --regid "$user" --clear-groups --no-new-privs \
        --bounding-set "-all${capabilities,,}" "${command[@]}" >&2 &
}

as_nobody() {
    setpriv --reuid nobody --regid nogroup --clear-groups env HOME=/tmp "$@"
}

wait_until() {
    timeout 120 bash -c "until $1; do sleep 0.1; done"
}

use() {
    cd /tmp
    dpkg --install commwatch.deb >&2
    [[ -z $(find /etc/systemd -name 'commwatch*') && $(stat -c %U:%a /dev/shm/commwatch) == root:1777 ]]
    start_unit commwatch-aggregator
    start_unit commwatch-agent
    export -f as_nobody wait_until
    bash -euo pipefail scenario >&2
    wait_until "! ls /dev/shm/commwatch | grep -q ring"
    as_nobody commwatch jobs --server 127.0.0.1:7460 --format json
    dpkg --purge commwatch >&2
    [[ ! -e /usr/lib/commwatch && ! -e /etc/commwatch && -d /var/lib/commwatch ]]
}

if (($#)); then enter "$@"; else use; fi
