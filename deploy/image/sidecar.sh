#!/bin/sh
# Runs the agent with these arguments as a pod's sidecar. A sidecar that exits would keep the job
# from starting, so an agent that cannot run, as for lack of its Secret, is tried again here.
child=
stopping=false
stop() {
    stopping=true
    [ -z "$child" ] || kill "$child" 2>/dev/null
}
trap stop TERM INT

# The first wait ends early on a signal, and the second gives the agent its time to deliver.
run() {
    "$@" &
    child=$!
    ! $stopping || stop
    wait "$child"
    wait
    child=
}

until $stopping; do
    run commwatch-agent "$@"
    $stopping || run sleep 10
done
exit 0
