/* Records that wait on disk until it is known whether they are wanted, and for which rank. */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "proto/model.h"

/* A scratch file without a name, shared by drafts. Zeroed, it is empty. */
typedef struct {
    FILE *file;
    uint64_t size;
    cw_error *failure; /* The first; nothing is written after it. */
} cw_draft_file;

/* Set `file` and zero the rest. */
typedef struct {
    cw_draft_file *file;
    cw_records pending;
    size_t pending_count;
    cw_array blocks;
    uint64_t digest; /* Equal for drafts with the same records in the same order. */
} cw_draft;

/* Copies the record, and its text from `symbols`. */
void cw_draft_add(cw_draft *draft, cw_kind kind, const void *record, const cw_symbols *symbols);
void cw_draft_flush(cw_draft *draft);

/* Replaces `records` by block number `index`, of blocks.count. */
CW_MUST_USE cw_error *cw_draft_load(const cw_draft *draft, size_t index, cw_records *records);

void cw_draft_free(cw_draft *draft);
void cw_draft_file_close(cw_draft_file *file);

/* A hash of the records, their text included. */
uint64_t cw_records_digest(const cw_records *records, uint64_t seed);
