#!/usr/bin/env bash
# usage: unshare --mount --net --pid --fork --kill-child installed.sh SCRATCH CHECKOUT
# Installs SCRATCH/commwatch.deb with dpkg in a copy-on-write view of this machine that lacks the
# checkout. Starts both daemons with their units' command, user and capabilities, has another user
# run SCRATCH/train, and prints the job's row of `jobs`.
set -euo pipefail

enter() {
    local scratch=$1 checkout=$2 layer=$1/layer
    mkdir "$layer"
    mount -t tmpfs layer "$layer"
    mkdir "$layer"/{upper,work,root}
    mount -t overlay root -o "lowerdir=/,upperdir=$layer/upper,workdir=$layer/work" "$layer/root" ||
        exit 77
    cd "$layer/root"
    mount --rbind /dev dev
    mount --rbind /sys sys
    mount -t proc proc proc
    for folder in ".$checkout" dev/shm run tmp; do
        [[ ! -d $folder ]] || mount -t tmpfs empty "$folder"
    done
    install -t tmp "$scratch"/{commwatch.deb,train} "$checkout/tests/system/installed.sh"
    ip link set lo up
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
    dpkg --install /tmp/commwatch.deb >&2
    [[ -z $(find /etc/systemd -name 'commwatch*') && $(stat -c %U:%a /dev/shm/commwatch) == root:1777 ]]
    start_unit commwatch-aggregator
    start_unit commwatch-agent
    eval "$(commwatch env --job installed)"
    as_nobody mpirun.openmpi --oversubscribe --bind-to none --mca btl self,vader \
        --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -np 2 /tmp/train --steps 5 >&2
    unset LD_PRELOAD
    wait_until "! ls /dev/shm/commwatch | grep -q ring"
    as_nobody commwatch jobs --server 127.0.0.1:7460 --format json
    dpkg --purge commwatch >&2
    [[ ! -e /usr/lib/commwatch && ! -e /etc/commwatch && -d /var/lib/commwatch ]]
}

if (($#)); then enter "$@"; else use; fi
