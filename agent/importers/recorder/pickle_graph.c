/* The pickle machine, without the opcodes that reach outside it. */
#include "agent/importers/recorder/pickle_graph.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/map.h"

enum {
    MAX_OPCODES = 16 << 20, /* Each adds at most one node, link, mark or entry of the memo. */
    MAX_TEXT_SIZE = 16 << 20,
    MAX_SIZE = 256 << 20,
    HIGHEST_PROTOCOL = 5,
};

typedef enum {
    UNKNOWN,
    RUNS_CODE,
    PROTOCOL,
    FRAME,
    STOP,
    MARK,
    EMPTY, /* These push a new value of the opcode's `type`. */
    UNSIGNED,
    SIGNED,
    LONG,
    REAL,
    TEXT,
    WRAP, /* A new container of the top `items`. */
    FILL, /* The same go into the container below them. */
    DROP,
    PUT,
    GET,
} action;

enum {
    TO_MARK = -1
};

typedef struct {
    action action;
    int width; /* Of the little-endian number that follows the opcode. */
    cw_json_type type;
    int items;
} opcode;

static const opcode opcodes[256] = {
    [0x80] = {PROTOCOL, 1},
    [0x95] = {FRAME, 8},
    ['.'] = {STOP},
    ['('] = {MARK},
    ['N'] = {EMPTY, .type = CW_JSON_NULL},
    [0x88] = {EMPTY, .type = CW_JSON_TRUE},
    [0x89] = {EMPTY, .type = CW_JSON_FALSE},
    ['}'] = {EMPTY, .type = CW_JSON_OBJECT},
    [']'] = {EMPTY, .type = CW_JSON_ARRAY},
    [')'] = {EMPTY, .type = CW_JSON_ARRAY},
    [0x8f] = {EMPTY, .type = CW_JSON_ARRAY}, /* A set. */
    ['K'] = {UNSIGNED, 1},
    ['M'] = {UNSIGNED, 2},
    ['J'] = {SIGNED, 4},
    [0x8a] = {LONG, 1},
    [0x8b] = {LONG, 4},
    ['G'] = {REAL, 8},
    [0x8c] = {TEXT, 1}, /* Strings, */
    ['X'] = {TEXT, 4},
    [0x8d] = {TEXT, 8},
    ['C'] = {TEXT, 1}, /* bytes, */
    ['B'] = {TEXT, 4},
    [0x8e] = {TEXT, 8},
    [0x96] = {TEXT, 8},
    ['U'] = {TEXT, 1}, /* and Python 2's strings. */
    ['T'] = {TEXT, 4},
    [0x85] = {WRAP, .type = CW_JSON_ARRAY, .items = 1},
    [0x86] = {WRAP, .type = CW_JSON_ARRAY, .items = 2},
    [0x87] = {WRAP, .type = CW_JSON_ARRAY, .items = 3},
    ['t'] = {WRAP, .type = CW_JSON_ARRAY, .items = TO_MARK},
    [0x91] = {WRAP, .type = CW_JSON_ARRAY, .items = TO_MARK},
    ['a'] = {FILL, .type = CW_JSON_ARRAY, .items = 1},
    ['e'] = {FILL, .type = CW_JSON_ARRAY, .items = TO_MARK},
    [0x90] = {FILL, .type = CW_JSON_ARRAY, .items = TO_MARK},
    ['s'] = {FILL, .type = CW_JSON_OBJECT, .items = 2},
    ['u'] = {FILL, .type = CW_JSON_OBJECT, .items = TO_MARK},
    ['0'] = {DROP, .items = 1},
    ['1'] = {DROP, .items = TO_MARK},
    [0x94] = {PUT},
    ['q'] = {PUT, 1},
    ['r'] = {PUT, 4},
    ['h'] = {GET, 1},
    ['j'] = {GET, 4},
    ['c'] = {RUNS_CODE}, /* GLOBAL, STACK_GLOBAL and the three EXT import. */
    [0x93] = {RUNS_CODE},
    [0x82] = {RUNS_CODE},
    [0x83] = {RUNS_CODE},
    [0x84] = {RUNS_CODE},
    ['R'] = {RUNS_CODE}, /* REDUCE, BUILD, INST, OBJ, the two NEWOBJ and the two PERSID call. */
    ['b'] = {RUNS_CODE},
    ['i'] = {RUNS_CODE},
    ['o'] = {RUNS_CODE},
    [0x81] = {RUNS_CODE},
    [0x92] = {RUNS_CODE},
    ['P'] = {RUNS_CODE},
    ['Q'] = {RUNS_CODE},
};

typedef struct {
    int64_t key;
    uint32_t node;
} memo_entry;

typedef struct {
    cw_input *input;
    cw_pickle_graph *graph;
    cw_array stack; /* uint32_t: nodes. */
    cw_array marks; /* size_t: heights of the stack. */
    cw_map memo;
    uint64_t opcode_offset;
    bool stopped;
} machine;

static cw_error *fault(const machine *m, const char *cause)
{
    return cw_error_new(CW_CORRUPT, "the pickle cannot be read past byte %" PRIu64 ": %s",
                        m->opcode_offset, cause);
}

/* `bytes` is valid until the next call. */
static cw_error *read_bytes(machine *m, uint64_t size, const uint8_t **bytes)
{
    bool fits = size <= MAX_TEXT_SIZE && m->graph->size + size <= MAX_SIZE;
    cw_bytes ahead = cw_input_peek(m->input, fits ? size : 0);
    *bytes = (const uint8_t *)ahead.data;
    if (!fits)
        return fault(m, size > MAX_TEXT_SIZE ? "one text is larger than the limit of 16 MiB"
                                             : "it is larger than the limit of 256 MiB");
    if (ahead.size < size)
        return cw_error_new(CW_CORRUPT, "the pickle is cut short after %" PRIu64 " bytes",
                            m->graph->size + ahead.size);
    cw_input_consume(m->input, size);
    m->graph->size += size;
    return NULL;
}

static uint64_t little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

static uint32_t add_node(machine *m, cw_pickle_node node)
{
    *CW_PUSH(&m->graph->nodes, cw_pickle_node) = node;
    return (uint32_t)m->graph->nodes.count - 1;
}

static void push(machine *m, cw_pickle_node node)
{
    *CW_PUSH(&m->stack, uint32_t) = add_node(m, node);
}

static void push_text(machine *m, cw_json_type type, const void *text, size_t size)
{
    cw_array *texts = &m->graph->texts;
    push(m, (cw_pickle_node){type, .offset = (uint32_t)texts->count, .size = (uint32_t)size});
    cw_array_append(texts, text, size);
    *CW_PUSH(texts, char) = '\0';
}

static void push_integer(machine *m, int64_t value)
{
    char text[24];
    push_text(m, CW_JSON_NUMBER, text, (size_t)snprintf(text, sizeof text, "%" PRId64, value));
}

/* Two's complement, in the fewest bytes that hold it. */
static void push_long(machine *m, const uint8_t *bytes, size_t size)
{
    if (size > sizeof(int64_t)) {
        push(m, (cw_pickle_node){.type = CW_JSON_NULL});
        return;
    }
    bool needs_sign = size && size < sizeof(int64_t) && bytes[size - 1] & 0x80;
    push_integer(m,
                 (int64_t)(little_endian(bytes, size) | (needs_sign ? UINT64_MAX << 8 * size : 0)));
}

static void push_real(machine *m, uint64_t swapped_bits)
{
    double value;
    memcpy(&value, &(uint64_t){__builtin_bswap64(swapped_bits)}, sizeof value);
    char text[32];
    if (isfinite(value))
        push_text(m, CW_JSON_NUMBER, text, (size_t)snprintf(text, sizeof text, "%.17g", value));
    else
        push(m, (cw_pickle_node){.type = CW_JSON_NULL});
}

static cw_error *push_counted(machine *m, action what, uint64_t size)
{
    const uint8_t *bytes;
    CW_TRY(read_bytes(m, size, &bytes));
    if (what == LONG)
        push_long(m, bytes, size);
    else
        push_text(m, CW_JSON_STRING, bytes, size);
    return NULL;
}

/* An opcode cannot reach below the latest mark. */
static size_t reachable(const machine *m)
{
    return m->stack.count - (m->marks.count ? *CW_AT(&m->marks, size_t, m->marks.count - 1) : 0);
}

static void link_node(cw_pickle_graph *graph, uint32_t container, uint32_t node)
{
    *CW_PUSH(&graph->links, cw_pickle_link) = (cw_pickle_link){.node = node};
    cw_pickle_node *parent = CW_AT(&graph->nodes, cw_pickle_node, container);
    uint32_t *tail = parent->last ? &CW_AT(&graph->links, cw_pickle_link, parent->last - 1)->next
                                  : &parent->first;
    *tail = parent->last = (uint32_t)graph->links.count;
}

/* WRAP, FILL and DROP. */
static cw_error *pop_items(machine *m, const opcode *op)
{
    size_t count = op->items == TO_MARK ? reachable(m) : (size_t)op->items;
    if (op->items == TO_MARK && !m->marks.count)
        return fault(m, "a mark is missing");
    m->marks.count -= op->items == TO_MARK;
    if (reachable(m) < count + (op->action == FILL) || (op->type == CW_JSON_OBJECT && count % 2))
        return fault(m, "a value is missing");
    m->stack.count -= count;
    if (op->action == DROP)
        return NULL;
    size_t first = m->stack.count;
    uint32_t container = op->action == FILL ? *CW_AT(&m->stack, uint32_t, first - 1)
                                            : add_node(m, (cw_pickle_node){.type = op->type});
    if (CW_AT(&m->graph->nodes, cw_pickle_node, container)->type != op->type)
        return fault(m, "items are added to something that cannot hold them");
    for (size_t i = first; i < first + count; i++)
        link_node(m->graph, container, *CW_AT(&m->stack, uint32_t, i));
    if (op->action == WRAP)
        *CW_PUSH(&m->stack, uint32_t) = container;
    return NULL;
}

/* PUT and STOP. */
static cw_error *keep_top(machine *m, const opcode *op, uint64_t argument)
{
    if (!reachable(m))
        return fault(m, "a value is missing");
    uint32_t top = *CW_AT(&m->stack, uint32_t, m->stack.count - 1);
    int64_t key = (int64_t)(op->width ? argument : m->memo.items.count);
    m->stopped = op->action == STOP;
    if (m->stopped)
        m->graph->root = top;
    else
        ((memo_entry *)cw_map_insert(&m->memo, &key, NULL))->node = top;
    return NULL;
}

static cw_error *recall(machine *m, int64_t key)
{
    const memo_entry *entry = cw_map_find(&m->memo, &key);
    if (!entry)
        return fault(m, "it refers to a value that it has not stored");
    *CW_PUSH(&m->stack, uint32_t) = entry->node;
    return NULL;
}

static cw_error *execute(machine *m, const opcode *op, uint64_t argument)
{
    switch (op->action) {
    case UNKNOWN:
        return fault(m, "an unknown opcode");
    case RUNS_CODE:
        return fault(m, "it would import or call Python code, and only plain data is accepted");
    case PROTOCOL:
        return argument > HIGHEST_PROTOCOL ? fault(m, "its protocol is newer than 5") : NULL;
    case FRAME:
        break;
    case MARK:
        *CW_PUSH(&m->marks, size_t) = m->stack.count;
        break;
    case EMPTY:
        push(m, (cw_pickle_node){.type = op->type});
        break;
    case UNSIGNED:
    case SIGNED:
        push_integer(m, op->action == SIGNED ? (int32_t)argument : (int64_t)argument);
        break;
    case REAL:
        push_real(m, argument);
        break;
    case LONG:
    case TEXT:
        return push_counted(m, op->action, argument);
    case WRAP:
    case FILL:
    case DROP:
        return pop_items(m, op);
    case PUT:
    case STOP:
        return keep_top(m, op, argument);
    case GET:
        return recall(m, (int64_t)argument);
    }
    return NULL;
}

static cw_error *run(machine *m)
{
    for (size_t done = 0; !m->stopped; done++) {
        m->opcode_offset = m->graph->size;
        if (done == MAX_OPCODES)
            return fault(m, "it has more opcodes than the limit of 16777216");
        const uint8_t *bytes;
        CW_TRY(read_bytes(m, 1, &bytes));
        const opcode *op = &opcodes[*bytes];
        CW_TRY(read_bytes(m, (uint64_t)op->width, &bytes));
        CW_TRY(execute(m, op, little_endian(bytes, (size_t)op->width)));
    }
    return NULL;
}

cw_error *cw_pickle_graph_load(cw_input *input, cw_pickle_graph *graph)
{
    *graph = (cw_pickle_graph){0};
    machine m = {.input = input, .graph = graph, .memo = CW_MAP(memo_entry, 1)};
    cw_array_reserve(&m.stack, sizeof(uint32_t), 1);
    cw_error *error = run(&m);
    cw_array_free(&m.stack);
    cw_array_free(&m.marks);
    cw_map_free(&m.memo);
    return error;
}

void cw_pickle_graph_free(cw_pickle_graph *graph)
{
    cw_array_free(&graph->nodes);
    cw_array_free(&graph->links);
    cw_array_free(&graph->texts);
}
