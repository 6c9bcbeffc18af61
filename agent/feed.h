/* One open ring, and how far its records have got: read, handed to the outbox, safe. */
#pragma once

#include "agent/collectors/reader/ring_reader.h"
#include "agent/job_log.h"
#include "agent/outbox.h"

typedef struct {
    char *name; /* Of its file. */
    cw_ring_reader *reader;
    cw_uplink_source source;
    cw_job_log *log;      /* NULL unless its process has NCCL write one. */
    uint64_t position;    /* The first that is not in the outbox. */
    cw_array checkpoints; /* Where the tail may go, and on which receipt. Oldest first. */
    uint64_t contact;     /* For cw_outbox_lacks_definitions(), */
    int64_t redefine_ns;  /* and when that is asked next, on the monotonic clock. */
    double read_share;    /* Of the ring: read, but not yet safe. */
    int64_t opened_ns;    /* On that clock too. */
    int64_t dropped;      /* Records that it had lost at the last snapshot. */
    bool alive;           /* When last asked. */
    bool behind;          /* The last read stopped at its limit, or there has been none. */
    bool announced;       /* A snapshot has been sent since the last were due. */
    bool complete;        /* Its process is gone and the final records are in the outbox. */
} cw_feed;

/* What the feeds of one agent share. */
typedef struct {
    cw_outbox *outbox;
    char *node;
    uint64_t snapshot_clock;
    cw_records records, definitions; /* Scratch space. */
} cw_feed_context;

/* Takes over the reader. */
cw_feed cw_feed_new(const char *name, cw_ring_reader *reader);
void cw_feed_free(cw_feed *feed);

/* Moves one batch at most into the outbox, after its definitions and before any final records. */
void cw_feed_read(cw_feed *feed, cw_feed_context *context);

/* Adds the live state of a process that is still there. The outbox must take it now. */
void cw_feed_snapshot(cw_feed *feed, cw_feed_context *context);

/* Moves the tail over what has become safe. True when the ring has nothing more to give, ever. */
bool cw_feed_settle(cw_feed *feed, const cw_outbox *outbox);

/* Whether so much is unread that it should not wait for the next regular round. */
bool cw_feed_is_filling(const cw_feed *feed);

/* Whether the collector will soon drop records unless the tail moves. */
bool cw_feed_is_crowded(const cw_feed *feed);
