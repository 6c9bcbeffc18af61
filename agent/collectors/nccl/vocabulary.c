#include "agent/collectors/nccl/vocabulary.h"

#include "agent/collectors/text.h"

#define MOST_ELEMENTS (UINT64_C(1) << 48)

typedef struct {
    const char *word; /* NCCL's. */
    const char *ours;
    commwatch_name type; /* Of a function. */
    int64_t size;        /* Of a data type. */
    commwatch_name name; /* Stands for `ours`. */
} entry;

/* Each table has its most usual words first. */
static entry functions[] = {
    {"AllReduce", "ncclAllReduce", .type = COMMWATCH_ALL_REDUCE},
    {"AllGather", "ncclAllGather", .type = COMMWATCH_ALL_GATHER},
    {"ReduceScatter", "ncclReduceScatter", .type = COMMWATCH_REDUCE_SCATTER},
    {"Broadcast", "ncclBroadcast", .type = COMMWATCH_BROADCAST},
    {"Reduce", "ncclReduce", .type = COMMWATCH_REDUCE},
    {"AlltoAll", "ncclAlltoAll", .type = COMMWATCH_ALLTOALL},
    {"Gather", "ncclGather", .type = COMMWATCH_GATHER},
    {"Scatter", "ncclScatter", .type = COMMWATCH_SCATTER},
};

static entry messages[] = {
    {"Send", "ncclSend", .type = COMMWATCH_SEND},
    {"Recv", "ncclRecv", .type = COMMWATCH_RECV},
};

static entry dtypes[] = {
    {"ncclBfloat16", "bfloat16", .size = 2},
    {"ncclFloat32", "float32", .size = 4},
    {"ncclInt8", "int8", .size = 1},
    {"ncclFloat16", "float16", .size = 2},
    {"ncclInt64", "int64", .size = 8},
    {"ncclInt32", "int32", .size = 4},
    {"ncclFloat64", "float64", .size = 8},
    {"Unknown", "uint8", .size = 1}, /* The one type that NCCL has no word for. */
    {"ncclUint8", "uint8", .size = 1},
    {"ncclUint32", "uint32", .size = 4},
    {"ncclUint64", "uint64", .size = 8},
    {"ncclFloat8e4m3", "float8_e4m3", .size = 1},
    {"ncclFloat8e5m2", "float8_e5m2", .size = 1},
};

static entry algorithms[] = {
    {"RING", .ours = "RING"},
    {"TREE", .ours = "TREE"},
    {"NVLS", .ours = "NVLS"},
    {"NVLS_TREE", .ours = "NVLS_TREE"},
    {"PAT", .ours = "PAT"},
    {"COLLNET_DIRECT", .ours = "COLLNET_DIRECT"},
    {"COLLNET_CHAIN", .ours = "COLLNET_CHAIN"},
};

static struct {
    const char *subject, *text;
    commwatch_name subject_name, text_name;
} notes[CW_NOTE_COUNT] = {
    [CW_NOTE_SLIPPED] = {"stamps", .text = "NCCL gave some operations the GPU times of others, as "
                                           "it does after an all-to-all up to 2.30; those are left "
                                           "out"},
    [CW_NOTE_UNSWEPT] = {"thread", .text = "the plugin could not start its thread, so an event "
                                           "that NCCL loses leaves its operation pending"},
    [CW_NOTE_UNREPORTED] = {"channels", .text = "NCCL did not report the end of some operations; "
                                                "they count as dropped"},
};

static void name_all(entry *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table[i].name = commwatch_name_of(table[i].ours);
}

void cw_vocabulary_init(void)
{
    name_all(functions, CW_LENGTH(functions));
    name_all(messages, CW_LENGTH(messages));
    name_all(dtypes, CW_LENGTH(dtypes));
    name_all(algorithms, CW_LENGTH(algorithms));
    for (size_t i = 0; i < CW_NOTE_COUNT; i++) {
        notes[i].subject_name = commwatch_name_of(notes[i].subject);
        notes[i].text_name = commwatch_name_of(notes[i].text);
    }
}

/* Most words differ in their first bytes, which is sooner than strcmp() is reached. */
static bool is_same(const char *a, const char *b)
{
    for (; *a == *b; a++, b++) {
        if (!*a)
            return true;
    }
    return false;
}

static const entry *find(const entry *table, size_t count, const char *word)
{
    static const entry unknown = {.type = COMMWATCH_OTHER};
    for (size_t i = 0; word && i < count; i++) {
        if (is_same(table[i].word, word))
            return &table[i];
    }
    return &unknown;
}

#define FIND(table, word) find(table, CW_LENGTH(table), word)

static void describe_data(commwatch_op *op, const char *dtype, size_t count, int64_t shares)
{
    const entry *found = FIND(dtypes, dtype);
    int64_t elements;
    if (!found->size || count >= MOST_ELEMENTS ||
        __builtin_mul_overflow((int64_t)count, shares, &elements) ||
        __builtin_mul_overflow(elements, found->size, &op->bytes)) {
        op->bytes = COMMWATCH_UNKNOWN;
        return;
    }
    op->dtype = found->name;
    op->count = elements;
}

void cw_describe_collective(commwatch_op *op, const cw_nccl_collective *collective, int size)
{
    const entry *function = FIND(functions, collective->function);
    commwatch_name type = function->type;
    op->type = type;
    op->name = function->name;
    op->algorithm = FIND(algorithms, collective->algorithm)->name;
    op->peer = collective->root;
    op->seq = (int64_t)(collective->seq & INT64_MAX);
    /* Unknown functions are numbered apart by NCCL, and have one type here. */
    op->flags =
        type == COMMWATCH_OTHER ? COMMWATCH_UNNUMBERED : COMMWATCH_HAS_SEQ | COMMWATCH_SEQ_BY_TYPE;
    bool counts_share = type == COMMWATCH_ALL_GATHER || type == COMMWATCH_REDUCE_SCATTER ||
                        type == COMMWATCH_ALLTOALL;
    describe_data(op, collective->dtype, collective->count, counts_share ? size : 1);
    /* NCCL has rewritten these two to bytes, so the type is not the caller's. */
    if (type == COMMWATCH_ALL_GATHER || type == COMMWATCH_BROADCAST)
        op->dtype = 0;
}

void cw_describe_message(commwatch_op *op, const cw_nccl_message *message)
{
    const entry *function = FIND(messages, message->function);
    op->type = function->type;
    op->name = function->name;
    op->peer = message->peer;
    describe_data(op, message->dtype, message->count, 1);
}

void cw_nccl_add_note(commwatch_rank *rank, cw_nccl_note note)
{
    commwatch_note(rank, notes[note].subject_name, notes[note].text_name);
}
