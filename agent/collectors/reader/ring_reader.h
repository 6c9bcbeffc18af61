/* The agent's side of a ring: turns what a collector wrote into records of the event model.
 *
 * A ring is untrusted. Whatever its bytes are or become, and even if the file is cut short, these
 * functions return, and every record that they give passes cw_record_fault(). What does not is
 * counted as a loss. To survive truncation they handle SIGBUS, and pass on any that is not theirs.
 *
 * One round of an agent is:
 *     alive = cw_ring_reader_alive()     first, so that nothing written before death is missed
 *     cw_ring_reader_read()              until its range is empty
 *     cw_ring_reader_definitions()       after reading; send them ahead of what was read
 *     cw_ring_reader_snapshot() if alive, else cw_ring_reader_final()
 *     cw_ring_reader_advance()           once those records and definitions are safe
 * The agent removes the file when a dead process's records are all safe.
 *
 * Functions append to `records`. Times are nanoseconds since 1970, by one anchor for each ring.
 * One thread at a time may use a reader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "proto/model.h"

typedef struct cw_ring_reader cw_ring_reader;

/* Why a file could not be opened, which says what to do with it. */
typedef enum {
    CW_RING_NOT_READY,  /* Still being made, or gone already. Look again later, quietly. */
    CW_RING_UNREADABLE, /* No permission, no descriptors, or no regular file. Leave it. */
    CW_RING_NEWER,      /* Of a format that this program does not know. Leave it untouched. */
    CW_RING_CORRUPT,    /* It will never be readable. Remove it. */
} cw_ring_refusal;

/* The fields of Source in ingest.proto. The text is clean UTF-8 and belongs to the reader. */
typedef struct {
    uint64_t id;
    const char *job;
    const char *attempt_token;
    uint32_t origin;
    uint64_t incarnation;
    uint32_t rank;
    int64_t started_ns;
    uint32_t world_size;
    /* These two are not sent, and the ring cannot forge them. */
    uid_t owner;  /* Of its file. */
    pid_t holder; /* The process as the agent knows it; not above 0 if it is gone or unseen. */
} cw_ring_source;

/* Positions from `first` up to but not including `end`. */
typedef struct {
    uint64_t first;
    uint64_t end;
} cw_ring_range;

/* Where collectors put their rings: COMMWATCH_RINGS, else /dev/shm/commwatch. Not to be freed. */
const char *cw_rings_folder(void);

/* Whether a file of this name is a ring, or one in the making. */
bool cw_is_ring_name(const char *name);

/* Opens `name` in the folder `folder_fd`, following no link, hard or symbolic. On an error, sets
 * `refusal`. */
CW_MUST_USE cw_error *cw_ring_reader_open(int folder_fd, const char *name, cw_ring_reader **reader,
                                          cw_ring_refusal *refusal);

/* Leaves the file where it is. Accepts NULL. */
void cw_ring_reader_close(cw_ring_reader *reader);

/* Whether the file lies in memory and has holes, as no collector's does. Reading them would fill
 * them at our expense. */
bool cw_ring_reader_is_hollow(const cw_ring_reader *reader);

/* Whether `name` in that folder is still this very file. */
bool cw_ring_reader_is_named(const cw_ring_reader *reader, int folder_fd, const char *name);

/* Fixed when the ring is opened. */
const cw_ring_source *cw_ring_reader_source(const cw_ring_reader *reader);

/* Whether the process still holds its lock. Once false, always false. The time of a death is
 * known as closely as this is called. */
bool cw_ring_reader_alive(cw_ring_reader *reader);

/* Process and member records that are new or changed since the last call. They have no position. */
void cw_ring_reader_definitions(cw_ring_reader *reader, cw_records *records);

/* Makes the next call of that give all that the ring still holds. */
void cw_ring_reader_repeat_definitions(cw_ring_reader *reader);

/* Reads at most `limit` positions, each at most one record, from `position` or from the tail if
 * that is later. Returns the positions covered: none when there is nothing more for now. Reading
 * again what the tail has not passed gives the same records. It stops at a record that is being
 * written, unless cw_ring_reader_alive() has said false: then that one is passed over as lost. */
cw_ring_range cw_ring_reader_read(cw_ring_reader *reader, uint64_t position, size_t limit,
                                  cw_records *records);

/* The first position that is not yet safe. It is kept in the file, for the next agent. */
uint64_t cw_ring_reader_tail(const cw_ring_reader *reader);

/* Lets the collector overwrite everything before `position`. The tail never moves back. */
void cw_ring_reader_advance(cw_ring_reader *reader, uint64_t position);

/* The share of the ring that lies between tail and head, from 0 to 1. At 1 the collector drops. */
double cw_ring_reader_fullness(cw_ring_reader *reader);

/* The live state, without positions: a heartbeat for each rank, the collectives of each open group,
 * pending operations, counters, and the running totals of losses. */
void cw_ring_reader_snapshot(cw_ring_reader *reader, cw_records *records);

/* The same for a process that is gone, to be taken after the last read. Its heartbeats say
 * CW_EXITED or CW_DIED, and its pending operations are those that never ended. */
void cw_ring_reader_final(cw_ring_reader *reader, cw_records *records);
