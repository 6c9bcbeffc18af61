/* The ingest streams to all shards, or the one to a lone aggregator. It starts from the addresses
 * that the user gave and follows the list that the shards give out. It never decides where a job
 * goes: a shard says that it takes it, and refuses what it does not take. For one thread. */
#pragma once

#include "agent/packer.h"
#include "agent/pipeline.h"

typedef struct {
    char *address;
    cw_pipeline *pipeline;
    size_t seed;     /* One more than its place among the user's addresses; else 0. */
    bool is_listed;  /* A shard, or our memory of one, names this address. */
    bool is_away;    /* Between a break and the next connection. */
    bool takes_all;  /* It is the only aggregator, or is taken to be until it says otherwise. */
    bool has_spoken; /* On this connection, so the next three are current. */
    bool is_shard;
    size_t shard;
    cw_array shards; /* Of char *: the addresses that it gave. */

    /* For the owner, who frees `live`. */
    cw_packer live;
    size_t live_in_flight;
    bool status_in_flight;
    int64_t status_due_ns, asked_ns;
    uint64_t contact;
} cw_link;

typedef struct {
    char *server, *folder;
    cw_array seeds; /* Of char *. */
    cw_array open;  /* Of cw_link *. */
    size_t turn;
    size_t shard_count;  /* The most that a connected shard knows of, or that were remembered. */
    cw_array remembered; /* The file's bytes. */
    bool is_due;         /* For cw_links_review(). */
} cw_links;

/* `server` is one address or several with commas between them; only a malformed one fails. The
 * shards' addresses are remembered in `folder`, unless that is NULL. Close them even on failure. */
CW_MUST_USE cw_error *cw_links_open(cw_links *links, const char *server, const char *folder,
                                    cw_reconnect_fn *before_reconnect, void *context);
void cw_links_close(cw_links *links);

/* The next event on any link, which goes to `*link` unless the time is up. */
cw_pipeline_event cw_links_next(cw_links *links, int64_t until_ns, cw_link **link);

/* Takes the acknowledgement of a request that had no records, which `link` has just got. It appends
 * to `taken` the jobs (cw_symbol) that the request asked about and the link takes, unless that
 * takes all. */
void cw_links_hear(cw_links *links, cw_link *link, cw_array *taken);

/* Opens and closes links as the shards' lists say. `leave` is called for each that is closed. */
void cw_links_review(cw_links *links, void (*leave)(void *context, cw_link *link), void *context);

/* Appends to an IngestRequest the question whether the receiver takes this job. */
void cw_ask_about(const char *job, cw_array *request);
