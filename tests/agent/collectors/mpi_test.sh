#!/usr/bin/env bash
# Runs the self-checking MPI program under one MPI, with the collectors loaded in each way, and
# compares what a program sees of failures with and without a collector.
set -euo pipefail

mpi=$1
here=$PWD/tests/agent/collectors
own=$PWD/agent/collectors/mpi/libcommwatch-$mpi.so

export COMMWATCH_RINGS=$TEST_TMPDIR HOME=$TEST_TMPDIR
# Open MPI names its files by process id, and sandboxes that run at once have the same ids.
export TMPDIR=$TEST_TMPDIR OMPI_MCA_btl_vader_backing_directory=$TEST_TMPDIR
# The MPIs leak, and our libraries share one variable by design.
export ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0:detect_odr_violation=0

if [[ $mpi == openmpi ]]; then
    other=${own%-*}-mpich.so
    launch=(mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none
        --mca btl "self,vader" --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1)
else
    other=${own%-*}-openmpi.so
    # UCX's memory hooks and the sanitizers' cannot both be in one process.
    launch=(env "UCX_TLS=self,sm" UCX_MEM_EVENTS=no
        mpiexec.mpich -hosts 127.0.0.1 -iface lo -launcher fork)
fi

check() {
    echo "with $*"
    "${launch[@]}" -np 4 env "$@" --check | grep operations
}

check LD_PRELOAD="$other:$own" "$here/exercise-$mpi"
check LD_PRELOAD="$own:$other" API_LIBRARY="$PWD/agent/collectors/libcommwatch.so" \
    "$here/load_later" "$here/exercise-$mpi.so"

for ranks in 1 2; do
    echo "failing requests, with $ranks ranks"
    "${launch[@]}" -np $ranks "$here/failing_requests-$mpi" >"$TEST_TMPDIR/bare"
    grep -q result "$TEST_TMPDIR/bare"
    "${launch[@]}" -np $ranks env LD_PRELOAD="$own" "$here/failing_requests-$mpi" |
        diff "$TEST_TMPDIR/bare" -
done
