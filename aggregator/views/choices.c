/* What --group and --op can be given, searched and cut short here, since a job can have thousands
 * of groups and millions of operations. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/precedence.h"
#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/raw_scan.h"
#include "aggregator/views/scan.h"

enum {
    DEFAULT_LIMIT = 100,
    MOST_LIMIT = 10000,
};

static const cw_parameter of_parameter = {
    "of", "group|op|type", "groups by default; op is the types, and then operations"};
static const cw_parameter search_parameter = {
    "search", "TEXT", "only those that hold each of its words, in any case"};
static const cw_parameter limit_parameter = {"limit", "N", "the most to list: 100 by default"};

static const cw_column columns[] = {
    {"value", CW_VALUE_TEXT, "", "as --group or --op takes it"},
    {"kind", CW_VALUE_TEXT, "", "group, type or operation"},
    {"detail", CW_VALUE_TEXT, "", "words that tell it from the others"},
};

typedef struct {
    cw_request *answer;
    const char *of, *search;
    int64_t limit, listed;
    cw_symbols seen; /* Values, whether they were listed or not. */
    bool has_more, has_stopped;
    cw_request *side; /* The one being read. */
} chooser;

static bool is_found(const char *search, const char *value, const char *detail)
{
    bool is_held = true;
    char *words = cw_strdup(search), *rest = words;
    for (char *word; is_held && (word = strsep(&rest, " "));)
        is_held = strcasestr(value, word) || strcasestr(detail, word);
    free(words);
    return is_held;
}

static bool is_new(chooser *c, const char *value)
{
    size_t before = c->seen.texts.items.count;
    cw_symbols_add(&c->seen, value);
    return c->seen.texts.items.count > before;
}

static cw_error *list(chooser *c, const char *value, const char *kind, const char *detail)
{
    c->has_more |= c->listed == c->limit;
    if (c->has_more)
        return NULL;
    c->listed++;
    return CW_ROW(c->answer, columns, cw_text(value), cw_text(kind),
                  cw_text(*detail ? detail : NULL));
}

static int by_text(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A rank's number finds the groups that it is in, also where a range hides it. */
static bool has_member(const chooser *c, const cw_group *group)
{
    char *end;
    int64_t rank = strtoll(c->search, &end, 10);
    return end != c->search && !*end &&
           cw_catalog_find_membership(&c->side->data.catalog, group->group, rank);
}

static cw_error *offer_group(chooser *c, const char *id, const char *remark)
{
    const cw_group *group =
        cw_map_find(&c->side->data.catalog.groups, &(cw_symbol){cw_symbol_of(id)});
    cw_array ranks = {0};
    CW_EACH (const int64_t, rank, &group->members)
        *CW_PUSH(&ranks, int64_t) = *rank;
    cw_array_sort(&ranks, sizeof(int64_t), cw_by_integer);
    const char *role = cw_request_text(c->side, cw_or(group->role, group->name)).text;
    cw_phrase detail = cw_phrase_of("%s%s%s%s", role ? role : "", role ? ": " : "",
                                    ranks.count ? cw_ranks_phrase(&ranks).text : "", remark);
    cw_array_free(&ranks);
    return is_new(c, id) && (is_found(c->search, id, detail.text) || has_member(c, group))
               ? list(c, id, "group", detail.text)
               : NULL;
}

/* With `pairs` (cw_group_traits), a group without a partner gets the remark, and only those are
 * listed unless `with_paired`. */
static cw_error *list_groups(chooser *c, const cw_map *pairs, bool with_paired, const char *remark)
{
    const cw_catalog *catalog = &c->side->data.catalog;
    cw_map active = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        if (cw_passes(c->side->filter.rank, member->rank) && !cw_is_renamed(catalog, member))
            cw_map_insert(&active, &member->group, NULL);
    }
    cw_array ids = {0};
    CW_EACH (const cw_symbol, group, &active.items)
        *CW_PUSH(&ids, const char *) = cw_request_text(c->side, *group).text;
    cw_array_sort(&ids, sizeof(const char *), by_text);
    cw_error *error = NULL;
    for (size_t i = 0; i < ids.count && !error && !c->has_more; i++) {
        const char *id = *CW_AT(&ids, const char *, i);
        bool is_paired = !pairs || cw_partner_of(pairs, cw_symbol_of(id)) != CW_NULL;
        if (with_paired || !is_paired)
            error = offer_group(c, id, is_paired ? "" : remark);
    }
    cw_array_free(&ids);
    cw_map_free(&active);
    return error;
}

static cw_error *gather_types(cw_request *request, cw_summary *summary, void *types)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        cw_symbols_copy(types, &summary->symbols, total->type);
    CW_EACH (const cw_link_total, total, &summary->links.items)
        cw_symbols_copy(types, &summary->symbols, total->type);
    return NULL;
}

static cw_error *list_types(chooser *c)
{
    cw_symbols types = {0};
    /* A summary may have a matrix and no operations. Elsewhere its links would add nothing. */
    int wanted = cw_catalog_has_ops(&c->side->data.catalog) ? CW_WANT_OPS : CW_WANT_LINKS;
    cw_error *error = cw_request_each_band(c->side, &c->side->filter, wanted, gather_types, &types);
    cw_array texts = {0};
    cw_symbols_list(&types, &texts);
    cw_array_sort(&texts, sizeof(const char *), by_text);
    CW_EACH (const char *, type, &texts) {
        if (!error && is_new(c, *type) && is_found(c->search, *type, ""))
            error = list(c, *type, "type", "");
    }
    cw_array_free(&texts);
    cw_symbols_free(&types);
    return error;
}

static cw_error *offer_op(void *context, const cw_resolved_op *resolved)
{
    chooser *c = context;
    const cw_op *op = resolved->op;
    char *name = cw_op_name(resolved->symbols, op->name, op->type, op->seq);
    const char *type = cw_symbols_text(resolved->symbols, op->type);
    cw_error *error = is_new(c, name) && is_found(c->search, name, type)
                          ? list(c, name, "operation", op->name == CW_NULL ? "" : type)
                          : NULL;
    free(name);
    return !error && c->has_more ? cw_stop_scan(&c->has_stopped) : error;
}

static cw_error *list_operations(chooser *c)
{
    cw_raw_scan scan;
    CW_TRY(cw_scan_plan(&c->side->data, &c->side->filter, false, &scan));
    cw_array bands = {0};
    cw_dataset_list_bands(&c->side->data, c->side->filter.rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error && !c->has_more; i++)
        error = cw_scan_result(cw_scan_band(&scan, *CW_AT(&bands, int64_t, i),
                                            &(cw_op_visitor){.op = offer_op, .context = c}),
                               &c->has_stopped);
    cw_array_free(&bands);
    if (!error && cw_scan_is_partial(&scan))
        return cw_request_note(c->side, "%s", cw_scan_caveat(&scan, "the names").text);
    return error;
}

static cw_error *read_chooser(chooser *c)
{
    const cw_query *query = c->answer->query;
    c->of = cw_query_argument(query, of_parameter.name);
    c->of = c->of ? c->of : "group";
    c->search = cw_query_argument(query, search_parameter.name);
    c->search = c->search ? c->search : "";
    if (strcmp(c->of, "group") != 0 && strcmp(c->of, "op") != 0 && strcmp(c->of, "type") != 0)
        return cw_error_new(CW_USAGE, "of must be group, op or type");
    CW_TRY(cw_integer_argument(query, limit_parameter.name, &c->limit));
    if (c->limit < 1 || c->limit > MOST_LIMIT)
        return cw_error_new(CW_USAGE, "limit must be from 1 to %d", MOST_LIMIT);
    return NULL;
}

/* `both` is NULL without a baseline. */
static cw_error *list_choices(chooser *c, cw_sides *both)
{
    CW_TRY(read_chooser(c));
    cw_side *sides[] = {both ? &both->job : NULL, both ? &both->baseline : NULL};
    for (int i = 0; i < (both ? 2 : 1); i++) {
        c->side = both ? &sides[i]->request : c->answer;
        if (strcmp(c->of, "group") == 0)
            CW_TRY(list_groups(c, both ? &sides[i]->groups : NULL, !i,
                               i ? "; only in the baseline" : "; not in the baseline"));
        else if (!both || !sides[i]->lacks_calls)
            CW_TRY(list_types(c));
    }
    /* One operation of the job is seldom one of the baseline. */
    if (strcmp(c->of, "op") == 0 && !both)
        CW_TRY(list_operations(c));
    return c->has_more ? cw_request_note(c->answer, "there are more than these %ld; search for one",
                                         (long)c->limit)
                       : NULL;
}

static cw_error *choose(cw_request *request, cw_sides *both)
{
    chooser c = {request, .limit = DEFAULT_LIMIT};
    cw_error *error = list_choices(&c, both);
    cw_symbols_free(&c.seen);
    return error;
}

static cw_error *choose_in_job(cw_request *request)
{
    return choose(request, NULL);
}

static cw_error *choose_in_both(cw_request *request)
{
    cw_sides both;
    cw_error *error = cw_sides_open(&both, request, (const char *const[]){NULL});
    error = error ? error : choose(request, &both);
    cw_sides_close(&both);
    return error;
}

static const cw_view union_view = {
    .summary = "the groups or types of either side",
    .opens_two_jobs = true,
    CW_COLUMNS(columns),
    .run = choose_in_both,
};

const cw_view cw_choices_view = {
    .name = "choices",
    .summary = "search for what --group or --op can be given",
    .example = "commwatch choices llama --of group --search tp\n"
               "commwatch choices llama --of op --step 40 --group dp-1",
    .needs_job = true,
    CW_PARAMETERS(&of_parameter, &search_parameter, &limit_parameter, CW_FILTERS,
                  CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = choose_in_job,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&union_view)),
};
