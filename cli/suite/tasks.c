#include "cli/suite/tasks.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/bench/cells.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/quantity.h"
#include "common/suggest.h"

enum {
    USUAL_ITERATIONS = 20,
    LARGEST_COUNT = 1000000,
};

#define LARGEST_SIZE ((int64_t)1 << 44)

static const char *const collectives[] = {"all_reduce", "all_gather", "reduce_scatter", "alltoall"};
static const char *const types[] = {"half", "bfloat16", "float"};

typedef struct {
    int64_t from, to;
} range;

/* The choice, read. Each array is empty where the matrix decides. */
typedef struct {
    cw_array collectives, types; /* Of const char *. */
    cw_array masks;              /* Of int64_t. */
    cw_array sizes, sweep;       /* Of range. */
    int64_t iterations, warmups;
} wishes;

typedef cw_error *item_fn(const char *flag, char *item, cw_array *items);

cw_error *cw_read_size(const char *flag, const char *text, int64_t *bytes)
{
    bool is_short = *text && strchr("kKmMgGtT", text[strlen(text) - 1]);
    char *spelt = cw_format("%s%s", text, is_short ? "iB" : "");
    cw_error *error = cw_parse_size(spelt, bytes);
    bool is_size = !error && *bytes > 0 && *bytes <= LARGEST_SIZE;
    cw_error_free(error);
    free(spelt);
    return is_size ? NULL
                   : cw_error_new(CW_USAGE, "--%s takes sizes such as 4K, 32M or 1G, not '%s'",
                                  flag, text);
}

cw_error *cw_read_count(const char *flag, const char *text, int64_t least, int64_t *count)
{
    if (!text)
        return NULL;
    char *end;
    *count = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || *count < least || *count > LARGEST_COUNT)
        return cw_error_new(CW_USAGE, "--%s takes a number from %" PRId64 " to %d, not '%s'", flag,
                            least, LARGEST_COUNT, text);
    return NULL;
}

static void add_once(cw_array *items, const void *item, size_t size)
{
    for (size_t i = 0; i < items->count; i++) {
        if (memcmp((char *)items->items + i * size, item, size) == 0)
            return;
    }
    memcpy(cw_array_grow(items, size, 1), item, size);
}

static cw_error *add_name(const char *flag, const char *item, const char *const *names,
                          size_t count, cw_array *items)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(item, names[i]) == 0) {
            add_once(items, &names[i], sizeof names[i]);
            return NULL;
        }
    }
    char *hint = cw_suggest(item, names, count);
    cw_error *error = cw_error_new(CW_USAGE, "--%s does not take '%s'; %s", flag, item, hint);
    free(hint);
    return error;
}

static cw_error *add_collective(const char *flag, char *item, cw_array *items)
{
    return add_name(flag, item, collectives, CW_COUNT(collectives), items);
}

static cw_error *add_type(const char *flag, char *item, cw_array *items)
{
    return add_name(flag, item, types, CW_COUNT(types), items);
}

/* Always hexadecimal, as nccl-tests reads it. */
static cw_error *add_mask(const char *flag, char *item, cw_array *items)
{
    char *end;
    int64_t mask = strtoll(item, &end, 16);
    if (!isxdigit((unsigned char)*item) || *end || mask > INT32_MAX)
        return cw_error_new(CW_USAGE, "--%s takes masks such as 0x0,0x1, not '%s'", flag, item);
    add_once(items, &mask, sizeof mask);
    return NULL;
}

static cw_error *add_range(const char *flag, char *item, cw_array *items)
{
    const char *from = strsep(&item, ":"), *to = item ? item : from;
    range sizes;
    CW_TRY(cw_read_size(flag, from, &sizes.from));
    CW_TRY(cw_read_size(flag, to, &sizes.to));
    if (sizes.to < sizes.from)
        return cw_error_new(CW_USAGE, "--%s takes the smaller size first, not '%s:%s'", flag, from,
                            to);
    add_once(items, &sizes, sizeof sizes);
    return NULL;
}

static cw_error *read_list(const char *flag, const char *text, item_fn *add, cw_array *items)
{
    char *copy = text ? cw_strdup(text) : NULL, *rest = copy;
    cw_error *error = NULL;
    for (char *item; !error && (item = strsep(&rest, ","));)
        error = add(flag, item + strspn(item, " "), items);
    free(copy);
    return error;
}

static cw_error *read_wishes(const cw_task_choice *choice, wishes *w)
{
    CW_TRY(read_list("collectives", choice->collectives, add_collective, &w->collectives));
    for (size_t i = 0; !choice->collectives && i < CW_COUNT(collectives); i++)
        *CW_PUSH(&w->collectives, const char *) = collectives[i];
    CW_TRY(read_list("types", choice->types, add_type, &w->types));
    CW_TRY(read_list("masks", choice->masks ? choice->masks : "0x0,0x1", add_mask, &w->masks));
    CW_TRY(read_list("sizes", choice->sizes, add_range, &w->sizes));
    if (choice->sweep && strcmp(choice->sweep, "none") != 0)
        CW_TRY(read_list("sweep", choice->sweep, add_range, &w->sweep));
    CW_TRY(cw_read_count("iterations", choice->iterations, 1, &w->iterations));
    return cw_read_count("warmups", choice->warmups, 0, &w->warmups);
}

/* Where the rules name none, a size gets those of the next smaller size that they do name. */
static int64_t warmups_for(int64_t size)
{
    int64_t named = 4 * CW_KIB;
    for (int64_t each = named; each <= size; each *= 2) {
        if (cw_bench_required_warmups(each) != CW_NULL)
            named = each;
    }
    return cw_bench_required_warmups(named);
}

/* A run has one count of warm-ups, so a range is cut where the rules change it. */
static void add_tasks(const wishes *w, cw_task task, range sizes, cw_array *tasks)
{
    cw_task *last = NULL;
    for (int64_t size = sizes.from; size <= sizes.to; size *= 2) {
        task.warmups = cw_or(w->warmups, warmups_for(size));
        if (!last || last->warmups != task.warmups) {
            task.from = size;
            last = CW_PUSH(tasks, cw_task);
            *last = task;
        }
        last->to = size;
    }
}

/* Appends to `sizes` the matrix's fixed ones for a collective. Says whether it has the type. */
static bool consult_matrix(const char *collective, const char *type, cw_array *sizes)
{
    bool has_type = false;
    for (size_t i = 0; i < CW_BENCH_CELLS; i++) {
        cw_bench_cell cell = cw_bench_cell_at(i);
        if (!cw_bench_is(cell.collective, collective))
            continue;
        has_type |= cw_bench_is(cell.dtype, type);
        if (cell.size_bytes != CW_BENCH_OPTIMAL)
            add_once(sizes, &(range){cell.size_bytes, cell.size_bytes}, sizeof(range));
    }
    return has_type;
}

static void add_case(const wishes *w, const char *collective, const char *type, bool is_sweep,
                     cw_array *tasks)
{
    cw_array fixed = {0};
    bool is_wanted = consult_matrix(collective, type, &fixed) && !w->types.count;
    CW_EACH (const char *, wanted, &w->types)
        is_wanted |= *wanted == type;
    const cw_array *ranges = is_sweep ? &w->sweep : w->sizes.count ? &w->sizes : &fixed;
    for (size_t i = 0; is_wanted && i < ranges->count; i++) {
        CW_EACH (int64_t, mask, &w->masks)
            add_tasks(w, (cw_task){collective, type, *mask, .iterations = w->iterations},
                      *CW_AT(ranges, range, i), tasks);
    }
    cw_array_free(&fixed);
}

static void add_all(const wishes *w, bool is_sweep, cw_array *tasks)
{
    CW_EACH (const char *, collective, &w->collectives) {
        for (size_t i = 0; i < CW_COUNT(types); i++)
            add_case(w, *collective, types[i], is_sweep, tasks);
    }
}

cw_error *cw_choose_tasks(const cw_task_choice *choice, cw_array *tasks)
{
    wishes w = {.iterations = USUAL_ITERATIONS, .warmups = CW_NULL};
    cw_error *error = read_wishes(choice, &w);
    if (!error) {
        add_all(&w, false, tasks);
        add_all(&w, true, tasks);
    }
    cw_array *arrays[] = {&w.collectives, &w.types, &w.masks, &w.sizes, &w.sweep};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
    return error;
}

char *cw_size_word(int64_t bytes)
{
    static const char *const units[] = {"", "K", "M", "G"};
    size_t unit = 0;
    for (; unit + 1 < CW_COUNT(units) && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    return cw_format("%" PRId64 "%s", bytes, units[unit]);
}

char *cw_task_label(const cw_task *task)
{
    char *from = cw_size_word(task->from), *to = cw_size_word(task->to);
    bool is_sweep = task->from != task->to;
    char *label = cw_format("%s-%s-%s%s%s-0x%" PRIx64, task->collective, task->type, from,
                            is_sweep ? "-to-" : "", is_sweep ? to : "", task->mask);
    free(from);
    free(to);
    return label;
}

const char *cw_task_purpose(const cw_task *task)
{
    return task->from == task->to ? "cell" : "sweep";
}
