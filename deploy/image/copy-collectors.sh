#!/bin/sh
# The init container of a joined pod. It always succeeds: at worst the pod goes unwatched.
# usage: commwatch-copy-collectors [FROM [TO]]
#
# TO/lib gets the collectors, the pod's names in pod.env, and the file that the other containers
# mount as /etc/ld.so.preload. TO/pod/labels is the downward API's list of the pod's labels.
from=${1:-/usr/lib/commwatch}
to=${2:-/commwatch}
umask 022

# The value of the first of these labels that the pod has.
label() {
    for key; do
        awk -F '"' -v key="$key=" '$1 == key && $2 != "" { print $2; found = 1 }
            END { exit !found }' "$to/pod/labels" && return
    done
    return 1
}

# A JobSet's pods, and an MPIJob's launcher, belong to a Job too, so the Job comes last.
job_name() {
    label commwatch/job training.kubeflow.org/job-name jobset.sigs.k8s.io/jobset-name \
        volcano.sh/job-name ray.io/cluster batch.kubernetes.io/job-name && return
    # A StatefulSet's pod.
    index=$(label apps.kubernetes.io/pod-index)
    echo "${POD_NAME%"-$index"}"
}

describe_pod() {
    cat <<END
COMMWATCH_JOB=$(job_name)
COMMWATCH_NAMESPACE=$POD_NAMESPACE
COMMWATCH_POD=$POD_NAME
COMMWATCH_NODE=$NODE_NAME
COMMWATCH_RINGS=$to/rings
END
}

# Set-group-id makes the rings readable by the sidecar, whoever the job's user is.
make_sidecar_rings() {
    [ ! -d "$to/shared" ] || { mkdir -p "$to/shared/rings" && chmod 3777 "$to/shared/rings"; }
}

# Ours is named last, and only once all of it is in place. A pod that restarts runs this again.
preload=$to/lib/ld.so.preload
if echo "${ALSO_PRELOAD:-}" >"$preload" && make_sidecar_rings && cp -Rf "$from/." "$to/lib" &&
    describe_pod >"$to/lib/pod.env" && echo "$to/lib/libcommwatch-join.so" >>"$preload"; then
    echo "commwatch: this pod is watched as job $POD_NAMESPACE/$(job_name)"
else
    echo "commwatch: warning: this pod goes unwatched" >&2
fi
exit 0
