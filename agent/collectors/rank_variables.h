#pragma once

/* The variables in which launchers give a process its rank, as the items of an array. The innermost
 * launcher comes first: torchrun may run under mpirun, and that under Slurm. */
#define CW_RANK_VARIABLES "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"
