/* What has been found in a log, for the files that read and send it. */
#pragma once

#include "agent/importers/nccl/log.h"

/* One rank's handle on a communicator. */
typedef struct {
    int64_t address;
    cw_symbol id; /* CW_NULL if the log gives none. */
    int64_t key;  /* In the census. */
    int64_t local_rank, size, channels;
    int64_t device, bus_id;
    bool has_rings, has_trees; /* They are connected. */
    bool is_gone;
} cw_log_comm;

typedef struct {
    int64_t key; /* In the census. */
    cw_symbol host, versions;
    int64_t pid;
    cw_array comms; /* cw_log_comm */
    /* cw_route. Its `rank` is the index of a comm: its own or, without a group, one that has its
     * sender in the same place. */
    cw_map routes;
    bool has_news;
    int64_t sent_size; /* The world's, when it was last sent. */
} cw_log_process;

typedef struct {
    int64_t process, thread;
    int64_t comm;         /* One more than the index of the one that it is setting up, else 0. */
    cw_array connections; /* cw_route: those since rings or trees were last said to be connected. */
    size_t kept;          /* So many of them have been kept already. */
    cw_array unnamed;     /* cw_route. Before 2.17 only the end of a set-up names it. */
} cw_log_thread;

typedef enum {
    CW_FOR_ANYTHING,
    CW_FOR_RINGS,
    CW_FOR_TREES
} cw_log_purpose;

struct cw_nccl_log {
    cw_nccl_census *census;
    int64_t pid;
    cw_symbols symbols;
    cw_map processes; /* cw_log_process */
    cw_map threads, uses;
    cw_array found; /* Scratch space. */
};

/* The one that the thread is setting up, or NULL. */
cw_log_comm *cw_log_comm_under_way(const cw_log_process *process, const cw_log_thread *own);

/* In these two, `named` is the communicator that the line itself names, as RCCL's do, or NULL. */
void cw_log_note_route(cw_log_process *process, cw_log_thread *own, cw_log_comm *named,
                       const cw_route *route, bool is_of_messages);
void cw_log_note_connected(cw_log_process *process, cw_log_thread *own, cw_log_comm *named,
                           cw_log_purpose why);

/* Ends what the thread was doing. `ended` is a communicator that only now has been named, or NULL.
 */
void cw_log_end_set_up(cw_log_process *process, cw_log_thread *own, const cw_log_comm *ended);

/* Keeps its connections without waiting for a line that says what they were made for. */
void cw_log_keep_connections(cw_log_process *process, cw_log_thread *own);
