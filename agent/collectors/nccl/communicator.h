/* The members of communicators that the process holds. NCCL knows each by its context. */
#pragma once

#include "agent/collectors/nccl/channels.h"
#include "agent/collectors/nccl/handle.h"
#include "agent/collectors/nccl/ranks.h"
#include "agent/collectors/nccl/settings.h"
#include "agent/collectors/ring_layout.h"

enum {
    CW_COMMUNICATOR_BITS = 12
};

/* Its memory is never freed, and serves again only after all other entries have. */
typedef struct {
    _Atomic cw_handle context; /* 0 once it is closed. */
    uint64_t id;
    int size, local_rank;
    cw_nccl_settings settings;
    cw_nccl_rank *rank;
    commwatch_group *group;
    cw_gpu_clock *clock;
    cw_tick_kind ticks;
    _Atomic int64_t launches;
    _Atomic bool is_launching;
    /* An operation has had channels although NCCL counted none. */
    _Atomic bool has_uncounted_channels;
    int64_t running_in_sweep; /* The last one that found a channel running. */
    _Alignas(CW_CACHE_LINE) cw_channel_history history;
    cw_gpu_clock own_clock; /* For when its GPU is not known. */
} cw_communicator;

/* The caller serialises these three. Opening gives NULL if the member is not to be watched. */
cw_communicator *cw_communicator_open(const cw_nccl_member *member,
                                      const cw_nccl_settings *settings);
void cw_communicator_close(cw_communicator *communicator, bool is_abort);
void cw_communicators_forget(void); /* For a forked child. */

/* NULL unless the context is an open one of this process. */
cw_communicator *cw_communicator_of(cw_handle context);

/* For another process's context: this process's member of that communicator, or NULL, */
cw_communicator *cw_communicator_shared_with(cw_handle context);
int32_t cw_context_rank(cw_handle context); /* and the other's global rank. */
