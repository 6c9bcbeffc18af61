#include "agent/watch/intake.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/watch/capture_folder.h"
#include "agent/watch/state.h"
#include "agent/watch/taking.h"
#include "agent/watch/trial.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

void cw_intake_init(cw_intake *intake, const cw_watch_options *options)
{
    cw_msmonitor *monitor = &intake->monitor;
    cw_nccl_files *nccl = &intake->nccl;
    *intake = (cw_intake){
        .options = *options,
        .said = CW_MAP(int64_t, 1),
        .saved = {&intake->tree.bookmarks, &monitor->numbering.counts, &monitor->marks,
                  &monitor->ranks, &monitor->sizes, &nccl->census.processes, &nccl->census.seats,
                  &nccl->inspector.marks, &nccl->inspector.counts},
    };
    cw_tree_init(&intake->tree, options->job, (size_t)options->most_entries);
    cw_msmonitor_init(monitor);
    cw_nccl_files_init(nccl, options->patience_ns);
}

void cw_intake_free(cw_intake *intake)
{
    cw_tree_free(&intake->tree);
    cw_msmonitor_free(&intake->monitor);
    cw_nccl_files_free(&intake->nccl);
    cw_map_free(&intake->said);
}

cw_error *cw_intake_load(cw_intake *intake, const char *path)
{
    return cw_state_load(path, intake->saved, CW_COUNT(intake->saved));
}

cw_error *cw_intake_save(cw_intake *intake, const char *path)
{
    return cw_state_save(path, intake->saved, CW_COUNT(intake->saved));
}

static bool is_open(const cw_entry *entry, int64_t now_ns)
{
    return (entry->kind == CW_ENTRY_FILE || entry->kind == CW_ENTRY_CAPTURE) &&
           entry->stamp != entry->bookmark.done && now_ns >= entry->retry_ns;
}

static void set_done(cw_intake *intake, cw_entry *entry)
{
    entry->bookmark.done = entry->stamp;
    intake->is_unsaved = true;
}

/* What has taken the place of a file waits for the next poll, which finds where that has gone. */
static bool survey(cw_intake *intake, cw_entry *entry)
{
    if (entry->surveyed == entry->stamp)
        return true;
    cw_import_options options = cw_turn_to(intake, entry);
    cw_followed file = {entry->path, &entry->bookmark.place, &intake->monitor, &intake->nccl,
                        &options};
    bool replaced;
    if (cw_put_off(intake, entry, cw_follow_survey(&file, &replaced)) || replaced)
        return false;
    entry->surveyed = entry->stamp;
    return true;
}

static void follow(cw_intake *intake, cw_entry *entry)
{
    cw_place *place = &entry->bookmark.place;
    cw_followed file = {entry->path, place, &intake->monitor, &intake->nccl, NULL};
    bool is_overdue = cw_has_lain_for(entry, intake->options.patience_ns);
    const char *awaited = cw_follow_waits_for(&file);
    if (awaited) {
        char *cause = cw_format("nothing names its rank; it waits for %s", awaited);
        if (is_overdue)
            cw_warn_of(intake, entry, cause);
        free(cause);
        return;
    }
    if (place->offset < place->surveyed) {
        cw_import_options options = cw_turn_to(intake, entry);
        file.options = &options;
        intake->is_unsaved = true;
        if (cw_put_off(intake, entry, cw_follow_read(&file)) || place->offset < place->surveyed)
            return;
    }
    if (place->has_tail && (!is_overdue || cw_tree_refresh(&intake->tree, entry)))
        return;
    if (place->has_tail)
        cw_warn_of(intake, entry, "its last line is cut short; what came before is kept");
    set_done(intake, entry);
}

static int in_reading_order(const void *left, const void *right)
{
    const cw_entry *a = *(cw_entry *const *)left, *b = *(cw_entry *const *)right;
    int order = cw_follow_compare(&a->bookmark.place, &b->bookmark.place);
    return order ? order : strverscmp(a->path, b->path);
}

/* Appends it to `files` if it has lines to read. */
static void consider(cw_intake *intake, cw_entry *entry, int64_t now_ns, cw_array *files)
{
    if (entry->kind == CW_ENTRY_FILE && is_open(entry, now_ns) && !intake->sender.give_up_ns &&
        !cw_sender_defers(&intake->sender, entry->job) && survey(intake, entry) &&
        entry->bookmark.place.format != CW_LINES_UNKNOWN)
        *CW_PUSH(files, cw_entry *) = entry;
}

/* The last lines of a rotated file must be counted before the first of the next, even if it was
 * not that file's turn to be looked at. It needs no frequent looks after that. */
static void add_predecessors(cw_intake *intake, int64_t now_ns, cw_array *files)
{
    cw_map processes = CW_MAP(int64_t, 1);
    CW_EACH (cw_entry *, entry, files) {
        const cw_place *place = &(*entry)->bookmark.place;
        if (place->format == CW_LINES_MSMONITOR && !place->offset)
            cw_map_insert(&processes, &place->msmonitor.process, NULL);
    }
    for (size_t i = 0; processes.items.count && i < intake->tree.entries.count; i++) {
        cw_entry *entry = *CW_AT(&intake->tree.entries, cw_entry *, i);
        if (is_open(entry, now_ns) || entry->succeeded == entry->stamp ||
            !cw_map_find(&processes, &entry->bookmark.place.msmonitor.process))
            continue;
        if (cw_tree_refresh(&intake->tree, entry))
            consider(intake, entry, now_ns, files);
        else
            entry->lively_until_ns = 0;
        entry->succeeded = entry->stamp;
    }
    cw_map_free(&processes);
}

void cw_intake_follow(cw_intake *intake)
{
    int64_t now_ns = cw_monotonic_ns();
    cw_array files = {0};
    CW_EACH (cw_entry *, entry, &intake->tree.entries)
        consider(intake, *entry, now_ns, &files);
    add_predecessors(intake, now_ns, &files);
    cw_array_sort(&files, sizeof(cw_entry *), in_reading_order);
    for (size_t i = 0; i < files.count && !intake->sender.give_up_ns; i++)
        follow(intake, *CW_AT(&files, cw_entry *, i));
    cw_array_free(&files);
}

static bool has_ending(const cw_entry *entry, const char *pattern)
{
    return fnmatch(pattern, entry->path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Folders hold logs, settings and checkpoints too, which are none of our business. */
static void report(cw_intake *intake, const cw_entry *entry, const cw_trial *trial)
{
    const cw_import_totals *totals = &trial->totals;
    bool is_ours = entry->kind == CW_ENTRY_CAPTURE || has_ending(entry, "*.jsonl?(.gz)");
    if (!totals->records && !totals->damaged && !totals->unranked && !is_ours)
        return;
    CW_EACH (char *, warning, &trial->warnings)
        cw_warn_once(intake, *warning);
    if (trial->failure && (totals->records || !trial->warnings.count))
        cw_warn_once(intake, trial->failure->message);
    if (totals->records)
        cw_log_about(CW_LOG_INFO, &(cw_log_subject){.job = entry->job, .path = entry->path},
                     "took in %s for job %s: %" PRIu64 " records", entry->path, entry->job,
                     totals->records);
}

static cw_error *conclude(cw_intake *intake, cw_entry *entry, cw_trial *trial,
                          const cw_outline *outline)
{
    bool is_whole = !outline->is_doubtful && !outline->lacks_description && !trial->failure &&
                    !trial->totals.damaged;
    if (cw_tree_refresh(&intake->tree, entry))
        return NULL;
    entry->tried = entry->stamp;
    if (!is_whole && !cw_has_lain_for(entry, intake->options.patience_ns))
        return NULL;
    /* Each folder would be guessed to be the same rank, and that could not be put right. */
    if (outline->lacks_description && trial->totals.unranked) {
        cw_warn_of(intake, entry, "nothing names its rank; it waits for profiler_info_RANK.json");
    } else {
        cw_import_options options = cw_turn_to(intake, entry);
        CW_TRY(cw_trial_send(trial, is_whole, &options));
        report(intake, entry, trial);
    }
    set_done(intake, entry);
    return NULL;
}

static void try_import(cw_intake *intake, cw_entry *entry)
{
    if (cw_tree_refresh(&intake->tree, entry))
        return;
    cw_outline outline = cw_outline_of(entry->path, true);
    if (outline.is_unwritten || outline.is_empty) {
        set_done(intake, entry);
        return;
    }
    int64_t began_ns = cw_monotonic_ns();
    cw_trial trial;
    cw_error *error = cw_trial_run(entry->path, entry->job, intake->options.comm_kernels, &trial);
    /* A large file that grows by fits and starts must not take up all our time. */
    entry->retry_ns = 2 * cw_monotonic_ns() - began_ns;
    cw_put_off(intake, entry, error ? error : conclude(intake, entry, &trial, &outline));
    cw_trial_free(&trial);
}

static bool is_due(cw_intake *intake, cw_entry *entry)
{
    if (entry->kind == CW_ENTRY_FILE) {
        const cw_versions *versions = &entry->bookmark.versions;
        if (entry->surveyed != entry->stamp || entry->bookmark.place.format != CW_LINES_UNKNOWN ||
            versions->done != entry->stamp)
            return false;
        if (versions->holds_statistics ||
            !has_ending(entry, "*@(.json|.jsonl|.csv|.db|.pkl|.pickle|[0-9])?(.gz)")) {
            entry->bookmark.done = entry->stamp;
            return false;
        }
    }
    if (entry->tried == entry->stamp)
        return cw_has_lain_for(entry, intake->options.patience_ns);
    return entry->is_finished || cw_has_lain_for(entry, CW_SETTLE_NS);
}

static int latest_first(const void *left, const void *right)
{
    const cw_entry *a = *(cw_entry *const *)left, *b = *(cw_entry *const *)right;
    return cw_compare(b->changed_ns, a->changed_ns);
}

bool cw_intake_import(cw_intake *intake, int64_t until_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    cw_array due = {0};
    CW_EACH (cw_entry *, entry, &intake->tree.entries) {
        if (is_open(*entry, now_ns) && is_due(intake, *entry) &&
            !cw_sender_defers(&intake->sender, (*entry)->job))
            *CW_PUSH(&due, cw_entry *) = *entry;
    }
    cw_array_sort(&due, sizeof(cw_entry *), latest_first);
    size_t tried = 0;
    while (tried < due.count && !intake->sender.give_up_ns && cw_monotonic_ns() < until_ns)
        try_import(intake, *CW_AT(&due, cw_entry *, tried++));
    bool has_more = tried < due.count;
    cw_array_free(&due);
    return has_more;
}
