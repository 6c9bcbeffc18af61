#!/usr/bin/env bash
# Runs a command where a kubelet can do the machine no harm: with a network, mounts and process ids
# of its own, and without the machine's kernel settings. All that it started ends with it.
# usage: isolate.sh COMMAND...
set -euo pipefail

# containerd's, for its containers.
list_cgroups() {
    find /sys/fs/cgroup -maxdepth 2 -type d -name k8s.io
}

remove_cgroups() {
    list_cgroups | xargs -r -I{} find {} -depth -type d -delete
}

outside() {
    if ((EUID != 0)); then
        echo "A kubelet needs root." >&2
        exit 1
    fi
    if [[ $(list_cgroups) ]]; then
        echo "This machine has the cgroup k8s.io, so it seems to be a node already. Use another." >&2
        exit 1
    fi
    scratch=$(mktemp -d)
    trap 'remove_cgroups; rm -rf --one-file-system "$scratch"' EXIT
    COMMWATCH_ISOLATED=$scratch unshare --net --mount --pid --ipc --uts --fork --kill-child \
        --mount-proc "$0" "$@"
}

# A kubelet insists on these values, and would set them for the whole machine.
pretend_kernel_settings() {
    local setting copy
    mount --bind /proc/sys/net /proc/sys/net # These are the namespace's own.
    mount --rbind /proc/sys /proc/sys
    mount -o remount,bind,ro /proc/sys
    for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
        copy=$(mktemp -p "$COMMWATCH_ISOLATED")
        echo "${setting#*=}" >"$copy"
        mount --bind "$copy" "/proc/sys/${setting%=*}"
    done
}

inside() {
    local folder
    for folder in /var/lib /var/log /usr/libexec; do
        mount --bind "$(mktemp -d -p "$COMMWATCH_ISOLATED")" "$folder"
    done
    mount -t tmpfs tmpfs /run
    pretend_kernel_settings
    ip link set lo up
    # Not by exec: process 1 has to reap orphans, as a shell does.
    "$@" || exit
}

if (($$ == 1)) && [[ ${COMMWATCH_ISOLATED:-} ]]; then
    inside "$@"
else
    outside "$@"
fi
