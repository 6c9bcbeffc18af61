/* The last section of `compare`: what differs in where and how the two sides ran. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/compare/compare.h"
#include "aggregator/views/compare/setup.h"

enum {
    MOST_VALUES = 4, /* In a sentence. A row's states hold all of them. */
    LONGEST_VALUE = 60,
};

/* The values of one fact on one side, in order. */
typedef struct {
    const cw_fact *first;
    size_t count;
} values;

/* Takes the facts of that name from the front of `rest`. */
static values take_values(values *rest, const char *name)
{
    values taken = {rest->first, 0};
    while (taken.count < rest->count && strcmp(taken.first[taken.count].name, name) == 0)
        taken.count++;
    if (taken.count)
        *rest = (values){rest->first + taken.count, rest->count - taken.count};
    return taken;
}

static bool has_value(values list, const char *value)
{
    cw_fact wanted = {list.count ? list.first->name : NULL, (char *)value};
    return list.count && bsearch(&wanted, list.first, list.count, sizeof wanted, cw_compare_facts);
}

/* Those that are not among `except`, for a sentence. Empty if there are none. */
static cw_phrase some_values(values list, values except)
{
    cw_phrase phrase = {""};
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        const char *value = list.first[i].value;
        if (!has_value(except, value) && count++ < MOST_VALUES)
            phrase =
                cw_phrase_of("%s%s%.*s%s", phrase.text, count > 1 ? ", " : "", LONGEST_VALUE,
                             *value ? value : "empty", strlen(value) > LONGEST_VALUE ? ".." : "");
    }
    return count > MOST_VALUES ? cw_phrase_of("%s and %zu more", phrase.text, count - MOST_VALUES)
                               : phrase;
}

/* The caller frees it. NULL if there are none. */
static char *all_values(values list)
{
    cw_array text = {0};
    for (size_t i = 0; i < list.count; i++) {
        cw_array_append(&text, list.first[i].value, strlen(list.first[i].value));
        cw_array_append(&text, i + 1 < list.count ? ", " : "", i + 1 < list.count ? 2 : 1);
    }
    return text.items;
}

static bool write_fact(cw_comparison *c, const char *name, values baseline, values job)
{
    cw_phrase gone = some_values(baseline, job), added = some_values(job, baseline);
    if (!*gone.text && !*added.text)
        return false;
    bool is_whole = baseline.count <= MOST_VALUES && job.count <= MOST_VALUES;
    char *text =
        is_whole ? cw_format("%s: %s -> %s", name,
                             baseline.count ? some_values(baseline, (values){0}).text : "absent",
                             job.count ? some_values(job, (values){0}).text : "absent")
                 : cw_format("%s: %s%s%s%s%s", name, *added.text ? "new " : "", added.text,
                             *added.text && *gone.text ? "; " : "", *gone.text ? "gone " : "",
                             gone.text);
    char *before = all_values(baseline), *after = all_values(job);
    cw_comparison_write(c,
                        (cw_comparison_row){name, text, .baseline_state = before, .state = after});
    free(text);
    free(before);
    free(after);
    return true;
}

/* A fact that one side's sources do not give has not changed. */
static size_t write_facts(cw_comparison *c, const cw_setup *before, const cw_setup *after)
{
    values baseline = {before->facts.items, before->facts.count};
    values job = {after->facts.items, after->facts.count};
    size_t written = 0;
    while (baseline.count || job.count) {
        bool job_first =
            !baseline.count || (job.count && cw_compare_facts(job.first, baseline.first) < 0);
        const cw_fact *fact = job_first ? job.first : baseline.first;
        values old = take_values(&baseline, fact->name), now = take_values(&job, fact->name);
        if ((old.count && now.count) || before->known & after->known & fact->kind & CW_LISTED_FACTS)
            written += write_fact(c, fact->name, old, now);
    }
    return written;
}

static bool differ(int64_t a, int64_t b)
{
    return a != b && a != CW_NULL && b != CW_NULL;
}

static bool write_ranks(cw_comparison *c, const char *name, const char *what, cw_array *ranks)
{
    bool any = ranks->count > 0;
    if (any)
        cw_comparison_write(
            c, (cw_comparison_row){name,
                                   cw_phrase_of("%s: %s", what, cw_ranks_phrase(ranks).text).text,
                                   .rank = ranks->count == 1 ? ranks->items : NULL});
    cw_array_free(ranks);
    return any;
}

static size_t write_placement(cw_comparison *c)
{
    const cw_catalog *job = &c->sides.job.request.data.catalog;
    const cw_catalog *baseline = &c->sides.baseline.request.data.catalog;
    cw_map all = CW_MAP(int64_t, 1);
    CW_EACH (const cw_rank, rank, &job->ranks.items)
        cw_map_insert(&all, &rank->rank, NULL);
    CW_EACH (const cw_rank, rank, &baseline->ranks.items)
        cw_map_insert(&all, &rank->rank, NULL);
    cw_map_sort(&all);
    cw_array added = {0}, gone = {0}, moved = {0}, swapped = {0};
    CW_EACH (const int64_t, rank, &all.items) {
        cw_process a = cw_catalog_process(baseline, *rank), b = cw_catalog_process(job, *rank);
        cw_array *list = !cw_map_find(&baseline->ranks, rank) ? &added
                         : !cw_map_find(&job->ranks, rank)    ? &gone
                         : differ(a.host, b.host)             ? &moved
                         : differ(a.device, b.device) || differ(a.device_uuid, b.device_uuid) ||
                                 differ(a.device_pci, b.device_pci)
                             ? &swapped
                             : NULL;
        if (list)
            *CW_PUSH(list, int64_t) = *rank;
    }
    cw_map_free(&all);
    size_t written = write_ranks(c, "new ranks", "only in the job", &added);
    written += write_ranks(c, "gone ranks", "only in the baseline", &gone);
    written += write_ranks(c, "moved ranks", "on another host", &moved);
    return written + write_ranks(c, "devices", "on another device of the same host", &swapped);
}

static size_t count_unpaired(const cw_side *side)
{
    size_t count = 0;
    CW_EACH (const cw_group_traits, group, &side->groups.items)
        count += group->partner == CW_NULL;
    return count;
}

static bool write_groups(cw_comparison *c)
{
    size_t added = count_unpaired(&c->sides.job), gone = count_unpaired(&c->sides.baseline);
    if (added || gone)
        cw_comparison_write(
            c, (cw_comparison_row){"groups",
                                   cw_phrase_of("groups: %zu only in the job and %zu only in the "
                                                "baseline; 'groups' with --baseline lists them",
                                                added, gone)
                                       .text});
    return added || gone;
}

static cw_phrase list_unknown(const cw_setup *before, const cw_setup *after)
{
    static const char *const kinds[] = {"hosts", "versions", "settings", "algorithms"};
    cw_phrase unknown = {""};
    for (size_t i = 0; i < CW_COUNT(kinds); i++) {
        if (!((before->known & after->known) >> i & 1))
            unknown = cw_phrase_of("%s%s %s", unknown.text,
                                   *unknown.text ? "," : "Not recorded on both sides:", kinds[i]);
    }
    return unknown;
}

void cw_comparison_write_setup(cw_comparison *comparison)
{
    cw_setup before = {0}, after = {0};
    if (!comparison->error)
        comparison->error = cw_setup_of(&comparison->runs.baseline, &before);
    if (!comparison->error)
        comparison->error = cw_setup_of(&comparison->runs.job, &after);
    size_t written = write_placement(comparison);
    written += write_groups(comparison);
    written += write_facts(comparison, &before, &after);
    if (!written)
        cw_comparison_write(comparison, (cw_comparison_row){"none", "None in what was recorded."});
    cw_phrase unknown = list_unknown(&before, &after);
    if (*unknown.text)
        cw_comparison_write(comparison,
                            (cw_comparison_row){"unknown", cw_phrase_of("%s.", unknown.text).text});
    cw_setup_free(&before);
    cw_setup_free(&after);
}
