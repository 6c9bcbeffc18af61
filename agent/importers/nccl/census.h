/* Who is who in NCCL's logs. They name a process by host and pid, and give its rank in each of its
 * communicators but never its global one. docs/sources.md says how that is worked out.
 *
 * The items of all maps are plain numbers and begin with the key of their process. */
#pragma once

#include "agent/importers/importer.h"

typedef enum {
    CW_NCCL_WAITING,  /* More files or lines may yet change its rank. */
    CW_NCCL_UNRANKED, /* Nothing gives its rank. */
    CW_NCCL_STATED,   /* It is in a communicator of all ranks, or the user said. */
    CW_NCCL_INFERRED, /* From smaller communicators, all of which are known on its host. */
    CW_NCCL_GUESSED,  /* From its order among some of the job's processes. */
} cw_nccl_standing;

typedef struct {
    int64_t key;
    int64_t scope;       /* A hash of its job and attempt token. */
    cw_symbol host;      /* Without its domain. */
    int64_t host_number; /* The last in that name, for putting hosts in order. */
    int64_t pid;
    int64_t first_ns, last_ns; /* Of its lines; CW_NULL if they have no times. */
    int64_t seen_ns, news_ns;  /* By our wall clock: its last line, and its last new seat. */
    int64_t given_rank;

    int64_t standing;
    int64_t world_size; /* 0 until it has had a rank. If it changes, all was misread. */
    int64_t is_sized;   /* Whether that is more than the least that it could be. */
    int64_t rank;       /* Its lowest. */
    int64_t started_ns; /* When it first used its widest communicator. */
} cw_nccl_process;

/* A process's place in a communicator. */
typedef struct {
    int64_t process;
    int64_t communicator;
    int64_t local_rank;
    int64_t size;
    int64_t nodes, bus_id, first_ns; /* These may be CW_NULL. */
    int64_t is_default;              /* Its name says that it has all ranks. */
    int64_t rank;                    /* CW_NULL until it is known. */
} cw_nccl_seat;

typedef struct {
    cw_map processes; /* cw_nccl_process */
    cw_map seats;     /* cw_nccl_seat */
    cw_map places;    /* Private, and made anew by each settling. */
    int64_t due_ns;   /* Settling changes nothing before this. */
} cw_nccl_census;

void cw_census_init(cw_nccl_census *census);
void cw_census_free(cw_nccl_census *census);

/* A hash of the numbers that is never 0 or CW_NULL. */
int64_t cw_nccl_hash(const int64_t *words, size_t count);
#define CW_NCCL_HASH(...)                                                                          \
    cw_nccl_hash((const int64_t[]){__VA_ARGS__},                                                   \
                 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

int64_t cw_nccl_process_key(const cw_import_options *options, const char *host, int64_t pid);
int64_t cw_nccl_communicator_key(const cw_import_options *options, const char *id);

/* Notes a line of that process, and returns its key. `time_ns` may be CW_NULL. */
int64_t cw_census_note(cw_nccl_census *census, const cw_import_options *options, const char *host,
                       int64_t pid, int64_t time_ns);

/* Adds the seat of a process that has been noted, or what is new about it. */
void cw_census_seat(cw_nccl_census *census, const cw_nccl_seat *seat);

/* Adds what a census of other files has noted. Neither has been settled. */
void cw_census_merge(cw_nccl_census *census, const cw_nccl_census *other);

/* Gives ranks. While files grow, what could still be overturned waits, at most `patience_ns` from
 * the last news. A patience of 0 says that nothing more will come. */
void cw_census_settle(cw_nccl_census *census, int64_t patience_ns);

/* NULL unless it has a rank now. */
const cw_nccl_process *cw_census_ranked(const cw_nccl_census *census, int64_t process);

/* The global rank of a process's seat, and that of any member. CW_NULL if it is not known. */
int64_t cw_census_rank_of(const cw_nccl_census *census, int64_t process, int64_t communicator,
                          int64_t local_rank);
int64_t cw_census_rank_at(const cw_nccl_census *census, int64_t communicator, int64_t local_rank);

/* Removes the items of processes that the census does not have. */
void cw_census_sweep(const cw_nccl_census *census, cw_map *map);

/* Removes the processes that have not been heard of since then. Returns whether there were any. */
bool cw_census_forget(cw_nccl_census *census, int64_t since_ns);
