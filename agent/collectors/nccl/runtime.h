/* What the libraries that are already in the process can tell. Nothing is loaded or initialised. */
#pragma once

#include "agent/collectors/nccl/gpu_clock.h"

/* Text is empty and numbers are 0 where nothing says. */
typedef struct {
    cw_tick_kind ticks;
    int version;   /* Of NCCL or RCCL, such as 22809. */
    char uuid[48]; /* Of the calling thread's device, */
    char pci[32];  /* and its address. */
} cw_runtime;

/* For the thread on which NCCL sets up a communicator. `inside_nccl` is any address in its code. */
cw_runtime cw_runtime_describe(const void *inside_nccl);

/* The function of that name in a loaded library, or NULL. */
void *cw_runtime_find(const char *library, const char *name);
