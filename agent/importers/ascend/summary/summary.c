#include "agent/importers/ascend/summary/summary.h"

#include <stdio.h>
#include <string.h>

#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/decimal.h"
#include "common/memory.h"

/* The operators that a label's picks name, by rank, step, group, label and peer. */
typedef struct {
    int64_t key[5];
    cw_symbol type;
} labelled_type;

/* Where the rank sends from in a group. */
typedef struct {
    cw_symbol group;
    int64_t place;
} source;

static int64_t integer_of(const char *text)
{
    return cw_decimal_scaled((cw_bytes){text, strlen(text)}, 0);
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

int64_t cw_summary_step(const char *text)
{
    const char *number = text ? after(text, "step") : NULL;
    return text ? integer_of(number ? number : text) : CW_NULL;
}

bool cw_summary_is_total(const char *name)
{
    return after(name, "Total ") != NULL;
}

static cw_symbol group_of(cw_ascend_reading *reading, const cw_summary_key *key,
                          const char *op_name)
{
    const char *at = strrchr(key->name, '@');
    const char *hash = key->hash && *key->hash ? key->hash : at ? at + 1 : "";
    if (*hash)
        return cw_ascend_group_named(hash, reading->symbols);
    cw_ascend_name name = cw_ascend_parse_name(op_name && *op_name ? op_name : key->name);
    return *name.suffix ? cw_ascend_group_by_suffix(reading, name.suffix)
                        : cw_symbols_add(reading->symbols, "unknown");
}

static const char *link_of(const char *name)
{
    const char *link = cw_ascend_link(name, NULL);
    return link || !cw_ascend_is_stated(name) ? link : name;
}

bool cw_summary_add_op(cw_ascend_reading *reading, const cw_summary_key *key,
                       const cw_summary_times *times, cw_summary_op *added)
{
    if (times->start_ns == CW_NULL || times->elapsed_ns < 0) {
        cw_ascend_skip(reading, reading->files, "%.200s has no usable start or elapsed time",
                       key->name);
        return false;
    }
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    cw_ascend_name_op(&op, key->name, key->step, reading->symbols);
    op.rank = key->rank;
    op.group = group_of(reading, key, NULL);
    op.start_ns = times->start_ns;
    op.end_ns = cw_sum(times->start_ns, times->elapsed_ns);
    op.transit_ns = times->transit_ns;
    op.wait_ns = times->wait_ns;
    op.sync_ns = times->sync_ns;
    cw_ascend_add(reading, CW_OP, &op);
    *added = (cw_summary_op){op.rank, op.start_ns, op.seq, op.group, .type = op.type};
    return true;
}

static void add_task(cw_ascend_reading *reading, const cw_summary_op *op, const char *link,
                     cw_summary_amount amount, int64_t count)
{
    cw_task task;
    cw_row_clear(cw_kind_schema(CW_TASK), &task);
    task.rank = op->rank;
    task.start_ns = op->start_ns;
    task.end_ns = amount.time_ns == CW_NULL ? CW_NULL : cw_sum(op->start_ns, amount.time_ns);
    task.group = op->group;
    task.seq = op->seq;
    task.type = op->type;
    task.flags = CW_SUMMED;
    task.link = cw_symbols_add(reading->symbols, link);
    task.bytes = amount.bytes;
    task.count = count;
    cw_ascend_add(reading, CW_TASK, &task);
}

void cw_summary_add_traffic(cw_ascend_reading *reading, cw_summary_op *op, const char *vendor_link,
                            cw_summary_amount total, int64_t size, int64_t count, int64_t time_ns)
{
    static const char *const sdma_links[CW_SUMMARY_SDMA_LINKS] = {"hccs", "pcie", "sio"};
    if (total.bytes <= 0 && total.time_ns <= 0 && count <= 0)
        return;
    const char *link = link_of(vendor_link);
    if (link && strcmp(link, "sdma") == 0) {
        op->sdma = total;
        return;
    }
    for (size_t i = 0; link && i < CW_COUNT(sdma_links); i++) {
        if (strcmp(link, sdma_links[i]) == 0)
            op->sdma_links[i] = total;
    }
    cw_summary_amount packets = {.time_ns = time_ns};
    if (count <= 0 || size < 0 || __builtin_mul_overflow(size, count, &packets.bytes)) {
        add_task(reading, op, link, total, CW_NULL);
        return;
    }
    /* The first files counted packets without timing them. */
    if (time_ns == CW_NULL && total.time_ns >= 0 && packets.bytes <= total.bytes && total.bytes)
        packets.time_ns = (int64_t)((__int128)total.time_ns * packets.bytes / total.bytes);
    add_task(reading, op, link, packets, count);
}

void cw_summary_end_op(cw_ascend_reading *reading, const cw_summary_op *op)
{
    cw_summary_amount rest = op->sdma;
    for (size_t i = 0; i < CW_SUMMARY_SDMA_LINKS; i++) {
        rest.bytes = cw_minus(rest.bytes, op->sdma_links[i].bytes);
        rest.time_ns = cw_minus(rest.time_ns, op->sdma_links[i].time_ns);
    }
    /* Each of the sizes was rounded to a byte. */
    if (rest.bytes > (rest.bytes == op->sdma.bytes ? 0 : CW_SUMMARY_SDMA_LINKS))
        add_task(reading, op, "sdma", (cw_summary_amount){rest.bytes, cw_max(rest.time_ns, 0)},
                 CW_NULL);
}

void cw_summary_add_step(cw_ascend_reading *reading, int64_t rank, int64_t step,
                         const int64_t times_ns[CW_SUMMARY_STEP_TIMES])
{
    cw_reported figure;
    cw_row_clear(cw_kind_schema(CW_REPORTED), &figure);
    figure.rank = rank;
    figure.step = step;
    for (figure.metric = 0; figure.metric < CW_SUMMARY_STEP_TIMES; figure.metric++) {
        figure.total_ns = times_ns[figure.metric];
        if (figure.total_ns != CW_NULL)
            cw_ascend_add(reading, CW_REPORTED, &figure);
    }
}

cw_summary_matrix cw_summary_begin_matrix(cw_ascend_reading *reading, bool is_merged)
{
    return (cw_summary_matrix){reading, is_merged, .types = CW_MAP(labelled_type, 5),
                               .sources = CW_MAP(source, 1)};
}

/* Takes apart a label such as "allreduce-bottom2@123". False for an operator's name. */
static bool read_label(const char *name, cw_symbols *symbols, cw_reported *figure)
{
    char label[CW_ASCEND_TYPE_SIZE];
    size_t size = strcspn(name, "@");
    const char *last_dash = memrchr(name, '-', size), *number;
    if (!last_dash || size >= sizeof label)
        return false;
    memcpy(label, name, size);
    label[size] = label[last_dash - name] = '\0';
    const char *pick = label + (last_dash - name) + 1;
    if ((number = after(pick, "top")))
        figure->place = integer_of(number);
    else if ((number = after(pick, "bottom")))
        figure->place = cw_minus(0, integer_of(number));
    else if (strcmp(pick, "middle") == 0)
        figure->place = 0;
    else if (strcmp(pick, "total") != 0)
        return false;
    figure->metric = strcmp(pick, "total") == 0 ? CW_METRIC_CELL : CW_METRIC_PICK;
    cw_ascend_name parsed = cw_ascend_parse_name(label);
    figure->type = cw_symbols_add(symbols, parsed.type);
    return true;
}

static void name_operation(cw_reported *figure, const char *text, cw_symbols *symbols)
{
    cw_ascend_name name = cw_ascend_parse_name(text);
    figure->name = cw_symbols_add_bytes(symbols, text, name.size);
    figure->type = cw_symbols_add(symbols, name.type);
}

static labelled_type key_of(const cw_reported *figure)
{
    return (labelled_type){
        .key = {figure->rank, figure->step, figure->group, figure->type, figure->peer}};
}

/* The vendor labels reduceScatter "reduce" and alltoallv "alltoall". Its picks show which it was,
 * unless they disagree. */
static void note_pick(cw_summary_matrix *matrix, cw_reported *figure, const char *op_name)
{
    labelled_type key = key_of(figure);
    cw_reported named = *figure;
    name_operation(&named, op_name, matrix->reading->symbols);
    figure->name = named.name;
    bool added;
    labelled_type *known = cw_map_insert(&matrix->types, &key, &added);
    known->type = added || known->type == named.type ? named.type : figure->type;
}

static void note_places(cw_summary_matrix *matrix, cw_symbol group, const cw_summary_cell *cell)
{
    bool added;
    source *known = cw_map_insert(&matrix->sources, &group, &added);
    if (added || cell->src == cell->dst)
        known->place = cell->src;
    cw_ascend_member(matrix->reading, group, CW_NULL, cw_max(cell->src, cell->dst) + 1);
}

void cw_summary_add_cell(cw_summary_matrix *matrix, const cw_summary_key *key,
                         const cw_summary_cell *given)
{
    cw_ascend_reading *reading = matrix->reading;
    cw_summary_cell cell = *given;
    cell.dst = cell.dst == CW_ASCEND_NONE ? cell.src : cell.dst;
    if (cell.src == CW_ASCEND_NONE)
        return;
    if (cell.src < 0 || cell.dst < 0 || cw_max(cell.src, cell.dst) >= CW_MAX_RANKS) {
        cw_ascend_skip(reading, reading->files, "a cell of %.200s has no usable ranks", key->name);
        return;
    }
    cw_reported figure;
    cw_row_clear(cw_kind_schema(CW_REPORTED), &figure);
    figure.rank = matrix->is_merged ? cell.src : CW_NULL;
    figure.step = key->step;
    figure.group = group_of(reading, key, cell.op_name);
    figure.peer = cell.dst;
    figure.flags = matrix->is_merged ? CW_NULL : CW_PEER_IS_LOCAL;
    figure.link = cw_symbols_add(reading->symbols, link_of(cell.link));
    figure.bytes = cell.amount.bytes;
    figure.total_ns = cell.amount.time_ns;
    if (!matrix->is_merged)
        note_places(matrix, figure.group, &cell);
    if (!read_label(key->name, reading->symbols, &figure)) {
        figure.metric = CW_METRIC_CELL;
        name_operation(&figure, key->name, reading->symbols);
        cw_ascend_add(reading, CW_REPORTED, &figure);
        return;
    }
    if (figure.metric == CW_METRIC_PICK && cell.op_name && *cell.op_name)
        note_pick(matrix, &figure, cell.op_name);
    *CW_PUSH(&matrix->labelled, cw_reported) = figure;
}

void cw_summary_end_matrix(cw_summary_matrix *matrix)
{
    CW_EACH (cw_reported, figure, &matrix->labelled) {
        labelled_type key = key_of(figure);
        const labelled_type *known = cw_map_find(&matrix->types, &key);
        figure->type = known ? known->type : figure->type;
        cw_ascend_add(matrix->reading, CW_REPORTED, figure);
    }
    CW_EACH (const source, each, &matrix->sources.items)
        cw_ascend_member(matrix->reading, each->group, each->place, CW_NULL);
    cw_array_free(&matrix->labelled);
    cw_map_free(&matrix->types);
    cw_map_free(&matrix->sources);
}
