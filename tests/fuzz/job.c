/* Blocks that decode well and say absurd things. Changing a block's bytes seldom gives those, so
 * the input is a plan: which simulated job to take, how to falsify it, and how to send it. */
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/store.h"
#include "tests/fuzz/tools.h"

typedef struct {
    uint8_t shape[3];
    uint8_t origins; /* Of the two deliveries. */
    uint8_t second;  /* Which share of the records comes only with the second. */
    uint8_t filters[2];
    uint8_t style;
} plan;

typedef struct {
    uint8_t kind, field;
    uint8_t first[2]; /* The first record that it changes, */
    uint8_t reach;    /* and which others. */
    uint8_t action;
    uint8_t how, detail; /* As for cw_fuzz_number(). */
} edit;

enum {
    MOST_RECORDS = 4096, /* Of one kind, past which none is copied. */
    SEEDS = 32,
};

static const char *const words[] = {
    "all_reduce", "all_gather", "reduce_scatter",
    "alltoall",   "alltoallv",  "broadcast",
    "reduce",     "gather",     "scatter",
    "barrier",    "send",       "recv",
    "",           "rdma",       "nvlink",
    "local",      "world",      "batch_send_recv",
    "tp",         "pp",         "dp",
    "ep",         "a=b\n=\nc",  "%s\x1b[2J\xe4\xb8\xad",
};

static void change(cw_records *records, const cw_schema *schema, int64_t *row, const edit *e)
{
    size_t f = 1 + e->field % (schema->field_count - 1); /* Never the position. */
    int64_t old = row[f];
    if (schema->fields[f].type == CW_FIELD_SYMBOL)
        row[f] = e->how % 8 ? cw_symbols_add(&records->symbols, words[e->detail % CW_COUNT(words)])
                            : CW_NULL;
    else if (strcmp(schema->fields[f].name, "flags") == 0 && e->how % 4)
        row[f] = cw_or(old, 0) ^ INT64_C(1) << e->detail % 20;
    else
        row[f] = cw_fuzz_number(old, e->how, e->detail);
    /* A start that moves alone would mostly pass its end, and the record be refused. */
    bool has_end = f + 1 < schema->field_count && schema->fields[f + 1].base;
    if (has_end && e->action & 4 && row[f + 1] != CW_NULL)
        row[f + 1] = (int64_t)((uint64_t)row[f + 1] + (uint64_t)row[f] - (uint64_t)old);
}

static void apply(cw_records *records, const edit *e)
{
    static const size_t reaches[] = {1, 1, 2, 8, 64, MOST_RECORDS};
    cw_kind kind = e->kind % 16 < CW_KIND_COUNT ? e->kind % 16 : CW_OP;
    const cw_schema *schema = cw_kind_schema(kind);
    size_t count = records->of[kind].count, left = reaches[e->reach % CW_COUNT(reaches)];
    size_t first = count ? (size_t)(e->first[0] << 8 | e->first[1]) % count : 0;
    int64_t rank = count && e->action & 8 ? cw_records_at(records, kind, first)->rank : CW_NULL;
    for (size_t i = 0; i < count && left; i++) {
        cw_record *record = cw_records_at(records, kind, (first + i) % count);
        if (rank != CW_NULL && record->rank != rank)
            continue;
        left--;
        if (e->action % 4 == 0 && records->of[kind].count < MOST_RECORDS) {
            cw_record *copy = cw_records_add(records, kind);
            record = memcpy(copy, cw_records_at(records, kind, (first + i) % count),
                            cw_row_size(schema));
        }
        change(records, schema, (int64_t *)record, e);
    }
}

static void deliver(const cw_records *all, const char *job, const plan *p, bool is_second)
{
    static const cw_origin origins[] = {CW_ORIGIN_FILE,     CW_ORIGIN_LIBRARY, CW_ORIGIN_TRACE,
                                        CW_ORIGIN_RECORDER, CW_ORIGIN_SUMMARY, CW_ORIGIN_INSPECTOR};
    static uint64_t sources;
    size_t other = is_second && p->origins > 192 ? p->origins / 8 : 0;
    cw_uplink_source source = {++sources, job, "launch",
                               origins[(p->origins + other) % CW_COUNT(origins)]};
    source.incarnation = source.origin == CW_ORIGIN_LIBRARY;
    cw_records stored = {0}, live = {0};
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0, count = all->of[kind].count; i < count; i++) {
            const void *record = cw_records_at(all, kind, p->second % 2 ? count - 1 - i : i);
            bool is_live =
                source.incarnation && (kind == CW_PROGRESS || kind == CW_LOSS ||
                                       (kind == CW_OP && ((cw_op *)record)->end_ns == CW_NULL));
            if (is_second == (i * 256 < count * p->second))
                cw_records_copy(is_live ? &live : &stored, kind, record, &all->symbols);
        }
    }
    cw_fuzz_send(&(cw_uplink_batch){&source, .records = &stored});
    if (cw_records_count(&live))
        cw_fuzz_send(&(cw_uplink_batch){&source, .records = &live, .snapshot = 1});
    cw_records_free(&stored);
    cw_records_free(&live);
}

void cw_fuzz_job(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    static const cw_argument filters[] = {
        {"step", "1"},    {"step", "2:20"}, {"rank", "1"},         {"op", "all_reduce"},
        {"op", "send"},   {"by", "rank"},   {"by", "step"},        {"by", "host"},
        {"pick", "top1"}, {"inner", "1"},   {"format", "chrome"},  {"group", "world"},
        {"longest", "3"}, {"since", "1h"},  {"subject", "node-0"},
    };
    static unsigned jobs;
    (void)target;
    if (size < sizeof(plan))
        return;
    const plan *p = (const plan *)data;
    cw_records records = cw_fuzz_sample((uint64_t)(p->shape[2] << 16 | p->shape[1] << 8 | *data));
    for (size_t at = sizeof *p; at + sizeof(edit) <= size; at += sizeof(edit))
        apply(&records, (const edit *)(data + at));

    cw_fuzz_store_turn();
    char *job = cw_format("job-%u", jobs++);
    deliver(&records, job, p, false);
    cw_fuzz_ask(&(cw_query){"incidents", &(cw_argument){"job", job}, 1, true}, p->style);
    deliver(&records, job, p, true);
    cw_argument filter[2];
    size_t count = 0;
    for (size_t i = 0; i < CW_COUNT(filter); i++) {
        if (p->filters[i] < 128)
            filter[count++] = filters[p->filters[i] % CW_COUNT(filters)];
    }
    cw_fuzz_ask_all(job, filter, count, p->style);
    free(job);
    cw_records_free(&records);
}

bool cw_fuzz_job_seed(size_t index, cw_array *bytes)
{
    cw_fuzz_noise(index, sizeof(plan) + index * 4 * sizeof(edit), bytes);
    return index < SEEDS;
}
