#!/usr/bin/env bash
# Watches a real MPI training job on two pretend nodes of this machine, and names the rank
# that slows down while it runs.
# usage: demo.sh OUT, where OUT is what './run build' filled.
set -euo pipefail

out=$(realpath "$1")
demo=$out/demo
slow_rank=5
export PATH=$out/bin:$PATH
unset "${!COMMWATCH_@}"

job=
daemons=()
rings=$(mktemp -d -p "$([[ -w /dev/shm ]] && echo /dev/shm || echo /tmp)" commwatch-demo.XXXXXX)

# The job first and then the agents, so that they can still deliver.
stop_all() {
    local i
    if [[ $job ]]; then
        touch "$demo/stop"
        wait "$job" || true
    fi
    for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
        kill "${daemons[i]}" 2>/dev/null || true
        wait "${daemons[i]}" || true
    done
    rm -rf "$rings"
}
trap stop_all EXIT

# wait_until WHAT COMMAND...
wait_until() {
    local what=$1 try
    shift
    for ((try = 0; try < 600; try++)); do
        "$@" && return
        sleep 0.1
    done
    echo "demo: gave up waiting for $what; the logs are in $demo" >&2
    exit 1
}

has_reached_step() {
    [[ $(commwatch jobs --server "$server" --format json) =~ \"last_step\":([0-9]+) ]] &&
        ((BASH_REMATCH[1] >= $1))
}

has_slow_rank() {
    local status=0
    commwatch incidents demo --server "$server" --kind slow_rank --exit-code >/dev/null || status=$?
    ((status == 3))
}

show() {
    printf '\n$ commwatch %s\n' "$*"
    commwatch "$@" --server "$server"
}

rm -rf "$demo"
mkdir -p "$demo"
commwatch-aggregator --data "$demo/store" --listen 127.0.0.1:0 --http off 2>"$demo/aggregator.log" &
daemons+=($!)
wait_until "the aggregator" grep -qs 'listening on' "$demo/aggregator.log"
server=$(sed -n 's/.*listening on \(127[^ ]*\).*/\1/p' "$demo/aggregator.log")
echo "Started an aggregator on $server."

launch=()
for node in node-a node-b; do
    mkdir "$rings/$node"
    commwatch-agent --server "$server" --node "$node" --rings "$rings/$node" \
        --spool "$demo/$node-spool" 2>"$demo/$node.log" &
    daemons+=($!)
    echo "Started the agent of $node."
    launch+=(-np 4 commwatch run --job demo --rings "$rings/$node" -- "$out/test/train-openmpi"
        --step-ms 100 --slow-rank "$slow_rank" --slow-ms 150 --slow-while-file "$demo/slow"
        --tp 2 --until-file "$demo/stop" :)
done

echo "Training on 8 MPI ranks, 2 tensor-parallel by 4 data-parallel."
mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo \
    --mca mpi_yield_when_idle 1 "${launch[@]:0:${#launch[@]}-1}" </dev/null >"$demo/job.log" 2>&1 &
job=$!
wait_until "the job's first steps" has_reached_step 22
show top --once
show matrix demo

printf '\nSlowing rank %s down, in mid-run. Nothing tells commwatch so.\n' "$slow_rank"
touch "$demo/slow"
wait_until "an incident" has_slow_rank
show top --once

cat <<END

The job's data stays in $demo/store. To ask more afterwards:

  export PATH=$out/bin:\$PATH COMMWATCH_DATA=$demo/store
  commwatch report demo
  commwatch nodes
  commwatch timeline demo --step 20:21
  commwatch --help
END
show incidents demo --kind slow_rank
