/* An Ingest service on a real socket that writes down what it is sent and misbehaves on request.
 * It follows one source, whose operations carry their own number as `seq`. */
#pragma once

#include <stdatomic.h>

#include "common/rpc/server.h"
#include "proto/model.h"
#include "tests/common/rpc/wait_for.h"

typedef enum {
    LEDGER_ACKS,
    LEDGER_REFUSES,
    LEDGER_FAILS,       /* Ends the stream without writing anything down. */
    LEDGER_LOSES_ACKS,  /* Writes each request down, and ends the stream instead of every third ack.
                         */
    LEDGER_STAYS_SILENT /* Writes requests down, and answers none until it stops. */
} ledger_mood;

typedef struct {
    char *address;
    cw_rpc_server *server;
    _Atomic ledger_mood mood;
    pthread_mutex_t lock; /* Guards `unanswered`. */
    cw_array unanswered;

    atomic_size_t requests, largest_request;
    atomic_size_t statuses;      /* Of those requests. */
    atomic_size_t next_position; /* What lies before it is trimmed, as the aggregator does. */
    atomic_size_t faults;        /* Gaps, stray records, broken limits. */
    atomic_size_t ops, seq_sum;  /* With a position, counted once. */
    atomic_size_t loose_ops;     /* Without. */
    atomic_size_t ops_before_definitions;
    _Atomic cw_symbol host;
    /* The rest is from snapshots, the latest if not counted. */
    atomic_size_t snapshots, pending, dropped;
    _Atomic int64_t liveness;
    uint64_t snapshot_clock;
} ledger;

/* It has an address, but does not listen until it is started. Both may be repeated. */
ledger *ledger_new(void);
void ledger_start(ledger *l);
void ledger_stop(ledger *l);
void ledger_free(ledger *l);

/* Checks that exactly the operations 0 to count - 1 have come, in order and without a fault. */
void ledger_assert_ops(ledger *l, size_t count);

/* Appends the operations `first` to `end` - 1, each at the position of its number. `noise` fields
 * of each are random, so that it takes about 8 bytes for each of them however it is compressed. */
void ledger_make_ops(cw_records *records, size_t first, size_t end, size_t noise);
