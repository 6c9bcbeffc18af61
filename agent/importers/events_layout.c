#include "agent/importers/events_layout.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "common/memory.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *const cw_line_type_names[] = {
    "op",   "transfer",  "compute",  "step",    "rank",     "group", "member", "wait",
    "task", "heartbeat", "progress", "counter", "reported", "loss",  "route",  NULL,
};

static const cw_kind line_kinds[CW_LINE_UNKNOWN] = {
    CW_OP,   CW_TASK,     CW_COMPUTE,  CW_STEP,    CW_PROCESS,  CW_MEMBER, CW_MEMBER, CW_TASK,
    CW_TASK, CW_PROGRESS, CW_PROGRESS, CW_COUNTER, CW_REPORTED, CW_LOSS,   CW_ROUTE,
};

/* The fields, by their names in the schemas, that are not just a number or text. Words are in the
 * order of their enum's values or bits. */
static const struct {
    const char *name;
    cw_events_style style;
    const char *const *words;
} styles[] = {
    {"incarnation", CW_AS_ID, NULL},
    {"source", CW_AS_ID, NULL},
    {"space", CW_AS_WORD, WORDS("group", "function", "pair")},
    {"kind", CW_AS_WORD, WORDS("transfer", "wait", "other")},
    {"liveness", CW_AS_WORD, WORDS("alive", "exited", "died", "stopped")},
    {"covers", CW_AS_WORD_LIST, WORDS("collectives", "p2p", "transfers", "compute", "steps")},
    {"flags", CW_AS_FLAG,
     WORDS("end_unobserved", "not_synchronising", "peer_is_local", "unnumbered", "states_retries",
           "relayed", "retried", "on_main_plane", "summed", "not_started", "dumped",
           "outside_library", "untimed", "unplaced", "inside_library", "counts_all_groups", "total",
           "aborted", "crashed", "run_by_host", "rounded", "killed", "not_killed")},
    {"style", CW_AS_WORD, WORDS("total", "hit_rate", "gauge", "throughput", "memory")},
    {"form", CW_AS_WORD, WORDS("kernel", "window", "unseen", "sample")},
    {"part", CW_AS_WORD, WORDS("member", "ring", "parent", "child", "connection")},
    {"metric", CW_AS_WORD,
     WORDS("computing", "communication", "overlapped", "free", "stage", "bubble", "preparing",
           "cell", "pick", "op_stats")},
    {"versions", CW_AS_PAIRS, NULL},
    {"settings", CW_AS_PAIRS, NULL},
    {"notes", CW_AS_PAIRS, NULL},
    {"role", CW_AS_LABEL, WORDS("tp", "dp", "pp", "ep", "cp", "world")},
    {"link", CW_AS_LABEL,
     WORDS("nvlink", "hccs", "sio", "pcie", "shm", "rdma", "tcp", "local", "sdma", "p2p")},
    {"op", CW_AS_OP_TYPE, NULL},
    {"device", CW_AS_DEVICE, NULL},
};

static const char *const essential_keys[] = {
    "rank", "group", "seq", "op", "peer", "bytes", "step", "link", "start_ns", "end_ns",
};

static cw_events_layout layouts[CW_KIND_COUNT];

static void append(cw_events_layout *layout, cw_events_field field)
{
    assert(layout->count < CW_EVENTS_MAX_FIELDS);
    field.key_size = strlen(field.key);
    for (size_t i = 0; i < CW_COUNT(essential_keys); i++)
        field.essential |= strcmp(field.key, essential_keys[i]) == 0;
    layout->fields[layout->count++] = field;
}

static void append_flags(cw_events_layout *layout, size_t index, const char *const *names)
{
    int64_t bit = 1;
    for (; *names; names++, bit <<= 1)
        append(layout, (cw_events_field){*names, .index = index, CW_AS_FLAG, .mask = bit});
    append(layout,
           (cw_events_field){"other_flags", .index = index, CW_AS_OTHER_BITS, .mask = ~(bit - 1)});
}

static void append_field(cw_events_layout *layout, const cw_schema *schema, size_t index)
{
    const cw_field *source = &schema->fields[index];
    cw_events_field field = {source->name, .index = index};
    field.style = source->type == CW_FIELD_SYMBOL ? CW_AS_TEXT
                  : source->type == CW_FIELD_REAL ? CW_AS_REAL
                                                  : CW_AS_INT;
    for (size_t i = 0; i < CW_COUNT(styles); i++) {
        if (strcmp(styles[i].name, source->name) == 0) {
            field.style = styles[i].style;
            field.words = styles[i].words;
        }
    }
    if (field.style == CW_AS_FLAG)
        append_flags(layout, index, field.words);
    else
        append(layout, field);
}

/* The rank comes first and the times last. A record without an end has a time, not a start. */
static void lay_out(cw_events_layout *layout, cw_kind kind)
{
    const cw_schema *schema = cw_kind_schema(kind);
    size_t start = offsetof(cw_record, start_ns) / sizeof(int64_t), end = start + 1;
    bool has_end = schema->fields[end].base;

    append_field(layout, schema, offsetof(cw_record, rank) / sizeof(int64_t));
    for (size_t i = end + has_end; i < schema->field_count; i++)
        append_field(layout, schema, i);
    append(layout, (cw_events_field){has_end ? "start_ns" : "time_ns", .index = start,
                                     .essential = kind == CW_PROGRESS});
    if (has_end)
        append_field(layout, schema, end);
}

static void lay_out_all(void)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        lay_out(&layouts[kind], (cw_kind)kind);
}

const cw_events_layout *cw_events_layout_of(cw_kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, lay_out_all);
    return &layouts[kind];
}

cw_kind cw_line_type_kind(cw_line_type type)
{
    return line_kinds[type];
}

cw_line_type cw_line_type_of(cw_kind kind, const void *record)
{
    if (kind == CW_MEMBER)
        return CW_LINE_MEMBER;
    if (kind == CW_PROGRESS && ((const cw_progress *)record)->group != CW_NULL)
        return CW_LINE_PROGRESS;
    if (kind == CW_TASK) {
        int64_t task = cw_or(((const cw_task *)record)->kind, CW_TASK_TRANSFER);
        if (task != CW_TASK_TRANSFER)
            return task == CW_TASK_WAIT ? CW_LINE_WAIT : CW_LINE_TASK;
    }
    int type = 0;
    while (type < CW_LINE_UNKNOWN && line_kinds[type] != kind)
        type++;
    assert(type < CW_LINE_UNKNOWN);
    return (cw_line_type)type;
}

int64_t cw_repeated_rank(const cw_array *members)
{
    cw_map seen = CW_MAP(int64_t, 1);
    int64_t repeated = CW_NULL;
    CW_EACH (const cw_member, member, members) {
        bool added;
        cw_map_insert(&seen, &member->rank, &added);
        if (!added)
            repeated = member->rank;
    }
    cw_map_free(&seen);
    return repeated;
}
