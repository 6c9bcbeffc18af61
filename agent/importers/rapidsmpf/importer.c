/* RapidsMPF's statistics for cw_import(), which hands over all files at once: whether a rank may
 * be guessed, and the order of a rank's snapshots, depend on the others. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/importers/format.h"
#include "agent/importers/rapidsmpf/forms.h"
#include "agent/importers/rapidsmpf/owner.h"
#include "common/clock.h"
#include "common/memory.h"

typedef struct {
    const cw_kept_file *file;
    int64_t modified_ns;
    int64_t rank;        /* Of the snapshots that state none. */
    int64_t stated_rank; /* By its content or its path. */
    bool states_several; /* It is the log of several ranks. */
    bool needs_rank;
    bool is_untimed; /* `modified_ns` only gives its order. */
    bool is_usable, is_text;
    size_t snapshot_count;
    int64_t samples; /* In its last snapshot. */
} statistics_file;

typedef struct {
    const cw_import_options *options;
    cw_import_totals *totals;
    cw_array files; /* statistics_file */
    cw_map seen;
} import_state;

static bool recognise(cw_bytes head, const char **hint)
{
    if (cw_statistics_recognise(head))
        return true;
    *hint = *hint ? *hint : cw_statistics_json_hint(head);
    return false;
}

/* Files are read twice, so that only one is in memory at a time. */
static cw_error *load(statistics_file *each, cw_statistics *statistics)
{
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(each->file->path, 0, &input), "%s", each->file->name));
    cw_statistics_read(input, statistics);
    cw_input_close(input);
    return NULL;
}

static void note_snapshot(statistics_file *each, const cw_stats_snapshot *snapshot)
{
    each->needs_rank |= snapshot->rank == CW_NULL;
    each->states_several |= each->stated_rank != CW_NULL && snapshot->rank != CW_NULL &&
                            snapshot->rank != each->stated_rank;
    each->stated_rank = cw_or(each->stated_rank, snapshot->rank);
    each->samples = 0;
    CW_EACH (const cw_counter, counter, &snapshot->counters)
        each->samples = cw_sum(each->samples, counter->count);
}

static cw_error *survey(import_state *self, const cw_kept_file *file)
{
    statistics_file *each = CW_PUSH(&self->files, statistics_file);
    *each = (statistics_file){file, .rank = CW_NULL, .stated_rank = CW_NULL};
    struct stat status;
    if (stat(file->path, &status) != 0)
        return cw_error_errno(errno, "%s: cannot look at it", file->name);
    each->modified_ns = cw_modified_ns(&status);
    cw_statistics statistics;
    CW_TRY(load(each, &statistics));
    cw_statistics_warn(&statistics, file->name, self->options);
    self->totals->skipped += statistics.skipped;
    self->totals->damaged += statistics.damage != NULL;
    CW_EACH (const cw_stats_snapshot, snapshot, &statistics.snapshots)
        note_snapshot(each, snapshot);
    each->stated_rank = cw_or(each->stated_rank, cw_rank_in_path(file->name));
    each->snapshot_count = statistics.snapshots.count;
    each->is_usable = each->snapshot_count > 0;
    each->is_text = statistics.is_text;
    if (!statistics.damage && !statistics.skipped && statistics.size == each->snapshot_count)
        cw_import_warn(self->options,
                       "%s: it has no statistics; RapidsMPF collects them only with "
                       "RAPIDSMPF_STATISTICS=true",
                       file->name);
    cw_statistics_free(&statistics);
    return NULL;
}

static cw_error *check_one_rank(const import_state *self)
{
    const statistics_file *named = NULL;
    CW_EACH (const statistics_file, each, &self->files) {
        if (each->states_several)
            return cw_error_new(CW_USAGE, "--rank is for the files of one rank, unlike %s",
                                each->file->name);
        if (each->stated_rank == CW_NULL)
            continue;
        if (named && named->stated_rank != each->stated_rank)
            return cw_error_new(CW_USAGE, "--rank is for the files of one rank, unlike %s and %s",
                                named->file->name, each->file->name);
        named = each;
    }
    return NULL;
}

static void settle_unranked(import_state *self, statistics_file *each)
{
    const char *name = each->file->name;
    bool is_alone = self->files.count == 1 && !each->states_several;
    if (is_alone && (!each->is_text || each->snapshot_count == 1)) {
        each->rank = 0;
        cw_import_warn(self->options,
                       "%s: nothing tells its rank, so it is taken to be 0; use --rank, "
                       "or " CW_RANK_ADVICE,
                       name);
        return;
    }
    each->is_usable = false;
    self->totals->unranked++;
    cw_import_warn(self->options,
                   "%s: skipped: nothing tells whose statistics it holds; " CW_RANK_ADVICE
                   ", or import it alone with --rank",
                   name);
}

/* Beside files that name their ranks, one that does not is likely to be their sum. */
static void settle_ranks(import_state *self)
{
    bool any_stated = false, any_numbered = false;
    CW_EACH (const statistics_file, each, &self->files) {
        any_stated |= each->stated_rank != CW_NULL;
        any_numbered |= cw_number_in_name(each->file->name) != CW_NULL;
    }
    CW_EACH (statistics_file, each, &self->files) {
        each->rank = self->options->has_rank ? self->options->rank
                     : each->states_several  ? CW_NULL
                     : any_stated            ? each->stated_rank
                     : any_numbered          ? cw_number_in_name(each->file->name)
                                             : cw_rank_in_environment();
        if (each->is_usable && each->needs_rank && each->rank == CW_NULL)
            settle_unranked(self, each);
    }
    /* A batch script has a rank too, though it may import the files of all. */
    const statistics_file *first = self->files.items;
    if (self->files.count > 1 && !self->options->has_rank && !any_stated && !any_numbered &&
        first->rank != CW_NULL)
        cw_import_warn(self->options,
                       "%s and others: only the environment tells a rank, so all are taken to be "
                       "of rank %" PRId64,
                       first->file->name, first->rank);
}

static int by_name(const void *left, const void *right)
{
    const statistics_file *a = left, *b = right;
    int orders[] = {cw_compare(a->rank, b->rank), a->is_text - b->is_text,
                    strverscmp(a->file->name, b->file->name)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static bool differ_in_numbers_alone(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Copying a rank's numbered files gives them times in any order, and each step back would look like
 * a reset. So the numbers give the order where the totals rise with them, or where all were written
 * at once, unless they count backwards as rotated files do. */
static bool numbers_know_better(const statistics_file *first, size_t count)
{
    size_t falls = 0;
    bool is_in_order = true;
    int64_t earliest_ns = first->modified_ns, latest_ns = first->modified_ns;
    for (size_t i = 1; i < count; i++) {
        falls += first[i].samples < first[i - 1].samples;
        is_in_order &= first[i].modified_ns > first[i - 1].modified_ns;
        earliest_ns = cw_min(earliest_ns, first[i].modified_ns);
        latest_ns = cw_max(latest_ns, first[i].modified_ns);
    }
    return !is_in_order && (!falls || (latest_ns - earliest_ns <= CW_SECOND && falls < count - 1));
}

/* Deals out their times in the order of their numbers. */
static void order_series(statistics_file *first, size_t count)
{
    if (!numbers_know_better(first, count))
        return;
    int64_t *times = cw_resize(NULL, count, sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = first[i].modified_ns;
    bool is_shuffled = false;
    qsort(times, count, sizeof *times, cw_by_integer);
    for (size_t i = 0; i < count; i++)
        is_shuffled |= times[i] != first[i].modified_ns;
    for (size_t i = 0; i < count; i++) {
        bool is_tied = i && times[i] <= first[i - 1].modified_ns;
        first[i].modified_ns = is_tied ? first[i - 1].modified_ns + 1 : times[i];
        first[i].is_untimed = is_shuffled || is_tied;
    }
    free(times);
}

/* The clock that stamps files may move only every few milliseconds, or seconds. Files of one time
 * are in the order in which they were named. */
static int by_time(const void *left, const void *right)
{
    const statistics_file *a = left, *b = right;
    int orders[] = {cw_compare(a->rank, b->rank), a->is_text - b->is_text,
                    cw_compare(a->modified_ns, b->modified_ns), cw_compare(a->file - b->file, 0)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static void break_ties(cw_array *files)
{
    cw_array_sort(files, sizeof(statistics_file), by_time);
    for (size_t i = 1; i < files->count; i++) {
        statistics_file *each = CW_AT(files, statistics_file, i), *before = each - 1;
        if (each->rank == before->rank && each->is_text == before->is_text &&
            each->modified_ns <= before->modified_ns) {
            each->modified_ns = before->modified_ns + (int64_t)each->snapshot_count;
            each->is_untimed = true;
        }
    }
}

static void order_files(import_state *self)
{
    cw_array_sort(&self->files, sizeof(statistics_file), by_name);
    statistics_file *files = self->files.items;
    for (size_t first = 0, end; first < self->files.count; first = end) {
        for (end = first + 1;
             end < self->files.count && files[end].rank == files[first].rank &&
             differ_in_numbers_alone(files[first].file->name, files[end].file->name);
             end++)
            continue;
        order_series(&files[first], end - first);
    }
    break_ties(&self->files);
}

static cw_error *send_file(import_state *self, statistics_file *each)
{
    cw_statistics statistics;
    CW_TRY(load(each, &statistics));
    cw_error *error = NULL;
    for (size_t i = 0; i < statistics.snapshots.count && !error; i++) {
        const cw_stats_snapshot *snapshot = CW_AT(&statistics.snapshots, cw_stats_snapshot, i);
        int64_t rank = self->options->has_rank ? each->rank : cw_or(snapshot->rank, each->rank);
        if (rank == CW_NULL) /* It has grown since it was surveyed. */
            continue;
        cw_snapshot_place place =
            cw_snapshot_place_of(&statistics, i, rank, each->modified_ns, &self->seen);
        place.is_untimed |= each->is_untimed && snapshot->time_ns == CW_NULL;
        error =
            cw_snapshot_send(&statistics, i, &place, each->file->name, self->options, self->totals);
    }
    self->totals->files++;
    cw_statistics_free(&statistics);
    return error;
}

static cw_error *import_files(import_state *self, const cw_kept_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CW_TRY(survey(self, &files[i]));
    if (self->options->has_rank)
        CW_TRY(check_one_rank(self));
    settle_ranks(self);
    order_files(self);
    CW_EACH (statistics_file, each, &self->files) {
        if (each->is_usable)
            CW_TRY(send_file(self, each));
    }
    return NULL;
}

static cw_error *read_all(cw_import_run *run, const cw_kept_file *files, size_t count)
{
    import_state self = {.options = run->options, .totals = &run->totals};
    cw_error *error = import_files(&self, files, count);
    cw_array_free(&self.files);
    cw_map_free(&self.seen);
    return error;
}

const cw_importer cw_rapidsmpf_importer = {
    .origin = CW_ORIGIN_STATISTICS,
    .recognise = recognise,
    .read_together = read_all,
};
