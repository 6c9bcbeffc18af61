/* Spares the readers of a large running job the wait for its analysis.
 *
 * Such a job always has new records, and catching up with them takes longer than most views do. So
 * an answer may rest on a catch-up that began a moment ago, and while questions keep coming that
 * is renewed unasked. This is the bookkeeping; times are on the monotonic clock. */
#pragma once

#include "common/map.h"
#include "proto/symbols.h"

/* What a catch-up covers. */
typedef struct {
    cw_symbol job;     /* As in cw_catching_up. */
    int64_t incidents; /* 1 if it includes the detectors. */
} cw_topic;

typedef struct {
    cw_map topics; /* Private. */
} cw_following;

void cw_following_init(cw_following *following);
void cw_following_free(cw_following *following);

/* Notes a question. True if the store is recent enough for it as it is. */
bool cw_following_ask(cw_following *following, cw_topic topic, int64_t now_ns);

/* A catch-up has covered what had arrived by `as_of_ns`, and took so long. */
void cw_following_note(cw_following *following, cw_topic topic, int64_t as_of_ns, int64_t took_ns);

/* From now on its questions wait again. */
void cw_following_forget(cw_following *following, cw_topic topic);

/* Of the topics with the given `incidents`, fills in the job of one to renew now, whose end must be
 * noted or forgotten. Otherwise it is false, and lowers `*due_ns` to when the next will be due. */
bool cw_following_next(cw_following *following, int64_t now_ns, cw_topic *topic, int64_t *due_ns);
