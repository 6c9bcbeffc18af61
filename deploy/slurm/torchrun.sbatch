#!/usr/bin/env bash
# A PyTorch job on nodes that run commwatch-agent. Only the line with `commwatch` is ours.
# usage: sbatch torchrun.sbatch train.py [ARGUMENTS]
#SBATCH --job-name=llama
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8

eval "$(commwatch env)"

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -1)
srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
    --rdzv-backend c10d --rdzv-endpoint "$head:29500" --rdzv-id "$SLURM_JOB_ID" "$@"
