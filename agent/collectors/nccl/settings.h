/* What the environment asks of the plugin. */
#pragma once

#include <stdbool.h>

#include "agent/collectors/commwatch.h"

#define CW_EVENTS_VARIABLE "COMMWATCH_NCCL_EVENTS"

typedef struct {
    bool kernels;        /* Times, and operations that are pending. */
    bool network;        /* Bytes, transit and waits by peer. */
    bool is_misspelled;  /* The variable has a word that means nothing, so the default holds. */
    commwatch_name link; /* What NCCL's network is taken to be. */
} cw_nccl_settings;

cw_nccl_settings cw_nccl_settings_read(void);

/* The events to ask for under that version of the interface. */
int cw_nccl_mask(const cw_nccl_settings *settings, int version);
