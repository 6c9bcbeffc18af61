#include "proto/model.h"

#include <string.h>

/* clang-format off */
#define HEAD {"position", 1}, {"origin", 2}, {"rank", 3}, {"start_ns", 4, CW_FIELD_INT, CW_FOLD_MIN}
#define END {"end_ns", 5, .base = 1}
#define TEXT(name, tag) {name, tag, CW_FIELD_SYMBOL}
#define REAL(name, tag) {name, tag, CW_FIELD_REAL}

CW_SCHEMA(cw_process_schema, cw_process, "process", 1, 0, HEAD,
          {"incarnation", 6}, {"pid", 7}, {"world_size", 8},
          {"covers", 9, CW_FIELD_INT, CW_FOLD_OR}, {"device", 10}, TEXT("device_uuid", 11),
          TEXT("device_pci", 12), TEXT("host", 13), TEXT("pod", 14), TEXT("collector", 15),
          TEXT("versions", 16), TEXT("settings", 17), TEXT("notes", 18), {"revision", 19});
CW_SCHEMA(cw_member_schema, cw_member, "member", 2, 0, HEAD,
          TEXT("group", 6), {"local_rank", 7}, {"size", 8}, TEXT("role", 9), TEXT("name", 10),
          {"revision", 11});
CW_SCHEMA(cw_step_schema, cw_step, "step", 3, 0, HEAD, END, {"step", 6}, {"preparing_ns", 7});
CW_SCHEMA(cw_op_schema, cw_op, "op", 4, 0, HEAD, END,
          TEXT("group", 6), {"seq", 7}, TEXT("op", 8), {"peer", 9}, {"space", 10}, {"step", 11},
          {"bytes", 12}, {"flags", 13}, {"order", 14}, {"enqueue_ns", 15}, {"blocked_ns", 16},
          {"outside_ns", 17}, {"count", 18}, {"stream", 19}, TEXT("dtype", 20),
          TEXT("algorithm", 21), TEXT("name", 22), {"epoch", 23}, {"connection_id", 24},
          {"model_id", 25}, {"transit_ns", 26}, {"wait_ns", 27}, {"sync_ns", 28},
          TEXT("caller", 29));
CW_SCHEMA(cw_task_schema, cw_task, "task", 5, 0, HEAD, END,
          TEXT("group", 6), {"seq", 7}, TEXT("op", 8), {"peer", 9}, {"kind", 10}, {"plane", 11},
          {"bytes", 12}, {"flags", 13}, TEXT("link", 14), TEXT("name", 15), {"count", 16},
          {"local_rank", 17}, {"stream", 18}, {"task_id", 19}, {"context_id", 20}, {"model_id", 21},
          {"estimated_ns", 22}, TEXT("notify_id", 23), TEXT("transport", 24),
          TEXT("link_type", 25), TEXT("dtype", 26));
CW_SCHEMA(cw_compute_schema, cw_compute, "compute", 6, 0, HEAD, END,
          {"step", 6}, {"stream", 7}, TEXT("name", 8), {"form", 9});
CW_SCHEMA(cw_progress_schema, cw_progress, "progress", 7, 0, HEAD,
          TEXT("group", 6), {"enqueued", 7}, {"started", 8}, {"completed", 9}, {"step", 10},
          {"liveness", 11}, {"flags", 12}, {"moved_ns", 13}, {"gone_ns", 14},
          TEXT("stack", 15));
CW_SCHEMA(cw_counter_schema, cw_counter, "counter", 8, 0, HEAD,
          TEXT("name", 6), {"count", 7}, REAL("sum", 8), REAL("max", 9), TEXT("unit", 10),
          {"style", 11}, {"flags", 12}, REAL("mean", 13), {"since_ns", 14}, TEXT("set", 15),
          {"peak_bytes", 16}, {"global_peak_bytes", 17});
CW_SCHEMA(cw_reported_schema, cw_reported, "reported", 9, 0, HEAD,
          {"step", 6}, TEXT("group", 7), TEXT("op", 8), TEXT("name", 9), {"peer", 10},
          TEXT("link", 11), {"metric", 12}, {"flags", 13}, {"place", 14}, {"count", 15},
          {"bytes", 16}, {"total_ns", 17}, {"shortest_ns", 18}, {"longest_ns", 19});
CW_SCHEMA(cw_loss_schema, cw_loss, "loss", 10, 0, HEAD,
          {"source", 6}, TEXT("reason", 7), {"count", 8});
CW_SCHEMA(cw_route_schema, cw_route, "route", 11, 0, HEAD,
          TEXT("group", 6), {"part", 7}, {"local_rank", 8}, {"peer", 9}, TEXT("link", 10),
          TEXT("transport", 11), {"relay", 12}, {"first_channel", 13},
          {"channel_mask", 14, CW_FIELD_INT, CW_FOLD_OR}, {"channels", 15}, {"size", 16});
/* clang-format on */

const cw_schema *cw_kind_schema(cw_kind kind)
{
    static const cw_schema *const schemas[CW_KIND_COUNT] = {
        &cw_process_schema,  &cw_member_schema,  &cw_step_schema,     &cw_op_schema,
        &cw_task_schema,     &cw_compute_schema, &cw_progress_schema, &cw_counter_schema,
        &cw_reported_schema, &cw_loss_schema,    &cw_route_schema,
    };
    return schemas[kind];
}

void *cw_records_add(cw_records *records, cw_kind kind)
{
    const cw_schema *schema = cw_kind_schema(kind);
    void *record = cw_array_grow(&records->of[kind], cw_row_size(schema), 1);
    cw_row_clear(schema, record);
    return record;
}

void *cw_records_copy(cw_records *records, cw_kind kind, const void *record,
                      const cw_symbols *symbols)
{
    const cw_schema *schema = cw_kind_schema(kind);
    size_t size = cw_row_size(schema);
    if (symbols)
        cw_symbols_copy_row(&records->symbols, symbols, schema, record);
    return memcpy(cw_array_grow(&records->of[kind], size, 1), record, size);
}

cw_record *cw_records_at(const cw_records *records, cw_kind kind, size_t index)
{
    return (cw_record *)((char *)records->of[kind].items +
                         index * cw_row_size(cw_kind_schema(kind)));
}

size_t cw_records_count(const cw_records *records)
{
    size_t count = 0;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        count += records->of[kind].count;
    return count;
}

void cw_records_clear(cw_records *records)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        records->of[kind].count = 0;
    cw_symbols_free(&records->symbols);
}

void cw_records_free(cw_records *records)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        cw_array_free(&records->of[kind]);
    cw_symbols_free(&records->symbols);
}
