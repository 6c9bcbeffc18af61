/* msMonitor's files for cw_import(), which hands over all of them at once. */
#include <inttypes.h>
#include <stdlib.h>

#include "agent/importers/format.h"
#include "agent/importers/msmonitor/reader.h"
#include "proto/limits.h"

typedef struct {
    cw_msmonitor_file known;
    const cw_kept_file *file;
} surveyed_file;

static int in_reading_order(const void *left, const void *right)
{
    const surveyed_file *a = left, *b = right;
    int order = cw_msmonitor_compare(&a->known, &b->known);
    return order ? order : strverscmp(a->file->name, b->file->name);
}

static cw_error *survey(cw_msmonitor *monitor, surveyed_file *each,
                        const cw_import_options *options)
{
    cw_input *input;
    CW_TRY(cw_input_open(each->file->path, 0, &input));
    cw_msmonitor_survey(monitor, &each->known, input, options);
    cw_input_close(input);
    return NULL;
}

/* Once for each process, since its other files then have a rank. */
static void rank_by_device(cw_msmonitor *monitor, surveyed_file *each,
                           const cw_import_options *options)
{
    int64_t device = each->known.device;
    cw_msmonitor_set_rank(monitor, &each->known, device < CW_MAX_RANKS ? cw_or(device, 0) : 0);
    cw_import_warn(options,
                   "%s: nothing names its rank (" CW_RANK_RANGE
                   "), so it is taken for rank %" PRId64 " after its device; --rank sets another",
                   each->file->name, each->known.rank);
}

static cw_error *read_file(cw_msmonitor *monitor, surveyed_file *each,
                           const cw_import_options *options, cw_import_totals *totals)
{
    const char *name = each->file->name;
    if (!cw_msmonitor_find_rank(monitor, &each->known))
        rank_by_device(monitor, each, options);
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(each->file->path, 0, &input), "%s", name));
    cw_error *error = cw_msmonitor_read(monitor, &each->known, name, input, options, totals);
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && !error) {
        totals->damaged++;
        cw_import_warn(options, "%s: %s; what came before is kept", name, trouble->message);
    }
    totals->files++;
    cw_input_close(input);
    return error;
}

static cw_error *check_one_rank(const cw_array *files, const cw_import_options *options)
{
    const surveyed_file *named = NULL;
    CW_EACH (const surveyed_file, each, files) {
        if (!options->has_rank || each->known.name.rank == CW_NULL)
            continue;
        if (named && named->known.name.rank != each->known.name.rank)
            return cw_error_new(CW_USAGE, "--rank is for the files of one rank, unlike %s and %s",
                                named->file->name, each->file->name);
        named = each;
    }
    return NULL;
}

static cw_error *read_all(cw_import_run *run, const cw_kept_file *files, size_t count)
{
    const cw_import_options *options = run->options;
    cw_import_options quiet = *options;
    quiet.progress = NULL;
    cw_msmonitor monitor;
    cw_msmonitor_init(&monitor);
    cw_array list = {0};
    cw_error *error = NULL;
    for (const cw_kept_file *file = files; file < files + count && !error; file++) {
        surveyed_file *each = CW_PUSH(&list, surveyed_file);
        *each = (surveyed_file){cw_msmonitor_file_at(file->name, options), file};
        error = cw_error_wrap(survey(&monitor, each, options), "%s", file->name);
    }
    if (!error)
        error = check_one_rank(&list, options);
    cw_array_sort(&list, sizeof(surveyed_file), in_reading_order);
    for (size_t i = 0; i < list.count && !error; i++)
        error = read_file(&monitor, CW_AT(&list, surveyed_file, i), &quiet, &run->totals);
    cw_array_free(&list);
    cw_msmonitor_free(&monitor);
    return error;
}

const cw_importer cw_msmonitor_importer = {
    .origin = CW_ORIGIN_LIBRARY,
    .recognise = cw_msmonitor_recognise,
    .read_together = read_all,
};
