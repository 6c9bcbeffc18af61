#!/usr/bin/env bash
# An MPI job on nodes that have no agent: each task brings its own. COMMWATCH_SERVER names the
# aggregator, and Slurm passes it on from where you submit.
# usage: sbatch mpi.sbatch PROGRAM [ARGUMENTS]
#SBATCH --job-name=melt
#SBATCH --ntasks=4

: "${COMMWATCH_SERVER:?name the aggregator, as HOST:PORT}"
srun commwatch run -- "$@"
