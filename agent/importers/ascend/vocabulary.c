#include "agent/importers/ascend/vocabulary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "agent/importers/decimal.h"
#include "common/memory.h"
#include "proto/op_types.h"

enum {
    SUFFIX_DIGITS = 3,
    ITERATION_BITS = 24,
};

static const struct {
    const char *theirs, *ours;
} links[] = {
    {"ON_CHIP", "local"},      {"LOCAL", "local"}, {"HCCS", "hccs"}, {"HCCS_SW", "hccs"},
    {"PCIE", "pcie"},          {"SIO", "sio"},     {"SDMA", "sdma"}, {"RDMA", "rdma"},
    {"STANDARD_ROCE", "rdma"}, {"ROCE", "rdma"},   {"UB", "ub"},     {"UBoE", "uboe"},
};

typedef struct {
    const char *theirs, *ours;
    int64_t size;
} data_type;

static const data_type data_types[] = {
    {"FP32", "float32", 4},        {"FP16", "float16", 2},        {"BFP16", "bfloat16", 2},
    {"BF16", "bfloat16", 2},       {"FP64", "float64", 8},        {"INT8", "int8", 1},
    {"INT16", "int16", 2},         {"INT32", "int32", 4},         {"INT64", "int64", 8},
    {"INT128", "int128", 16},      {"UINT8", "uint8", 1},         {"UINT16", "uint16", 2},
    {"UINT32", "uint32", 4},       {"UINT64", "uint64", 8},       {"HIF8", "hifloat8", 1},
    {"FP8E4M3", "float8_e4m3", 1}, {"FP8E5M2", "float8_e5m2", 1}, {"FP8E8M0", "float8_e8m0", 1},
};

/* Takes "_<integer>" off the end of `text`. */
static bool take_number(cw_bytes *text, cw_bytes *digits, int64_t *value)
{
    const char *mark = memrchr(text->data, '_', text->size);
    if (!mark)
        return false;
    *digits = (cw_bytes){mark + 1, (size_t)(text->data + text->size - mark - 1)};
    if (strspn(digits->data, "-0123456789") < digits->size ||
        cw_decimal_parse(*digits, value) != CW_DECIMAL_OK)
        return false;
    text->size = (size_t)(mark - text->data);
    return true;
}

/* Returns what comes before the numbers, which are read from the end: a type may have its own. */
static cw_bytes take_numbers(cw_bytes text, cw_ascend_name *name)
{
    cw_bytes digits[3], stems[3], rest = text;
    int64_t values[3];
    size_t count = 0;
    while (count < CW_COUNT(values) && take_number(&rest, &digits[count], &values[count]))
        stems[count++] = rest;
    if (count < 2)
        return rest;
    while (count >= 2 && (digits[count - 1].size != SUFFIX_DIGITS || values[count - 1] < 0))
        count--;
    /* Without a group's digits, the last two numbers still tell which calls are one. */
    if (count < 2) {
        name->index = values[1];
        name->iteration = values[0];
        return rest;
    }
    memcpy(name->suffix, digits[count - 1].data, SUFFIX_DIGITS);
    name->index = values[count - 2];
    name->iteration = count == 3 ? values[0] : CW_NULL;
    return stems[count - 1];
}

static void drop_ending(cw_bytes *text, const char *ending)
{
    size_t size = strlen(ending);
    while (text->size > size && memcmp(text->data + text->size - size, ending, size) == 0)
        text->size -= size;
}

static void spell_type(cw_bytes stem, char type[CW_ASCEND_TYPE_SIZE])
{
    /* These say which unit ran it, and not what it is. */
    drop_ending(&stem, "_");
    drop_ending(&stem, "AicpuKernel");
    drop_ending(&stem, "AivKernel");
    drop_ending(&stem, "_");
    size_t prefix = strlen("hcom");
    if (stem.size > prefix + 1 && (strncasecmp(stem.data, "hcom", prefix) == 0 ||
                                   strncasecmp(stem.data, "hccl", prefix) == 0))
        prefix += stem.data[prefix] == '_';
    else
        prefix = 0;
    size_t size = (size_t)cw_min((int64_t)(stem.size - prefix), CW_ASCEND_TYPE_SIZE - 1);
    memcpy(type, stem.data + prefix, size);
    type[size] = '\0';
    const char *ours = size ? cw_op_type_spelling(type) : "unknown";
    if (ours != type)
        snprintf(type, CW_ASCEND_TYPE_SIZE, "%s", ours);
}

cw_ascend_name cw_ascend_parse_name(const char *text)
{
    const char *at = strrchr(text, '@');
    cw_ascend_name name = {.index = CW_NULL, .iteration = CW_NULL, .hash = at ? at + 1 : NULL};
    name.size = at ? (size_t)(at - text) : strlen(text);
    spell_type(take_numbers((cw_bytes){text, name.size}, &name), name.type);
    return name;
}

/* The index starts again with each profiling cycle, which has other steps, and with each iteration
 * of a compiled graph. */
static int64_t epoch_of(int64_t step, int64_t iteration)
{
    uint64_t high = step == CW_NULL ? 0 : (uint64_t)step + 1;
    return (int64_t)(((high << ITERATION_BITS) + (uint64_t)cw_or(iteration, 1)) & INT64_MAX);
}

void cw_ascend_name_op(cw_op *op, const char *text, int64_t step, cw_symbols *symbols)
{
    cw_ascend_name name = cw_ascend_parse_name(text);
    op->name = cw_symbols_add_bytes(symbols, text, name.size);
    op->type = cw_symbols_add(symbols, name.type);
    op->seq = cw_max(name.index, 0);
    op->step = step;
    op->epoch = epoch_of(step, name.iteration);
    if (name.index < 0 || cw_op_type_is_p2p(cw_op_type_of(op->type)))
        op->flags = cw_or(op->flags, 0) | CW_UNNUMBERED;
}

bool cw_ascend_kernel_communicates(const char *name)
{
    cw_bytes stem = {name, strlen(name)};
    drop_ending(&stem, "AicpuKernel");
    drop_ending(&stem, "AivKernel");
    return name[stem.size] || strncmp(name, "hcom_", strlen("hcom_")) == 0;
}

void cw_ascend_group_hash(const char *id, char hash[CW_ASCEND_HASH_SIZE])
{
    uint32_t high = 0, low = 0;
    for (const unsigned char *at = (const unsigned char *)id; *at; at++) {
        high = high * 29 + *at;
        low = low * 131 + *at;
    }
    snprintf(hash, CW_ASCEND_HASH_SIZE, "%" PRIu64, (uint64_t)high << 32 | low);
}

cw_symbol cw_ascend_group_named(const char *id_or_hash, cw_symbols *symbols)
{
    if (!id_or_hash[strspn(id_or_hash, "0123456789")])
        return cw_symbols_add(symbols, id_or_hash);
    char hash[CW_ASCEND_HASH_SIZE];
    cw_ascend_group_hash(id_or_hash, hash);
    return cw_symbols_add(symbols, hash);
}

static const char *link_named(const char *name)
{
    for (size_t i = 0; name && i < CW_COUNT(links); i++) {
        if (strcasecmp(name, links[i].theirs) == 0)
            return links[i].ours;
    }
    return NULL;
}

const char *cw_ascend_link(const char *link_type, const char *transport)
{
    const char *link = link_named(link_type);
    return link ? link : link_named(transport);
}

bool cw_ascend_is_stated(const char *text)
{
    return text && *text && strcmp(text, "N/A") != 0 && strcmp(text, "INVALID_TYPE") != 0 &&
           strcmp(text, "RESERVED") != 0;
}

static const data_type *data_type_named(const char *name)
{
    for (size_t i = 0; name && i < CW_COUNT(data_types); i++) {
        if (strcasecmp(name, data_types[i].theirs) == 0 || strcmp(name, data_types[i].ours) == 0)
            return &data_types[i];
    }
    return NULL;
}

const char *cw_ascend_dtype(const char *name)
{
    const data_type *known = data_type_named(name);
    return known ? known->ours : cw_ascend_is_stated(name) ? name : NULL;
}

int64_t cw_ascend_bytes(cw_symbol type, int64_t count, const char *dtype, int64_t group_size)
{
    const data_type *element = data_type_named(dtype);
    int64_t shares = 1, bytes;
    switch (cw_op_type_of(type)) {
    case CW_ALL_GATHER:
    case CW_REDUCE_SCATTER:
    case CW_ALLTOALL:
        shares = group_size;
        break;
    case CW_ALLTOALLV: /* One count cannot describe the buffers of these. */
    case CW_BATCH_SEND_RECV:
    case CW_OTHER_TYPE:
        return CW_NULL;
    default:
        break;
    }
    if (!element || count < 0 || shares < 1 ||
        __builtin_mul_overflow(count, element->size, &bytes) ||
        __builtin_mul_overflow(bytes, shares, &bytes))
        return CW_NULL;
    return bytes;
}
