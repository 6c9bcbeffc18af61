/* What has happened to incidents between one listing and the next. It does no I/O. */
#pragma once

#include "cli/render/answer.h"
#include "common/map.h"

typedef enum {
    CW_CHANGE_OPENED,
    CW_CHANGE_REVISED, /* It blames others than it did. */
    CW_CHANGE_CLOSED,
    CW_CHANGE_WITHDRAWN,
} cw_change;

/* `incident` is borrowed. For a withdrawal it is the row as it was last reported. */
typedef void cw_change_fn(void *context, cw_change change, const cw_value *incident);

typedef struct {
    cw_change_fn *report;
    void *context;
    /* One that is closed already in the first listing is reported only if it closed at this
     * time or later. CW_NULL after that listing. */
    int64_t history_ns;
    cw_map known;    /* Private. */
    bool is_partial; /* Listings lack some shard, so what they do not list is not withdrawn. */
} cw_changes;

cw_changes cw_changes_new(cw_change_fn *report, void *context, int64_t history_ns);

/* Takes a whole listing, and reports the oldest incident's changes first. */
void cw_changes_take(cw_changes *changes, const cw_array *rows);

/* Whether a listing, which need hold only ids, states and what is blamed, has anything new. */
bool cw_changes_are_in(const cw_changes *changes, const cw_array *rows);

/* Whatever is listed from now on is news, unless it is a missing shard's and closed by now. */
void cw_changes_end_history(cw_changes *changes);

void cw_changes_free(cw_changes *changes);

const char *cw_change_name(cw_change change);
