#include "aggregator/ingest/undefined.h"

enum {
    MAX_SOURCES = 1 << 17
};

typedef struct {
    int64_t source;
    bool is_due;
} noted_source;

void cw_undefined_init(cw_undefined *undefined)
{
    *undefined = (cw_undefined){PTHREAD_MUTEX_INITIALIZER, CW_MAP(noted_source, 1)};
}

void cw_undefined_free(cw_undefined *undefined)
{
    cw_map_free(&undefined->sources);
}

/* Returns what it was. */
static bool exchange(cw_undefined *undefined, int64_t source, bool is_due)
{
    pthread_mutex_lock(&undefined->mutex);
    cw_map *sources = &undefined->sources;
    if (sources->items.count >= MAX_SOURCES)
        cw_map_clear(sources);
    noted_source *noted =
        is_due ? cw_map_insert(sources, &source, NULL) : cw_map_find(sources, &source);
    bool was_due = noted && noted->is_due;
    if (noted)
        noted->is_due = is_due;
    pthread_mutex_unlock(&undefined->mutex);
    return was_due;
}

void cw_undefined_set(cw_undefined *undefined, int64_t source, bool is_undefined)
{
    exchange(undefined, source, is_undefined);
}

bool cw_undefined_take(cw_undefined *undefined, int64_t source)
{
    return exchange(undefined, source, false);
}
