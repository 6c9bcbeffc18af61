#include "agent/importers/sorter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/importers/scratch.h"
#include "common/array.h"
#include "common/memory.h"
#include "common/number.h"

enum {
    READ_SIZE = 32 << 10
};

/* In memory it points into `rows`. In the file the row follows it. */
typedef struct {
    cw_sort_key key;
    uint32_t offset, size;
} heading;

typedef struct {
    off_t at, end; /* What is still in the file. */
    cw_array buffer;
    size_t used;
    heading next;
} run;

struct cw_sorter {
    size_t budget_size;
    cw_array headings, rows;
    size_t taken; /* Of `headings`, if nothing was spilled. */
    bool taking;
    FILE *file;
    cw_array runs;
    cw_array heap; /* run *, the one with the smallest next row first */
    cw_error *failure;
};

cw_sorter *cw_sorter_new(size_t budget_size)
{
    cw_sorter *sorter = cw_alloc(sizeof *sorter);
    sorter->budget_size = budget_size;
    return sorter;
}

static int compare_keys(cw_sort_key a, cw_sort_key b)
{
    return a.major != b.major ? cw_compare(a.major, b.major) : cw_compare(a.minor, b.minor);
}

static int by_key(const void *left, const void *right)
{
    const heading *a = left, *b = right;
    int order = compare_keys(a->key, b->key);
    return order ? order : cw_compare(a->offset, b->offset);
}

static cw_error *write_run(cw_sorter *sorter)
{
    if (!sorter->file)
        CW_TRY(cw_scratch_open(&sorter->file, NULL));
    cw_array_sort(&sorter->headings, sizeof(heading), by_key);
    off_t start = ftello(sorter->file);
    CW_EACH (const heading, row, &sorter->headings) {
        fwrite(row, sizeof *row, 1, sorter->file);
        fwrite(CW_AT(&sorter->rows, char, row->offset), 1, row->size, sorter->file);
    }
    if (fflush(sorter->file) || ferror(sorter->file))
        return cw_scratch_error(errno);
    *CW_PUSH(&sorter->runs, run) = (run){.at = start, .end = ftello(sorter->file)};
    return NULL;
}

static void spill(cw_sorter *sorter)
{
    if (!sorter->failure)
        sorter->failure = write_run(sorter);
    sorter->headings.count = sorter->rows.count = 0;
}

void cw_sorter_add(cw_sorter *sorter, cw_sort_key key, const void *row, size_t size)
{
    if (sorter->headings.count * sizeof(heading) + sorter->rows.count > sorter->budget_size)
        spill(sorter);
    *CW_PUSH(&sorter->headings, heading) =
        (heading){key, (uint32_t)sorter->rows.count, (uint32_t)size};
    cw_array_append(&sorter->rows, row, size);
}

/* The run's next `size` bytes, or NULL if it has no more. */
static const char *read_run(cw_sorter *sorter, run *from, size_t size)
{
    size_t kept = from->buffer.count - from->used;
    if (kept < size) {
        size_t wanted = (size_t)cw_min(from->end - from->at, (int64_t)(size + READ_SIZE));
        if (kept + wanted < size)
            return NULL;
        if (kept)
            memmove(from->buffer.items, CW_AT(&from->buffer, char, from->used), kept);
        from->buffer.count = kept;
        from->used = 0;
        char *room = cw_array_grow(&from->buffer, 1, wanted);
        ssize_t got = pread(fileno(sorter->file), room, wanted, from->at);
        if (got != (ssize_t)wanted) {
            if (!sorter->failure)
                sorter->failure = cw_scratch_error(got < 0 ? errno : EIO);
            return NULL;
        }
        from->at += got;
    }
    from->used += size;
    return CW_AT(&from->buffer, char, from->used - size);
}

static bool read_heading(cw_sorter *sorter, run *from)
{
    const char *bytes = read_run(sorter, from, sizeof from->next);
    if (bytes)
        memcpy(&from->next, bytes, sizeof from->next);
    return bytes != NULL;
}

static bool comes_first(const run *a, const run *b)
{
    int order = compare_keys(a->next.key, b->next.key);
    return order ? order < 0 : a < b;
}

static void sink(cw_array *heap, size_t at)
{
    run **runs = heap->items;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && comes_first(runs[child + 1], runs[child]);
        if (!comes_first(runs[child], runs[at]))
            return;
        run *parent = runs[at];
        runs[at] = runs[child];
        runs[child] = parent;
    }
}

static void start_merge(cw_sorter *sorter)
{
    spill(sorter);
    cw_array_free(&sorter->headings);
    cw_array_free(&sorter->rows);
    CW_EACH (run, each, &sorter->runs) {
        if (read_heading(sorter, each))
            *CW_PUSH(&sorter->heap, run *) = each;
    }
    for (size_t i = sorter->heap.count / 2; i--;)
        sink(&sorter->heap, i);
}

/* Moves on the run whose row was given out last. Doing so earlier could overwrite that row. */
static void advance_merge(cw_sorter *sorter)
{
    run **runs = sorter->heap.items;
    if (!read_heading(sorter, runs[0]))
        runs[0] = runs[--sorter->heap.count];
    sink(&sorter->heap, 0);
}

bool cw_sorter_next(cw_sorter *sorter, cw_sort_key *key, cw_bytes *row)
{
    if (sorter->heap.count)
        advance_merge(sorter);
    else if (!sorter->taking && sorter->file)
        start_merge(sorter);
    else if (!sorter->taking)
        cw_array_sort(&sorter->headings, sizeof(heading), by_key);
    sorter->taking = true;

    if (sorter->heap.count) {
        run *first = *CW_AT(&sorter->heap, run *, 0);
        *key = first->next.key;
        *row = (cw_bytes){read_run(sorter, first, first->next.size), first->next.size};
    } else if (sorter->taken < sorter->headings.count) {
        const heading *next = CW_AT(&sorter->headings, heading, sorter->taken++);
        *key = next->key;
        *row = (cw_bytes){CW_AT(&sorter->rows, char, next->offset), next->size};
    } else {
        return false;
    }
    return !sorter->failure;
}

cw_error *cw_sorter_close(cw_sorter *sorter, cw_error *earlier)
{
    cw_error *failure = earlier ? earlier : sorter->failure;
    if (earlier)
        cw_error_free(sorter->failure);
    if (sorter->file)
        fclose(sorter->file);
    CW_EACH (run, each, &sorter->runs)
        cw_array_free(&each->buffer);
    cw_array_free(&sorter->runs);
    cw_array_free(&sorter->heap);
    cw_array_free(&sorter->headings);
    cw_array_free(&sorter->rows);
    free(sorter);
    return failure;
}
