/* What a pickle's opcodes build. Through the memo a value can lie in many places, or inside itself,
 * so this is a graph and whoever walks it must set limits. */
#pragma once

#include "agent/importers/json_line.h"
#include "common/array.h"

typedef struct {
    cw_json_type type;
    union {
        struct { /* A number's or string's place in `texts`, where a NUL follows it. */
            uint32_t offset, size;
        };
        struct { /* A container's links, counted from 1. Keys and values take turns in an object. */
            uint32_t first, last;
        };
    };
} cw_pickle_node;

typedef struct {
    uint32_t node;
    uint32_t next; /* 0 after the last. */
} cw_pickle_link;

typedef struct {
    cw_array nodes; /* cw_pickle_node */
    cw_array links; /* cw_pickle_link */
    cw_array texts;
    uint32_t root;
    uint64_t size; /* Of the pickle, in bytes. */
} cw_pickle_graph;

/* The errors are CW_CORRUPT. Free the graph either way. */
CW_MUST_USE cw_error *cw_pickle_graph_load(cw_input *input, cw_pickle_graph *graph);
void cw_pickle_graph_free(cw_pickle_graph *graph);
