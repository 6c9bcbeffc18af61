#include "agent/importers/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/importers/importer.h"
#include "agent/importers/scratch.h"
#include "common/memory.h"
#include "proto/block.h"

typedef struct {
    uint64_t offset;
    size_t size;
} block_place;

void cw_draft_add(cw_draft *draft, cw_kind kind, const void *record, const cw_symbols *symbols)
{
    cw_records_copy(&draft->pending, kind, record, symbols);
    if (++draft->pending_count == CW_IMPORT_BATCH_RECORDS)
        cw_draft_flush(draft);
}

static cw_error *write_block(cw_draft *draft, const cw_array *bytes)
{
    cw_draft_file *file = draft->file;
    if (!file->file)
        CW_TRY(cw_scratch_open(&file->file, NULL));
    if (fwrite(bytes->items, 1, bytes->count, file->file) != bytes->count || fflush(file->file))
        return cw_scratch_error(errno);
    *CW_PUSH(&draft->blocks, block_place) = (block_place){file->size, bytes->count};
    file->size += bytes->count;
    return NULL;
}

void cw_draft_flush(cw_draft *draft)
{
    if (draft->pending_count && !draft->file->failure) {

        cw_array bytes = {0};
        cw_records_encode_for_transit(&draft->pending, &bytes);
        draft->digest = cw_records_digest(&draft->pending, draft->digest);
        draft->file->failure = write_block(draft, &bytes);
        cw_array_free(&bytes);
    }
    cw_records_free(&draft->pending);
    draft->pending_count = 0;
}

cw_error *cw_draft_load(const cw_draft *draft, size_t index, cw_records *records)
{
    const block_place *place = CW_AT(&draft->blocks, block_place, index);
    char *bytes = cw_resize(NULL, place->size, 1);
    ssize_t size = pread(fileno(draft->file->file), bytes, place->size, (off_t)place->offset);
    cw_records_clear(records);
    cw_error *error = size == (ssize_t)place->size
                          ? cw_records_decode(bytes, place->size, CW_TRUSTED, records)
                          : cw_scratch_error(size < 0 ? errno : EIO);
    free(bytes);
    return error;
}

void cw_draft_free(cw_draft *draft)
{
    cw_records_free(&draft->pending);
    cw_array_free(&draft->blocks);
}

void cw_draft_file_close(cw_draft_file *file)
{
    if (file->file)
        fclose(file->file);
    cw_error_free(file->failure);
    *file = (cw_draft_file){0};
}

uint64_t cw_records_digest(const cw_records *records, uint64_t seed)
{
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        const cw_array *rows = &records->of[kind];
        seed = XXH3_64bits_withSeed(rows->items, rows->count * cw_row_size(cw_kind_schema(kind)),
                                    seed);
    }
    return seed;
}
