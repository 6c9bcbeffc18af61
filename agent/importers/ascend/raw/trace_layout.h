/* What a trace's processes and threads stand for. Its metadata events say so, and where those are
 * lost, the events themselves do. Either may come at any place in the file. */
#pragma once

#include "agent/importers/ascend/raw/entry.h"
#include "agent/importers/ascend/reader.h"
#include "agent/importers/json_line.h"

typedef enum {
    CW_LAYER_UNKNOWN,
    CW_LAYER_HOST, /* Or any other that is of no use here. */
    CW_LAYER_HARDWARE,
    CW_LAYER_COMMUNICATION,
    CW_LAYER_OVERLAP,
} cw_layer;

typedef struct {
    int64_t pid;
    cw_layer layer;
    int64_t device;
    int64_t first_ns, last_ns; /* The extent of its events. */
    bool is_wanted;            /* It belongs to the device that is being read. */
} cw_trace_process;

typedef struct {
    cw_map processes;
    cw_map threads;
    cw_symbols groups;
    bool is_full; /* There were too many processes or threads to keep. */
} cw_trace_layout;

cw_trace_layout cw_layout_new(void);
void cw_layout_free(cw_trace_layout *layout);

void cw_layout_add_metadata(cw_trace_layout *layout, int64_t pid, int64_t tid, const char *name,
                            const cw_json *args);

cw_layer cw_layout_layer(const cw_trace_layout *layout, int64_t pid);

/* Notes an entry that by its content belongs to `layer`. */
void cw_layout_see(cw_trace_layout *layout, cw_layer layer, const cw_entry *entry);

/* After the last event: chooses the device to read. False if the trace has no device at all. */
bool cw_layout_settle(cw_trace_layout *layout, cw_ascend_reading *reading);

/* `context` is the layout. */
bool cw_layout_wants(const void *context, int64_t pid);

/* The extent of a layer on the chosen device; its times are CW_NULL if it has no events. */
cw_trace_process cw_layout_extent(const cw_trace_layout *layout, cw_layer layer);

/* For a cut file: whether a plane may have lost all its tasks. That is so if the metadata names one
 * that has none, or if the metadata is lost itself. */
bool cw_layout_lacks_a_plane(const cw_trace_layout *layout);

/* Gives an operator or a task its lane, group and plane. False if the entry is to be left out. */
bool cw_layout_place(const cw_trace_layout *layout, cw_entry *entry);
