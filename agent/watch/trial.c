#include "agent/watch/trial.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/importers/scratch.h"
#include "common/memory.h"
#include "proto/block.h"

typedef struct {
    uint64_t source, origin, first, end;
    uint64_t size; /* Of the block that follows. */
} held_batch;

static cw_error *hold_batch(void *context, const cw_import_batch *batch)
{
    cw_trial *trial = context;
    cw_array block = {0};
    cw_records_encode(batch->records, &block);
    held_batch head = {batch->source, batch->origin, batch->first, batch->end, block.count};
    if (fwrite(&head, sizeof head, 1, trial->batches) != 1 ||
        fwrite(block.items, 1, block.count, trial->batches) != block.count)
        trial->errnum = errno;
    cw_array_free(&block);
    return trial->errnum ? cw_scratch_error(trial->errnum) : NULL;
}

static void hold_warning(void *context, const char *text)
{
    cw_trial *trial = context;
    *CW_PUSH(&trial->warnings, char *) = cw_strdup(text);
}

cw_error *cw_trial_run(const char *path, const char *job, const char *comm_kernels, cw_trial *trial)
{
    *trial = (cw_trial){0};
    CW_TRY(cw_scratch_open(&trial->batches, NULL));
    cw_import_options options = {.job = job,
                                 .attempt_token = CW_IMPORT_TOKEN,
                                 .context = trial,
                                 .batch = hold_batch,
                                 .warning = hold_warning,
                                 .comm_kernels = comm_kernels};
    trial->failure = cw_import(&path, 1, &options, &trial->totals);
    if (!trial->errnum && fflush(trial->batches) != 0)
        trial->errnum = errno;
    return trial->errnum ? cw_scratch_error(trial->errnum) : NULL;
}

static cw_error *read_block(FILE *file, size_t size, cw_records *records)
{
    void *block = cw_alloc(size);
    cw_error *error = fread(block, 1, size, file) == size
                          ? cw_records_decode(block, size, CW_TRUSTED, records)
                          : cw_scratch_error(errno);
    free(block);
    return error;
}

cw_error *cw_trial_send(cw_trial *trial, bool with_losses, const cw_import_options *options)
{
    if (fseek(trial->batches, 0, SEEK_SET) != 0)
        return cw_scratch_error(errno);
    cw_records records = {0};
    cw_error *error = NULL;
    for (held_batch head; !error && fread(&head, sizeof head, 1, trial->batches) == 1;) {
        cw_records_clear(&records);
        error = read_block(trial->batches, head.size, &records);
        if (!with_losses)
            records.of[CW_LOSS].count = 0;
        cw_import_batch batch = {head.source, (cw_origin)head.origin, head.first, head.end,
                                 .records = &records};
        if (!error)
            error = options->batch(options->context, &batch);
    }
    cw_records_free(&records);
    return error || !ferror(trial->batches) ? error : cw_scratch_error(errno);
}

void cw_trial_free(cw_trial *trial)
{
    CW_EACH (char *, warning, &trial->warnings)
        free(*warning);
    cw_array_free(&trial->warnings);
    cw_error_free(trial->failure);
    if (trial->batches)
        fclose(trial->batches);
}
