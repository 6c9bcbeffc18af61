/* Keeps all that a simulated job's agents sent, to deliver it again in any order and cutting. */
#pragma once

#include "tests/simulator/agents.h"

/* The part of one source that travels in one batch. */
typedef struct {
    double when; /* Its turn: 0 is the job's start and 1 its end. */
    size_t source;
    cw_uplink_range ranges[2]; /* Of events. Either may be empty. */
    size_t extra;              /* If both are: which of the source's batches without ranges. */
} cw_sim_piece;

typedef struct {
    cw_array sources;
    cw_symbols symbols;
} cw_sim_replay;

/* The job is named "job". If `unfinished`, each rank's record stops at some point of its own, with
 * its next operation pending. */
cw_sim_replay cw_sim_replay_capture(const cw_sim_options *options, bool unfinished);
/* The same with a batch every `interval_ms`, to within which positions follow time. */
cw_sim_replay cw_sim_replay_capture_every(const cw_sim_options *options, bool unfinished,
                                          int64_t interval_ms);
void cw_sim_replay_free(cw_sim_replay *replay);

/* Both return an array of cw_sim_piece that covers everything. In the first each source comes once
 * and whole. In the second pieces are cut at random, overlap, repeat, and come late by up to
 * `lateness` times the job's length. */
cw_array cw_sim_replay_in_order(const cw_sim_replay *replay);
cw_array cw_sim_replay_in_disorder(const cw_sim_replay *replay, uint64_t *seed, double lateness);

void cw_sim_replay_pack(const cw_sim_replay *replay, const cw_sim_piece *piece, cw_packer *packer);
