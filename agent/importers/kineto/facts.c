#include "agent/importers/kineto/facts.h"

#include <stdio.h>

#include "agent/importers/recorder/vocabulary.h"
#include "common/memory.h"
#include "proto/op_types.h"

enum {
    MAX_NAME_SIZE = 128,
    FACT_COUNT = sizeof(cw_facts) / sizeof(int64_t),
    PEER_INPUT = 2, /* Of c10d::send and c10d::recv_. */
};

/* Shapes name their types as C++ does. */
static const struct {
    const char *cpp, *torch;
} cpp_types[] = {
    {"float", "Float"},
    {"double", "Double"},
    {"long int", "Long"},
    {"long", "Long"},
    {"long long", "Long"},
    {"int", "Int"},
    {"short int", "Short"},
    {"short", "Short"},
    {"signed char", "Char"},
    {"unsigned char", "Byte"},
    {"bool", "Bool"},
    {"c10::complex<float>", "ComplexFloat"},
    {"c10::complex<double>", "ComplexDouble"},
};

cw_facts cw_no_facts(void)
{
    cw_facts facts;
    for (size_t i = 0; i < FACT_COUNT; i++)
        ((int64_t *)&facts)[i] = CW_NULL;
    return facts;
}

void cw_facts_fill(cw_facts *facts, const cw_facts *more)
{
    for (size_t i = 0; i < FACT_COUNT; i++)
        ((int64_t *)facts)[i] = cw_or(((int64_t *)facts)[i], ((const int64_t *)more)[i]);
}

static void set_dtype(cw_facts *facts, cw_bytes name, cw_symbols *symbols)
{
    if (!name.size || cw_bytes_are(name, "TensorList"))
        return;
    char text[MAX_NAME_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)name.size, name.data);
    const char *torch = text + (cw_bytes_begin(name, "c10::") ? strlen("c10::") : 0);
    for (size_t i = 0; i < CW_COUNT(cpp_types); i++)
        torch = cw_bytes_are(name, cpp_types[i].cpp) ? cpp_types[i].torch : torch;
    facts->dtype = cw_symbols_add(symbols, cw_recorded_dtype(torch, &facts->element_size));
}

/* An operator's name is the call's, between a namespace and perhaps an underscore. */
static cw_recorded_call call_named(cw_bytes name, cw_symbols *symbols)
{
    const char *colon = memrchr(name.data, ':', name.size), *start = colon ? colon + 1 : name.data;
    size_t size = name.size - (size_t)(start - name.data);
    char text[MAX_NAME_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)(size - (size && start[size - 1] == '_')), start);
    return cw_recorded_call_of(text, symbols);
}

static int64_t count_of(cw_op_type type, int64_t in, int64_t out)
{
    if (type == CW_GATHER || type == CW_SCATTER || type == CW_RECV)
        return in <= 0 || (out > 0 && out < in) ? out : in;
    return type == CW_ALL_GATHER ? out : in;
}

cw_facts cw_facts_of_record(cw_bytes args, bool is_lenient, cw_symbols *symbols)
{
    enum {
        NAME,
        IN,
        OUT,
        DTYPE,
        SEQ,
        SOURCE,
        DESTINATION,
        SPLITS,
        GROUP,
        DESCRIPTION,
        UID,
        SIZE,
        RANKS,
        START,
        STRIDE,
        KEYS
    };
    static const cw_bytes keys[KEYS] = {
        [NAME] = CW_LITERAL("Collective name"),
        [IN] = CW_LITERAL("In msg nelems"),
        [OUT] = CW_LITERAL("Out msg nelems"),
        [DTYPE] = CW_LITERAL("dtype"),
        [SEQ] = CW_LITERAL("Seq"),
        [SOURCE] = CW_LITERAL("Src Rank"),
        [DESTINATION] = CW_LITERAL("Dst Rank"),
        [SPLITS] = CW_LITERAL("In split size"),
        [GROUP] = CW_LITERAL("Process Group Name"),
        [DESCRIPTION] = CW_LITERAL("Process Group Description"),
        [UID] = CW_LITERAL("Process Group ID"),
        [SIZE] = CW_LITERAL("Group size"),
        [RANKS] = CW_LITERAL("Process Group Ranks"),
        [START] = CW_LITERAL("Global rank start"),
        [STRIDE] = CW_LITERAL("Global rank stride"),
    };
    cw_bytes values[KEYS];
    cw_fields_of(args, is_lenient, keys, KEYS, values);
    cw_facts facts = cw_no_facts();
    if (!values[NAME].size)
        return facts;
    facts.type = call_named(values[NAME], symbols).type;
    cw_op_type type = cw_op_type_of(facts.type);
    facts.count = count_of(type, cw_natural_from(values[IN]), cw_natural_from(values[OUT]));
    facts.is_share = facts.count == CW_NULL ? CW_NULL : 0;
    set_dtype(&facts, values[DTYPE], symbols);
    facts.seq = cw_natural_from(values[SEQ]);
    if (type == CW_SEND || type == CW_RECV)
        facts.peer = cw_natural_from(values[type == CW_SEND ? DESTINATION : SOURCE]);
    if (type == CW_ALLTOALL || type == CW_ALLTOALLV)
        facts.splits = cw_symbol_from(values[SPLITS], symbols);
    facts.group = cw_symbol_from(values[GROUP], symbols);
    facts.description = cw_symbol_from(values[DESCRIPTION], symbols);
    facts.group_uid = cw_natural_from(values[UID]);
    facts.group_size = cw_natural_from(values[SIZE]);
    facts.ranks = cw_symbol_from(values[RANKS], symbols);
    facts.first_rank = cw_natural_from(values[START]);
    facts.rank_stride = cw_natural_from(values[STRIDE]);
    return facts;
}

/* A list of tensors has a list of shapes, or in older releases an empty one, as a scalar has. */
static int64_t elements_in(cw_bytes shape, cw_bytes type)
{
    bool is_list = cw_bytes_are(type, "TensorList");
    int64_t count = !type.size || is_list || cw_bytes_are(type, "Scalar") ? CW_NULL : 1;
    cw_scanner items = cw_items_of(shape);
    for (cw_bytes item; cw_scan_item(&items, &item);) {
        int64_t length =
            is_list ? elements_in(item, (cw_bytes)CW_LITERAL("Tensor")) : cw_natural_from(item);
        if (length == CW_NULL)
            return CW_NULL;
        count = is_list ? cw_sum(count, length) : cw_recorded_product(count, length);
    }
    return count;
}

/* c10d's operators put the output first. For two of them the two sizes give the group's. */
static void set_sizes(cw_facts *facts, cw_bytes name, cw_bytes shapes, cw_bytes types)
{
    cw_op_type type = cw_op_type_of(facts->type);
    int64_t first = elements_in(cw_item_at(shapes, 0), cw_item_at(types, 0));
    bool has_output = cw_bytes_begin(name, "c10d::") && type != CW_ALL_REDUCE &&
                      type != CW_BROADCAST && type != CW_REDUCE && !cw_op_type_is_p2p(type);
    facts->count = has_output ? elements_in(cw_item_at(shapes, 1), cw_item_at(types, 1)) : first;
    if (facts->count == CW_NULL)
        return;
    facts->is_share = type == CW_ALL_GATHER;
    int64_t whole = cw_max(first, facts->count), share = cw_min(first, facts->count);
    if ((cw_bytes_are(name, "c10d::_allgather_base_") ||
         cw_bytes_are(name, "c10d::_reduce_scatter_base_")) &&
        first != CW_NULL && share > 0 && whole % share == 0)
        facts->group_size = whole / share;
}

cw_facts cw_facts_of_call(cw_bytes name, cw_bytes args, bool is_lenient, cw_symbols *symbols)
{
    enum {
        SHAPES,
        TYPES,
        INPUTS,
        OLD_SHAPES,
        KEYS
    };
    static const cw_bytes keys[KEYS] = {CW_LITERAL("Input Dims"), CW_LITERAL("Input type"),
                                        CW_LITERAL("Concrete Inputs"), CW_LITERAL("Input dims")};
    cw_bytes values[KEYS];
    cw_fields_of(args, is_lenient, keys, KEYS, values);
    cw_recorded_call call = call_named(name, symbols);
    cw_facts facts = cw_no_facts();
    facts.type = call.type;
    facts.local_peer = call.local_peer;
    if (!memmem(name.data, name.size, "::", strlen("::")))
        facts.name = cw_symbol_from(name, symbols);
    if (call.is_message && cw_bytes_begin(name, "c10d::"))
        facts.local_peer = cw_natural_from(cw_item_at(values[INPUTS], PEER_INPUT));
    set_sizes(&facts, name, values[values[SHAPES].size ? SHAPES : OLD_SHAPES], values[TYPES]);
    if (facts.count != CW_NULL)
        set_dtype(&facts, cw_item_at(values[TYPES], 0), symbols);
    return facts;
}
