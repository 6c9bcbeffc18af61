/* The importer of Ascend captures: the stages of capture.h, in order. */
#include <stdlib.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/names.h"
#include "agent/importers/turns.h"
#include "common/memory.h"

/* The reading of ranks' captures, from the one at `first` on. */
typedef struct {
    cw_ascend_import *import;
    size_t first;
    cw_draft_file *drafts; /* One for each thread. */
    bool needs_hashes;
} ranks_stage;

static cw_ascend_import new_import(cw_import_run *run, cw_draft_file *drafts)
{
    return (cw_ascend_import){.run = run, .rosters = CW_MAP(cw_ascend_roster, 1), .drafts = drafts};
}

static void free_import(cw_ascend_import *import)
{
    CW_EACH (cw_ascend_capture, capture, &import->captures)
        cw_ascend_capture_free(capture);
    cw_array_free(&import->captures);
    cw_ascend_free_rosters(&import->rosters);
    CW_EACH (char *, path, &import->paths)
        free(*path);
    cw_array_free(&import->paths);
    cw_symbols_free(&import->names);
}

static cw_ascend_capture *capture_at(const cw_ascend_import *import, size_t index)
{
    return CW_AT(&import->captures, cw_ascend_capture, index);
}

static bool mentions_device(const cw_ascend_part *part, int64_t device)
{
    CW_EACH (const int64_t, other, &part->other_devices) {
        if (*other == device)
            return true;
    }
    return false;
}

/* The files of msprof hold all the devices of a process. Each further one is a capture of its own.
 */
static void split_off_device(cw_ascend_import *import, size_t index, int64_t device)
{
    cw_ascend_capture whole = *capture_at(import, index);
    cw_ascend_capture *capture = cw_ascend_add_capture(import, whole.root, whole.name);
    capture->facts.device = device;
    CW_EACH (const cw_ascend_part, part, &whole.parts) {
        if (!mentions_device(part, device))
            continue;
        cw_array *files = &cw_ascend_add_part(capture, part->form)->files;
        CW_EACH (const cw_ascend_file, file, &part->files)
            *CW_PUSH(files, cw_ascend_file) = *file;
    }
}

static void split_off_devices(cw_ascend_import *import, size_t index)
{
    cw_map devices = CW_MAP(int64_t, 1);
    CW_EACH (const cw_ascend_part, part, &capture_at(import, index)->parts) {
        CW_EACH (const int64_t, device, &part->other_devices)
            cw_map_insert(&devices, device, NULL);
    }
    CW_EACH (const int64_t, device, &devices.items)
        split_off_device(import, index, *device);
    cw_map_free(&devices);
}

static void explain_export(cw_ascend_import *import, const cw_ascend_capture *capture)
{
    if (cw_ascend_is_called(capture->root, "PROF_*"))
        CW_ASCEND_WARN(import,
                       "%s: it holds only the profiler's binary data; export that first, with "
                       "msprof --export=on --output=FOLDER",
                       capture->root);
    else
        CW_ASCEND_WARN(import,
                       "%s: it holds only the profiler's binary data; export that first, with "
                       "torch_npu.profiler.profiler.analyse(FOLDER) in Python",
                       capture->root);
}

/* Returns whether a trace's groups need hashes from elsewhere. */
static bool read_rank(cw_ascend_import *import, cw_ascend_capture *capture)
{
    if (!capture->parts.count && capture->has_binaries) {
        explain_export(import, capture);
        capture->is_dropped = true;
        return false;
    }
    cw_ascend_read_capture(import, capture);
    cw_ascend_describe(import, capture);
    capture->is_dropped = !capture->parts.count && !capture->places.items.count;
    return cw_ascend_seek_hashes(import, capture);
}

static void absorb(cw_ascend_import *import, cw_ascend_import *part)
{
    cw_symbols_copy_all(&import->names, &part->names);
    cw_ascend_move_rosters(&import->rosters, &part->rosters);
    CW_EACH (char *const, path, &part->paths)
        *CW_PUSH(&import->paths, char *) = *path;
    part->paths.count = 0;
}

/* A capture is read as if it were the import's only one. */
static cw_error *read_capture(void *context, cw_turn *turn)
{
    ranks_stage *stage = context;
    cw_ascend_capture *capture = capture_at(stage->import, stage->first + turn->index);
    if (capture->is_merged)
        return NULL;
    cw_ascend_import own = new_import(&turn->run, &stage->drafts[turn->thread]);
    bool needs_hashes = read_rank(&own, capture);
    cw_error *error = cw_turn_await(turn);
    if (!error) {
        stage->needs_hashes |= needs_hashes;
        absorb(stage->import, &own);
        error = cw_error_copy(own.drafts->failure);
    }
    free_import(&own);
    return error;
}

static cw_error *read_ranks(ranks_stage *stage)
{
    cw_ascend_import *import = stage->import;
    size_t found = import->captures.count;
    CW_TRY(cw_take_turns(import->run, found, read_capture, stage));
    for (size_t i = 0; i < found; i++)
        split_off_devices(import, i);
    stage->first = found;
    return cw_take_turns(import->run, import->captures.count - found, read_capture, stage);
}

/* Whether every rank of the job has given all that a merged file could. */
static bool is_job_complete(const cw_ascend_import *import)
{
    const unsigned wanted = CW_OF_OPERATIONS | CW_OF_MATRIX | CW_OF_STEP_TIMES;
    cw_map ranks = CW_MAP(int64_t, 1);
    int64_t world_size = CW_NULL;
    CW_EACH (const cw_ascend_capture, capture, &import->captures) {
        if (capture->is_merged || capture->is_dropped)
            continue;
        world_size = cw_max(world_size, capture->facts.world_size);
        if (!(wanted & ~cw_ascend_topics_given(capture, true)))
            cw_map_insert(&ranks, &capture->rank, NULL);
    }
    bool is_complete = (int64_t)ranks.items.count == world_size;
    cw_map_free(&ranks);
    return is_complete;
}

static void read_merged(cw_ascend_import *import, bool needs_hashes)
{
    bool is_needed = needs_hashes || !is_job_complete(import);
    CW_EACH (cw_ascend_capture, capture, &import->captures) {
        if (capture->is_merged && is_needed) {
            cw_ascend_read_capture(import, capture);
            cw_ascend_check_merged(import, capture);
        } else if (capture->is_merged) {
            CW_EACH (const cw_ascend_part, part, &capture->parts)
                cw_import_advance(import->run, part->size);
        }
    }
}

static cw_error *read_and_send(cw_ascend_import *import)
{
    ranks_stage stage = {import, .drafts = import->drafts};
    CW_TRY(read_ranks(&stage));
    CW_TRY(cw_ascend_assign_ranks(import));
    cw_ascend_choose_runs(import);
    read_merged(import, stage.needs_hashes);
    CW_TRY(cw_error_copy(import->drafts->failure));
    return cw_ascend_send(import);
}

static cw_error *read_files(cw_import_run *run, const cw_array *files)
{
    size_t threads = cw_turn_threads(run, SIZE_MAX);
    cw_draft_file *drafts = cw_alloc(threads * sizeof *drafts);
    cw_ascend_import import = new_import(run, drafts);
    cw_ascend_find_captures(&import, files);
    cw_error *error = read_and_send(&import);
    free_import(&import);
    for (size_t i = 0; i < threads; i++)
        cw_draft_file_close(&drafts[i]);
    free(drafts);
    return error;
}

const cw_capture_importer cw_ascend_importer = {cw_ascend_judge_path, cw_ascend_recognise,
                                                cw_ascend_recognise_name, read_files};
