/* The view bench-runs. */
#include "aggregator/views/bench/system.h"

static const cw_column columns[] = {
    {"file", CW_VALUE_TEXT, "", "the log, as it was named at its first import"},
    {"run", CW_VALUE_INT, "", "its number in that log, from 1"},
    {"suite", CW_VALUE_TEXT, "", "nccl-tests, rccl-tests, osu or commwatch"},
    {"collective", CW_VALUE_TEXT, "", "as the log names it, its rows imply it, or it was stated"},
    {"ranks", CW_VALUE_INT, "", "of all groups"},
    {"hosts", CW_VALUE_INT, "", "the nodes that it ran on"},
    {"groups", CW_VALUE_INT, "", "the communicators that ran at once"},
    {"rows", CW_VALUE_INT, "", "its complete rows, those of size 0 included"},
    {"status", CW_VALUE_TEXT, "", "ok, wrong-values, incomplete or avg-only"},
    {"mask", CW_VALUE_TEXT, "", "the split mask; 0x0 is a single group", true},
    {"aggregation", CW_VALUE_TEXT, "", "over ranks: max, mean, min or rank-0", true},
    {"memory", CW_VALUE_TEXT, "", "accelerator or host-memory", true},
    {"iterations", CW_VALUE_INT, "", "that were timed; the fewest, if they vary", true},
    {"warmups", CW_VALUE_INT, "", "iterations before those", true},
    {"validated", CW_VALUE_INT, "", "1 if the suite checked the results, else 0", true},
    {"purpose", CW_VALUE_TEXT, "", "cell, sweep or pair, in a log of 'bench plan'", true},
    {"failure", CW_VALUE_TEXT, "", "why it is not ok", true},
    {"skipped", CW_VALUE_LIST, "", "cases left out: dtype, size_bytes and reason", true},
    {"host_names", CW_VALUE_LIST, "", "in the order of their ranks", true},
    {"facts", CW_VALUE_OBJECT, "", "what else it tells, and what was inferred or stated", true},
    {"versions", CW_VALUE_OBJECT, "", "of the suite and the libraries", true},
    {"environment", CW_VALUE_OBJECT, "", "the variables that tune communication", true},
};

/* These two keep their values in `room`, which is emptied first. */

static cw_value hosts_of(const cw_bench_run *run, cw_array *room)
{
    room->count = 0;
    CW_EACH (const char *, host, &run->host_names)
        *CW_PUSH(room, cw_value) = cw_text(*host);
    return cw_list(room->items, room->count);
}

static cw_value skips_of(const cw_bench_run *run, cw_array *room)
{
    enum {
        FIELDS = 3
    };
    room->count = 0;
    cw_value *list = cw_array_grow(room, sizeof(cw_value), (1 + FIELDS) * run->skips.count);
    cw_value *item = list, *fields = list + run->skips.count;
    CW_EACH (const cw_bench_skip, skip, &run->skips) {
        *item++ = cw_object(fields, FIELDS);
        *fields++ = cw_keyed("dtype", cw_text(skip->dtype));
        *fields++ = cw_keyed("size_bytes", cw_int(skip->size_bytes));
        *fields++ = cw_keyed("reason", cw_text(skip->reason));
    }
    return cw_list(list, run->skips.count);
}

static cw_error *write_runs(cw_request *request, const cw_bench_system *system)
{
    cw_array rooms[5] = {0};
    cw_error *error = NULL;
    for (size_t i = 0; i < system->runs.count && !error; i++) {
        const cw_bench_run *run = CW_AT(&system->runs, cw_bench_run, i);
        cw_bench_mask_text mask;
        error = CW_ROW(
            request, columns, cw_text(run->file), cw_int(run->number), cw_text(run->suite),
            cw_text(run->collective), cw_int(run->ranks), cw_int(run->hosts), cw_int(run->groups),
            cw_int((int64_t)run->rows.count), cw_text(cw_bench_status_name(run->status)),
            cw_text(cw_bench_mask_name(run->mask, mask)),
            cw_text(cw_bench_aggregation_name(run->aggregation)),
            cw_text(cw_bench_memory_name(run->memory)), cw_int(run->iterations),
            cw_int(run->warmups), cw_int(run->validates), cw_text(run->purpose),
            cw_text(run->failure), skips_of(run, &rooms[0]), hosts_of(run, &rooms[1]),
            cw_facts_value(&run->facts, &rooms[2]), cw_facts_value(&run->versions, &rooms[3]),
            cw_facts_value(&run->environment, &rooms[4]));
    }
    for (size_t i = 0; i < CW_COUNT(rooms); i++)
        cw_array_free(&rooms[i]);
    return error;
}

static cw_error *list_runs(cw_request *request)
{
    return cw_request_with_system(request, write_runs);
}

const cw_view cw_bench_runs_view = {
    .name = "bench-runs",
    .summary = "the runs in a system's logs, and how each ended",
    .example = "commwatch bench runs su1",
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter),
    CW_COLUMNS(columns),
    .run = list_runs,
};
