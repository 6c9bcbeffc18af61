#include "agent/watch/versions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"

#define OUTPUT_NAMES "*@(.log|.out|.err|.txt|stdout|stderr)?(.gz)"
/* Such a file is about to be renamed, and its name says nothing of its rank. */
#define DRAFT_NAMES "*@(.tmp|.temp|.part|.new|.bak|~)?([-._0-9]*)"

enum {
    HEAD_SIZE = 64 << 10,
    OUTPUT_HEAD_SIZE = 1 << 20,
    TAIL_SIZE = 4 << 20,
    OVERLAP_SIZE = 4096, /* A report may have been begun at the last look. */
};

static bool is_like(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH) == 0;
}

static bool search_head(const char *path, size_t size)
{
    cw_input *input = NULL;
    cw_error_free(cw_input_open(path, 0, &input));
    bool found = input && cw_statistics_recognise(cw_input_peek(input, size));
    cw_input_close(input);
    return found;
}

static cw_bytes read_part(int fd, int64_t first, int64_t end, cw_array *buffer)
{
    size_t size = (size_t)(end - first);
    cw_array_reserve(buffer, 1, size + 1);
    return (cw_bytes){buffer->items, (size_t)cw_max(pread(fd, buffer->items, size, first), 0)};
}

static uint64_t digest_before(int fd, int64_t end, cw_array *buffer)
{
    cw_bytes last = read_part(fd, cw_max(end - OVERLAP_SIZE, 0), end, buffer);
    return XXH3_64bits(last.data, last.size);
}

/* Of a log that has only grown, only what is new. */
static bool search_output(cw_versions *versions, const char *path, int fd)
{
    cw_array buffer = {0};
    int64_t end = cw_max(lseek(fd, 0, SEEK_END), 0), known = versions->searched;
    bool has_grown = known > OVERLAP_SIZE && known < end && !is_like(path, "*.gz") &&
                     digest_before(fd, known, &buffer) == versions->edge;
    versions->searched = end;
    versions->edge = digest_before(fd, end, &buffer);
    int64_t first = (has_grown ? known : OUTPUT_HEAD_SIZE) - OVERLAP_SIZE;
    bool found = !has_grown && search_head(path, OUTPUT_HEAD_SIZE);
    if (!found && first < end)
        found =
            cw_statistics_recognise(read_part(fd, cw_max(first, end - TAIL_SIZE), end, &buffer));
    cw_array_free(&buffer);
    return found;
}

bool cw_versions_search(cw_versions *versions, const char *path)
{
    if (is_like(path, DRAFT_NAMES))
        return false;
    if (!is_like(path, OUTPUT_NAMES))
        return search_head(path, HEAD_SIZE);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool found = fd >= 0 && search_output(versions, path, fd);
    if (fd >= 0)
        close(fd);
    return found;
}

bool cw_versions_may_have_news(cw_versions *versions, const char *path)
{
    return !is_like(path, OUTPUT_NAMES) || cw_versions_search(versions, path);
}

static const cw_stats_snapshot *snapshot_at(const cw_version *version, size_t index)
{
    return CW_AT(&version->statistics->snapshots, cw_stats_snapshot, index);
}

static uint64_t chain_of(const cw_version *version, size_t count)
{
    uint64_t chain = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t digest = cw_snapshot_digest(snapshot_at(version, i));
        chain = XXH3_64bits_withSeed(&digest, sizeof digest, chain);
    }
    return chain;
}

/* How many snapshots at its start were sent before. A file of several that is caught while it is
 * rewritten has only old ones, which would look like a reset. The one snapshot of a file that was
 * written again as it was is news: nothing has happened meanwhile. */
static size_t known_count(const cw_versions *versions, const cw_version *version)
{
    size_t count = version->statistics->snapshots.count;
    if (count < versions->taken)
        return chain_of(version, 1) == versions->first ? count : 0;
    bool is_written_again =
        count == 1 && version->size == versions->size && version->modified_ns > versions->time_ns;
    return !is_written_again && chain_of(version, versions->taken) == versions->chain
               ? versions->taken
               : 0;
}

static cw_error *send_one(cw_versions *versions, const cw_version *version, size_t index,
                          cw_snapshot_place place, const cw_import_options *options)
{
    const cw_stats_snapshot *snapshot = snapshot_at(version, index);
    /* Totals may come back to where they were before a reset, so only the time tells versions
     * apart. The first is known by its content, as it would be to an import. */
    if (version->statistics->snapshots.count == 1 && versions->latest) {
        place.identity = 0;
        if (!snapshot->counters.count && versions->had_counters)
            versions->cleared_ns = place.time_ns;
        bool is_time = versions->cleared_ns > 0 && versions->cleared_ns < CW_MAX_TIME_NS;
        place.since_ns = is_time ? versions->cleared_ns : CW_NULL;
    }
    CW_TRY(cw_snapshot_send(version->statistics, index, &place, version->path, options,
                            &(cw_import_totals){0}));
    versions->latest = cw_snapshot_digest(snapshot) | 1;
    versions->had_counters = snapshot->counters.count > 0;
    return NULL;
}

cw_error *cw_versions_send(cw_versions *versions, const cw_version *version,
                           const cw_import_options *options)
{
    size_t count = version->statistics->snapshots.count;
    size_t known = count ? known_count(versions, version) : 0, whole = known;
    if (known == count)
        return NULL;
    /* Two versions may bear one time, or come from clocks that disagree. */
    int64_t next_ns = cw_sum(cw_min(versions->time_ns, CW_MAX_TIME_NS - CW_SECOND), (int64_t)count);
    int64_t time_ns = cw_max(version->modified_ns, next_ns);
    cw_map seen = {0};
    cw_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        const cw_stats_snapshot *snapshot = snapshot_at(version, i);
        cw_snapshot_place place = cw_snapshot_place_of(
            version->statistics, i, cw_or(snapshot->rank, version->rank), time_ns, &seen);
        place.is_untimed |= time_ns != version->modified_ns && snapshot->time_ns == CW_NULL;
        if (i < known || (snapshot->is_open && !version->takes_open))
            continue;
        error = send_one(versions, version, i, place, options);
        whole += !error && whole == i;
        versions->time_ns = time_ns;
        versions->size = version->size;
    }
    cw_map_free(&seen);
    if (whole > known) {
        versions->taken = whole;
        versions->first = chain_of(version, 1);
        versions->chain = chain_of(version, whole);
    }
    return error;
}
