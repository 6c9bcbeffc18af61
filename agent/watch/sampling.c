/* Decides when a file of statistics is read, and for which rank. */
#include <time.h>

#include "agent/importers/rapidsmpf/owner.h"
#include "agent/watch/capture_folder.h"
#include "agent/watch/taking.h"
#include "common/log.h"
#include "common/memory.h"

enum {
    REST_FACTOR = 20, /* A long log is read whole, and may take up one part in so many. */
    LARGE_SIZE = 1 << 20,
};

/* The files of statistics that one job has. */
typedef struct {
    cw_symbol job;
    size_t count;
    bool any_stated, any_numbered;
} job_files;

static bool may_hold_statistics(const cw_entry *entry)
{
    int64_t format = entry->bookmark.place.format;
    return entry->kind == CW_ENTRY_FILE &&
           (format == CW_LINES_UNKNOWN || format == CW_LINES_NCCL_LOG);
}

static bool is_due(cw_intake *intake, const cw_entry *entry, int64_t now_ns)
{
    return may_hold_statistics(entry) && entry->stamp != entry->bookmark.versions.done &&
           now_ns >= entry->sampling.rest_until_ns &&
           (entry->stamp != entry->sampling.stamp || now_ns >= entry->sampling.again_ns) &&
           !cw_sender_defers(&intake->sender, entry->job);
}

static bool is_worth_reading(cw_entry *entry)
{
    cw_versions *versions = &entry->bookmark.versions;
    bool may_pass = entry->sampling.is_caught_up && entry->stamp != entry->sampling.stamp;
    if (!versions->holds_statistics)
        versions->holds_statistics = cw_versions_search(versions, entry->path);
    else if (may_pass && !cw_versions_may_have_news(versions, entry->path))
        return false;
    entry->sampling.is_caught_up = false;
    return versions->holds_statistics;
}

static void survey_jobs(const cw_tree *tree, cw_map *jobs)
{
    CW_EACH (cw_entry *, each, &tree->entries) {
        const cw_entry *entry = *each;
        if (!entry->bookmark.versions.holds_statistics)
            continue;
        job_files *job = cw_map_insert(jobs, &(int64_t){cw_symbol_of(entry->job)}, NULL);
        job->count++;
        job->any_stated |=
            entry->bookmark.versions.states_rank || cw_rank_in_path(entry->path) != CW_NULL;
        job->any_numbered |= cw_number_in_name(entry->path) != CW_NULL;
    }
}

/* As for an import, but without the guess of 0, which every node's agent would make. */
static int64_t rank_of(const cw_intake *intake, const cw_entry *entry, cw_map *jobs)
{
    int64_t rank = cw_rank_in_path(entry->path);
    if (rank != CW_NULL)
        return rank;
    if (!jobs->items.count)
        survey_jobs(&intake->tree, jobs);
    const job_files *job = cw_map_find(jobs, &(int64_t){cw_symbol_of(entry->job)});
    return !job || job->any_stated ? CW_NULL
           : job->any_numbered     ? cw_number_in_name(entry->path)
           : job->count == 1       ? cw_rank_in_environment()
                                   : CW_NULL;
}

/* A log that never lies still may have a report whose end nothing marks, so it is the open reports
 * that must have stayed the same. A last line that may be cut waits out the patience. */
static bool may_take_open(const cw_intake *intake, cw_entry *entry, const cw_statistics *statistics)
{
    uint64_t digest = 0;
    bool is_in_doubt = false;
    CW_EACH (const cw_stats_snapshot, snapshot, &statistics->snapshots) {
        digest += snapshot->is_open ? cw_snapshot_digest(snapshot) : 0;
        is_in_doubt |= snapshot->is_open && snapshot->ends_in_doubt;
    }
    int64_t now_ns = cw_monotonic_ns();
    if (digest != entry->sampling.open_digest)
        entry->sampling.open_since_ns = now_ns;
    entry->sampling.open_digest = digest;
    int64_t due_ns =
        entry->sampling.open_since_ns + (is_in_doubt ? intake->options.patience_ns : CW_SETTLE_NS);
    if (!digest || now_ns >= due_ns)
        return true;
    entry->sampling.again_ns = cw_min(entry->sampling.again_ns, due_ns);
    return false;
}

/* Has the file read again once it has lain still for that long. Returns whether it has. */
static bool wait_out(cw_entry *entry, int64_t time_ns)
{
    bool is_over = cw_has_lain_for(entry, time_ns);
    if (!is_over)
        entry->sampling.again_ns = cw_min(entry->sampling.again_ns, entry->changed_ns + time_ns);
    return is_over;
}

static cw_error *take(cw_intake *intake, cw_entry *entry, cw_version *version, cw_map *jobs)
{
    cw_versions *versions = &entry->bookmark.versions;
    const cw_statistics *statistics = version->statistics;
    cw_import_options options = cw_turn_to(intake, entry);
    version->takes_open = may_take_open(intake, entry, statistics);
    bool may_be_half =
        statistics->is_text ? entry->sampling.open_digest != 0 : statistics->damage != NULL;
    if (!may_be_half || wait_out(entry, intake->options.patience_ns))
        cw_statistics_warn(statistics, entry->path, &options);

    bool needs_rank = false;
    CW_EACH (const cw_stats_snapshot, snapshot, &statistics->snapshots) {
        needs_rank |= snapshot->rank == CW_NULL;
        versions->states_rank |= snapshot->rank != CW_NULL;
    }
    version->rank = needs_rank ? rank_of(intake, entry, jobs) : CW_NULL;
    if (needs_rank && version->rank == CW_NULL) {
        cw_warn_of(intake, entry,
                   "skipped: nothing tells whose statistics it holds; " CW_RANK_ADVICE);
        return NULL;
    }
    bool is_first = !versions->latest;
    CW_TRY(cw_versions_send(versions, version, &options));
    entry->sampling.is_caught_up =
        statistics->is_text && !may_be_half && statistics->snapshots.count;
    if (is_first && versions->latest)
        cw_log_about(CW_LOG_INFO, &(cw_log_subject){.job = entry->job, .path = entry->path},
                     "taking statistics from %s for job %s", entry->path, entry->job);
    return NULL;
}

/* What was read may be half of one version and half of the next, unless the file has only grown. */
static bool is_torn(cw_intake *intake, cw_entry *entry, const struct stat *before)
{
    cw_tree_refresh(&intake->tree, entry);
    struct stat after;
    if (entry->stamp == cw_stamp_of(before))
        return false;
    return stat(entry->path, &after) != 0 || after.st_ino != before->st_ino ||
           before->st_size < LARGE_SIZE || after.st_size <= before->st_size;
}

static cw_error *sample(cw_intake *intake, cw_entry *entry, cw_map *jobs)
{
    cw_versions *versions = &entry->bookmark.versions;
    struct stat status;
    if (stat(entry->path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    cw_input *input;
    CW_TRY(cw_input_open(entry->path, 0, &input));
    cw_statistics statistics;
    cw_statistics_read(input, &statistics);
    cw_input_close(input);
    cw_error *error = NULL;
    if (!is_torn(intake, entry, &status)) {
        entry->sampling.stamp = cw_stamp_of(&status);
        entry->sampling.again_ns = CW_NULL;
        cw_version version = {entry->path, &statistics, status.st_size,
                              .modified_ns = cw_modified_ns(&status)};
        error = take(intake, entry, &version, jobs);
        /* A version of the same size that follows at once may leave the same stamp. */
        if (wait_out(entry, CW_COARSEST_TIME_NS) && entry->sampling.again_ns == CW_NULL && !error) {
            versions->done = entry->sampling.stamp;
            versions->holds_statistics = statistics.snapshots.count || statistics.damage;
        }
        intake->is_unsaved = true;
    }
    cw_statistics_free(&statistics);
    return error;
}

/* Of this thread, so that waiting for the aggregator does not count. */
static int64_t work_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * CW_SECOND + used.tv_nsec;
}

void cw_intake_sample(cw_intake *intake)
{
    int64_t now_ns = cw_monotonic_ns();
    cw_array due = {0};
    CW_EACH (cw_entry *, each, &intake->tree.entries) {
        cw_versions *versions = &(*each)->bookmark.versions;
        if (intake->sender.give_up_ns || !is_due(intake, *each, now_ns))
            continue;
        if (is_worth_reading(*each))
            *CW_PUSH(&due, cw_entry *) = *each;
        else
            versions->done = (*each)->stamp;
    }
    cw_map jobs = CW_MAP(job_files, 1);
    for (size_t i = 0; i < due.count && !intake->sender.give_up_ns; i++) {
        cw_entry *entry = *CW_AT(&due, cw_entry *, i);
        int64_t began_ns = cw_monotonic_ns(), worked_ns = work_ns();
        bool has_failed = cw_put_off(intake, entry, sample(intake, entry, &jobs));
        entry->sampling.rest_until_ns =
            has_failed ? entry->retry_ns : began_ns + REST_FACTOR * (work_ns() - worked_ns);
    }
    cw_map_free(&jobs);
    cw_array_free(&due);
}
