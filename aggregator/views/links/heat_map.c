/* The matrix as a picture needs it: both axes in full, folded to fit, and one figure in each cell.
 * However large the job, the answer is small. */
#include <stdlib.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/links/matrix_cells.h"
#include "aggregator/views/values.h"

enum {
    MOST_RANKS_UNFOLDED = 64,
    DEFAULT_LINES = 128,
    MOST_LINES = 256,
    SLIGHT_RATIO = 1000,
    SLIGHT_MESSAGE_MB = 1,
};

enum {
    JOB,
    BASELINE,
    SIDES
};

enum {
    SRC,
    DST,
    AXES
};

static const cw_parameter lines_parameter = {
    "lines", "N", "the most lines on each axis: 128 by default, and at most 256"};

static const cw_column columns[] = {
    {"axis", CW_VALUE_TEXT, "", "src or dst"},
    {"line", CW_VALUE_INT, "", "its place on that axis, from 0"},
    {"ranks", CW_VALUE_TEXT, "", "what it stands for, as --src and --dst take it"},
    {"rank_count", CW_VALUE_INT, "", "how many those are"},
    {"host", CW_VALUE_TEXT, "", "their host, or the first of several"},
    {"last_host", CW_VALUE_TEXT, "", "the last of several"},
    {"to", CW_VALUE_LIST, "", "for src: the dst lines of its cells; the other lists follow this"},
    {"value", CW_VALUE_LIST, "", "the figure that --value names, in MB, ms or GB/s"},
    {"baseline_value", CW_VALUE_LIST, "", "with a baseline: the same there", true},
    {"diff_value", CW_VALUE_LIST, "", "with a baseline: the job's minus the baseline's", true},
    {"basis", CW_VALUE_LIST, "", "as in the matrix; null where the job has no such cell", true},
    {"baseline_basis", CW_VALUE_LIST, "", "with a baseline: the same there", true},
    {"op_name", CW_VALUE_LIST, "", "with --pick: the operation", true},
    {"baseline_op_name", CW_VALUE_LIST, "", "with that and a baseline: the same there", true},
    {"slight", CW_VALUE_LIST, "", "1 where the job sent too few bytes to show a link's speed",
     true},
};

typedef struct {
    bool is_present;
    double figure, size_mb, message_mb;
    const char *transport, *op_name; /* They last as long as the side's answer. */
    int64_t basis;
} side_cell;

typedef struct heat_map heat_map;

typedef struct {
    heat_map *map;
    cw_request *request; /* NULL if there is no such side. */
    bool lacks_calls;
    cw_matrix_answer answer;
    side_cell *cells; /* By src, and then dst. */
    double largest_mb;
} side;

struct heat_map {
    cw_request *request;
    cw_matrix_options options;
    int64_t most_lines;
    side sides[SIDES];
    cw_map ranks; /* cw_hosted_rank */
    cw_axis axes[AXES];
    int64_t shown, hidden;
};

static void add_rank(heat_map *map, const side *s, int64_t rank)
{
    if (rank < 0 || rank >= CW_MAX_RANKS)
        return;
    bool added;
    cw_hosted_rank *known = cw_map_insert(&map->ranks, &rank, &added);
    if (added || known->host == CW_NULL)
        known->host = cw_catalog_process(&s->request->data.catalog, rank).host;
}

/* Ranks without traffic have their lines too, so that a gap shows and filters move nothing. */
static void add_members(heat_map *map, const side *s)
{
    const cw_catalog *catalog = &s->request->data.catalog;
    cw_symbol chosen = s->request->filter.group;
    CW_EACH (const cw_rank, rank, &catalog->ranks.items) {
        if (chosen == CW_NULL)
            add_rank(map, s, rank->rank);
    }
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        if (cw_passes(chosen, member->group))
            add_rank(map, s, member->rank);
    }
}

static bool was_captured(const heat_map *map, int64_t rank)
{
    const cw_request *baseline = map->sides[BASELINE].request;
    return cw_map_find(&map->sides[JOB].request->data.catalog.ranks, &rank) ||
           (baseline && cw_map_find(&baseline->data.catalog.ranks, &rank));
}

/* A rank that was not captured is no sender: an empty line would say that it sent nothing. */
static void fold_axis(heat_map *map, int which)
{
    cw_axis *axis = &map->axes[which];
    const cw_array *wanted = which == SRC ? &map->options.senders : &map->options.receivers;
    cw_array ranks = {0};
    bool has_two_hosts = false;
    CW_EACH (const cw_hosted_rank, each, &map->ranks.items) {
        if ((wanted->count && !cw_ranges_contain(wanted, each->rank)) ||
            (which == SRC && !was_captured(map, each->rank)))
            continue;
        *CW_PUSH(&ranks, cw_hosted_rank) = *each;
        has_two_hosts |= each->host != CW_AT(&ranks, cw_hosted_rank, 0)->host;
    }
    bool by_host =
        cw_query_argument(map->request->query, cw_by_host_parameter.name)
            ? map->options.by_host
            : has_two_hosts && (int64_t)ranks.count > cw_min(MOST_RANKS_UNFOLDED, map->most_lines);
    cw_axis_free(axis);
    cw_axis_init(axis, &ranks, by_host, map->most_lines);
    cw_array_free(&ranks);
}

static side_cell *cell_at(const side *s, size_t src, size_t dst)
{
    return &s->cells[src * s->map->axes[DST].lines.count + dst];
}

static cw_error *keep_cell(void *context, const cw_matrix_cell *cell)
{
    side *s = context;
    heat_map *map = s->map;
    int64_t src = cw_axis_line_of(&map->axes[SRC], cell->src);
    int64_t dst = cw_axis_line_of(&map->axes[DST], cell->dst);
    if (src < 0 || dst < 0) {
        add_rank(map, s, cell->src);
        add_rank(map, s, cell->dst);
        return NULL;
    }
    s->largest_mb = fmax(s->largest_mb, cell->size_mb);
    *cell_at(s, (size_t)src, (size_t)dst) =
        (side_cell){true,
                    cw_matrix_cell_value(cell, map->options.value),
                    cell->size_mb,
                    cell->size_mb / (double)cw_max(cell->count, 1),
                    cell->transport,
                    cell->op_name,
                    cell->basis};
    return NULL;
}

static void clear_side(side *s)
{
    cw_matrix_answer_free(&s->answer);
    free(s->cells);
    s->cells = NULL;
    s->largest_mb = 0;
}

static cw_error *fill_side(heat_map *map, side *s)
{
    clear_side(s);
    s->cells =
        cw_alloc(map->axes[SRC].lines.count * map->axes[DST].lines.count * sizeof(side_cell));
    if (!s->request || s->lacks_calls)
        return NULL;
    cw_matrix_options options = map->options;
    options.min = options.max = NAN; /* With a baseline they apply to the difference. */
    options.src_axis = &map->axes[SRC];
    options.dst_axis = &map->axes[DST];
    return cw_matrix_each_cell(&s->request->data, &s->request->filter, &options, keep_cell, s,
                               &s->answer);
}

/* Only its cells tell of a receiver that was not captured. Then the axes are made once more. */
static cw_error *fill_sides(heat_map *map)
{
    for (side *s = map->sides; s < map->sides + SIDES; s++) {
        s->map = map;
        if (s->request && !s->lacks_calls)
            add_members(map, s);
    }
    size_t known;
    do {
        known = map->ranks.items.count;
        cw_map_sort(&map->ranks);
        fold_axis(map, SRC);
        fold_axis(map, DST);
        CW_TRY(fill_side(map, &map->sides[JOB]));
        CW_TRY(fill_side(map, &map->sides[BASELINE]));
    } while (map->ranks.items.count > known);
    return NULL;
}

/* As in the joined matrix, a side without the cell sent nothing, and has no bandwidth. */
static double figure_or_none(const heat_map *map, const side_cell *cell)
{
    return cell->is_present ? cell->figure : map->options.value == CW_MATRIX_BANDWIDTH ? NAN : 0;
}

/* One for each list among the columns. */
typedef struct {
    cw_array to, diff, slight, value[SIDES], basis[SIDES], op_name[SIDES];
} cell_lists;

static void list_side(const heat_map *map, const side_cell *cell, int which, cell_lists *lists)
{
    *CW_PUSH(&lists->value[which], cw_value) = map->options.value == CW_MATRIX_TRANSPORT
                                                   ? cw_text(cell->transport)
                                                   : cw_real(cell->is_present ? cell->figure : NAN);
    *CW_PUSH(&lists->basis[which], cw_value) = cw_basis(cell->basis);
    if (map->options.pick != CW_NULL)
        *CW_PUSH(&lists->op_name[which], cw_value) = cw_text(cell->op_name);
}

static void list_cell(heat_map *map, size_t src, size_t dst, cell_lists *lists)
{
    const side_cell *job = cell_at(&map->sides[JOB], src, dst);
    const side_cell *baseline = cell_at(&map->sides[BASELINE], src, dst);
    if (!job->is_present && !baseline->is_present)
        return;
    bool compares = map->sides[BASELINE].request;
    double diff = figure_or_none(map, job) - figure_or_none(map, baseline);
    if (!cw_is_in_visible_range(&map->options, compares ? diff : job->figure)) {
        map->hidden++;
        return;
    }
    map->shown++;
    *CW_PUSH(&lists->to, cw_value) = cw_int((int64_t)dst);
    list_side(map, job, JOB, lists);
    /* A few bytes take as long as the link's latency, so their bandwidth says nothing of it. */
    *CW_PUSH(&lists->slight, cw_value) =
        cw_int(job->is_present && job->message_mb <= SLIGHT_MESSAGE_MB &&
               job->size_mb * SLIGHT_RATIO < map->sides[JOB].largest_mb);
    if (compares) {
        list_side(map, baseline, BASELINE, lists);
        *CW_PUSH(&lists->diff, cw_value) = cw_real(diff);
    }
}

static cw_value list_or_null(const cw_array *list)
{
    return list->count ? cw_list(list->items, list->count) : cw_text(NULL);
}

static cw_value host_name(const heat_map *map, cw_symbol host)
{
    cw_value name = cw_request_text(map->sides[JOB].request, host);
    const cw_request *baseline = map->sides[BASELINE].request;
    return name.text || !baseline ? name : cw_request_text(baseline, host);
}

/* The caller frees it. */
static char *ranks_text(const cw_array *ranks)
{
    cw_array text = {0};
    CW_EACH (const cw_range, range, ranks) {
        cw_array_append_text(&text,
                             cw_phrase_of("%s%ld", text.count ? "," : "", (long)range->first).text);
        if (range->end > range->first + 1)
            cw_array_append_text(&text, cw_phrase_of(":%ld", (long)range->end - 1).text);
    }
    *CW_PUSH(&text, char) = '\0';
    return text.items;
}

static cw_error *write_line(heat_map *map, int axis, size_t number)
{
    const cw_line *line = CW_AT(&map->axes[axis].lines, cw_line, number);
    cell_lists lists = {0};
    for (size_t dst = 0; axis == SRC && dst < map->axes[DST].lines.count; dst++)
        list_cell(map, number, dst, &lists);
    char *ranks = ranks_text(&line->ranks);
    cw_error *error = CW_ROW(
        map->request, columns, cw_text(axis == SRC ? "src" : "dst"), cw_int((int64_t)number),
        cw_text(ranks), cw_int(cw_ranges_size(&line->ranks)), host_name(map, line->first_host),
        host_name(map, line->last_host == line->first_host ? CW_NULL : line->last_host),
        list_or_null(&lists.to), list_or_null(&lists.value[JOB]),
        list_or_null(&lists.value[BASELINE]), list_or_null(&lists.diff),
        list_or_null(&lists.basis[JOB]), list_or_null(&lists.basis[BASELINE]),
        list_or_null(&lists.op_name[JOB]), list_or_null(&lists.op_name[BASELINE]),
        list_or_null(&lists.slight));
    free(ranks);
    cw_array_free(&lists.to);
    cw_array_free(&lists.diff);
    cw_array_free(&lists.slight);
    for (int which = 0; which < SIDES; which++) {
        cw_array_free(&lists.value[which]);
        cw_array_free(&lists.basis[which]);
        cw_array_free(&lists.op_name[which]);
    }
    return error;
}

static cw_error *write_map(heat_map *map)
{
    CW_TRY(cw_integer_argument(map->request->query, lines_parameter.name, &map->most_lines));
    if (map->most_lines < 1 || map->most_lines > MOST_LINES)
        return cw_error_new(CW_USAGE, "lines must be from 1 to %d", MOST_LINES);
    CW_TRY(fill_sides(map));
    for (int axis = 0; axis < AXES; axis++) {
        for (size_t line = 0; line < map->axes[axis].lines.count; line++)
            CW_TRY(write_line(map, axis, line));
    }
    for (side *s = map->sides; s < map->sides + SIDES; s++) {
        CW_EACH (char *, note, &s->answer.notes)
            CW_TRY(cw_request_note(s->request, "%s", *note));
    }
    return map->hidden
               ? cw_request_note(map->request, "%ld of %ld cells are outside the visible range",
                                 (long)map->hidden, (long)(map->hidden + map->shown))
               : NULL;
}

static cw_error *draw_sides(cw_request *request, side job, side baseline)
{
    heat_map map = {request, .most_lines = DEFAULT_LINES, .sides = {job, baseline},
                    .ranks = CW_MAP(cw_hosted_rank, 1)};
    CW_TRY(cw_read_matrix_options(request, &map.options));
    cw_error *error = write_map(&map);
    for (int i = 0; i < SIDES; i++)
        clear_side(&map.sides[i]);
    for (int i = 0; i < AXES; i++)
        cw_axis_free(&map.axes[i]);
    cw_map_free(&map.ranks);
    cw_matrix_options_free(&map.options);
    return error;
}

static cw_error *draw_job(cw_request *request)
{
    return draw_sides(request, (side){.request = request}, (side){0});
}

static cw_error *draw_difference(cw_request *request)
{
    cw_sides both;
    cw_error *error = cw_sides_open(&both, request, (const char *const[]){NULL});
    if (!error)
        error = draw_sides(request, (side){NULL, &both.job.request, both.job.lacks_calls},
                           (side){NULL, &both.baseline.request, both.baseline.lacks_calls});
    error = error ? error : cw_sides_note_gaps(&both);
    cw_sides_close(&both);
    return error;
}

static const cw_view difference_view = {
    .summary = "the same, with both sides and their difference",
    .opens_two_jobs = true,
    CW_COLUMNS(columns),
    .run = draw_difference,
};

const cw_view cw_heat_map_view = {
    .name = "heat-map",
    .summary = "the matrix folded to fit a picture: hosts on a large job, else ranks",
    .example = "commwatch heat-map llama --value bandwidth --src 0:63 --format json",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &cw_pick_parameter, &cw_value_parameter, &cw_min_parameter,
                  &cw_max_parameter, &cw_by_host_parameter, &cw_inner_parameter, &cw_src_parameter,
                  &cw_dst_parameter, &lines_parameter, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = draw_job,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&difference_view)),
};
