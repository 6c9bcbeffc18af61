/* The block codec: tables of tagged, skippable columns. docs/formats.md gives the bytes. */
#pragma once

#include "common/error.h"
#include "proto/model.h"

/* What a decoder accepts from a peer. Senders stay far below by cutting batches. */
enum {
    CW_MAX_BLOCK_SIZE = 64 << 20, /* After decompression. */
    CW_MAX_BATCH_RECORDS = 1 << 16,
};

/* As `max_rows`: no limits, for a block that this program wrote and the store has checksummed. */
#define CW_TRUSTED SIZE_MAX

typedef struct {
    const cw_schema *schema;
    cw_array *rows;
} cw_block_table;

/* Appends one block to `bytes`. It holds the text of just the symbols that the rows use. */
void cw_block_encode(const cw_block_table *tables, size_t table_count, const cw_symbols *symbols,
                     cw_array *bytes);

/* For others' programs: without series, gaps or units. */
void cw_block_encode_plainly(const cw_block_table *table, const cw_symbols *symbols,
                             cw_array *bytes);

/* Appends the rows of the tables asked for. Other tables and unknown columns are skipped, and
 * missing columns are CW_NULL. The input is not trusted: more than `max_rows` rows is an error,
 * and after any error the arrays hold what they held before. */
CW_MUST_USE cw_error *cw_block_decode(const void *data, size_t size, size_t max_rows,
                                      const cw_block_table *tables, size_t table_count,
                                      cw_symbols *symbols);

/* Whether it begins as a block of a format that this release reads. */
bool cw_block_is_recognised(const void *data, size_t size);

/* Encoding and decoding for the event model. Operations and steps become series. */
void cw_records_encode(const cw_records *records, cw_array *bytes);
void cw_records_encode_for_transit(const cw_records *records, cw_array *bytes); /* Less dense. */
CW_MUST_USE cw_error *cw_records_decode(const void *data, size_t size, size_t max_rows,
                                        cw_records *records);

#define CW_ALL_KINDS ((1U << CW_KIND_COUNT) - 1)

/* `kinds` has a bit for each cw_kind that is wanted. */
CW_MUST_USE cw_error *cw_records_decode_kinds(const void *data, size_t size, size_t max_rows,
                                              unsigned kinds, cw_records *records);
