#!/usr/bin/env bash
# Watches a real MPI training job on two pretend nodes of this machine, and names its slow rank.
# usage: demo.sh OUT, where OUT is what './run build' filled.
set -euo pipefail

out=$(realpath "$1")
demo=$out/demo
slow_rank=5
export PATH=$out/bin:$PATH
unset "${!COMMWATCH_@}"

daemons=()
rings=$(mktemp -d -p "$([[ -w /dev/shm ]] && echo /dev/shm || echo /tmp)" commwatch-demo.XXXXXX)

# Agents first, so that they can still deliver.
stop_daemons() {
    local i
    for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
        kill "${daemons[i]}" 2>/dev/null || true
        wait "${daemons[i]}" || true
    done
    rm -rf "$rings"
}
trap stop_daemons EXIT

# wait_until WHAT COMMAND...
wait_until() {
    local what=$1 try
    shift
    for ((try = 0; try < 300; try++)); do
        "$@" && return
        sleep 0.1
    done
    echo "demo: gave up waiting for $what; the logs are in $demo" >&2
    exit 1
}

job_is_finished() {
    [[ $(commwatch jobs --server "$server" --format csv) == *demo,finished,8,* ]]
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
    launch+=(-np 4 commwatch run --job demo --rings "$rings/$node" --
        "$out/test/train-openmpi" --steps 60 --tp 2 --slow-rank "$slow_rank" --slow-ms 25 :)
done

echo "Training on 8 MPI ranks, 2 tensor-parallel by 4 data-parallel, with rank $slow_rank slowed."
mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo \
    --mca mpi_yield_when_idle 1 "${launch[@]:0:${#launch[@]}-1}" </dev/null
wait_until "the job's last events" job_is_finished

show jobs
show matrix demo
show overlap demo
show slow-cards demo
show report demo

cat <<END

The job's data stays in $demo/store. To ask more:

  export PATH=$out/bin:\$PATH COMMWATCH_DATA=$demo/store
  commwatch steps demo --step 10:15
  commwatch ops demo --step 12 --rank 4
  commwatch durations demo --format json
  commwatch --help
END
