/* Unfolds a pickle's graph into trees, within limits that a cycle or a memo bomb runs into. */
#include "agent/importers/recorder/pickle.h"

#include "agent/importers/recorder/pickle_graph.h"
#include "proto/limits.h"

enum {
    MAX_DEPTH = CW_MAX_NESTING,
    MAX_TAKEN_VALUES = 1 << 21,
    /* Work is counted in values, and text by its size. Two bytes recall a whole stack frame, so an
     * honest pickle unfolds to several times its size. */
    TEXT_PER_WORK = 64,
    WORK_PER_BYTE = 16,
    FREE_WORK = 1 << 22,
};

typedef struct {
    const cw_pickle_graph *graph;
    const cw_json_reader *reader;
    const char *keys[MAX_DEPTH];
    cw_array values; /* cw_json: the one that is being taken, and all in it. */
    int64_t work_left;
    const char *excess; /* The limit that was passed. */
    cw_error *error;
} walk;

/* A place among the items of an array or object. */
typedef struct {
    uint32_t link;
    bool has_keys;
    cw_bytes key;
    const cw_pickle_node *value;
} cursor;

static const cw_bytes no_text = {"", 0};

static bool is_container(const cw_pickle_node *node)
{
    return node->type == CW_JSON_ARRAY || node->type == CW_JSON_OBJECT;
}

static cw_bytes text_of(const cw_pickle_graph *graph, const cw_pickle_node *node)
{
    if (node->type != CW_JSON_NUMBER && node->type != CW_JSON_STRING)
        return no_text;
    return (cw_bytes){CW_AT(&graph->texts, char, node->offset), node->size};
}

static cursor items_of(const cw_pickle_node *node)
{
    return (cursor){.link = is_container(node) ? node->first : 0,
                    .has_keys = node->type == CW_JSON_OBJECT};
}

static const cw_pickle_node *follow(const cw_pickle_graph *graph, cursor *at)
{
    const cw_pickle_link *link = CW_AT(&graph->links, cw_pickle_link, at->link - 1);
    at->link = link->next;
    return CW_AT(&graph->nodes, cw_pickle_node, link->node);
}

/* False after the last item, and once the walk has failed. */
static bool advance(walk *w, cursor *at, size_t depth)
{
    if (!at->link || w->excess || w->error)
        return false;
    at->key = at->has_keys ? text_of(w->graph, follow(w->graph, at)) : no_text;
    at->value = follow(w->graph, at);
    size_t text_size = at->key.size + text_of(w->graph, at->value).size;
    w->work_left -= 1 + (int64_t)(text_size / TEXT_PER_WORK);
    if (depth == MAX_DEPTH)
        w->excess = "it is " CW_TOO_DEEP ", or contains itself";
    else if (w->values.count > MAX_TAKEN_VALUES)
        w->excess = "it unfolds to too much data: the limit is 2097152 values in one entry";
    else if (w->work_left < 0)
        w->excess = "it unfolds to too much data: the limit is 16 values for each of its bytes";
    return !w->excess;
}

static void unfold(walk *w, const cw_pickle_node *node, cw_bytes key, size_t depth)
{
    size_t index = w->values.count;
    *CW_PUSH(&w->values, cw_json) = (cw_json){node->type, 1, key, text_of(w->graph, node)};
    for (cursor at = items_of(node); advance(w, &at, depth);)
        unfold(w, at.value, at.key, depth + 1);
    CW_AT(&w->values, cw_json, index)->span = (uint32_t)(w->values.count - index);
}

static void visit(walk *w, const cw_pickle_node *node, size_t depth)
{
    cw_json_path path = {depth, w->keys};
    cw_json_choice choice = w->reader->choose(w->reader->context, &path, node->type);
    if (choice == CW_JSON_ENTER && is_container(node)) {
        for (cursor at = items_of(node); advance(w, &at, depth);) {
            w->keys[depth] = at.key.data;
            visit(w, at.value, depth + 1);
        }
    } else if (choice != CW_JSON_SKIP) {
        unfold(w, node, no_text, depth);
        if (!w->excess)
            w->error = w->reader->take(w->reader->context, &path, w->values.items);
        w->values.count = 0;
    }
}

bool cw_is_pickle(cw_bytes head)
{
    return head.size >= 2 && head.data[0] == '\x80' && head.data[1] >= 2 && head.data[1] <= 5;
}

cw_error *cw_pickle_stream(cw_input *input, const cw_json_reader *reader, cw_error **damage)
{
    cw_pickle_graph graph;
    *damage = cw_pickle_graph_load(input, &graph);
    walk w = {&graph, reader, .work_left = FREE_WORK + WORK_PER_BYTE * (int64_t)graph.size};
    if (!*damage)
        visit(&w, CW_AT(&graph.nodes, cw_pickle_node, graph.root), 0);
    if (w.excess)
        *damage = cw_error_new(CW_CORRUPT, "the pickle cannot be read: %s", w.excess);
    cw_array_free(&w.values);
    cw_pickle_graph_free(&graph);
    return w.error;
}
