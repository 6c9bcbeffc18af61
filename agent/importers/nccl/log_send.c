/* What has been found in a log, as records. */
#include <stdio.h>

#include "agent/importers/nccl/log_state.h"
#include "agent/importers/reading.h"

typedef struct {
    const cw_nccl_log *log;
    const cw_log_process *process;
    const cw_nccl_process *counted;
    cw_records records;
} sender;

size_t cw_nccl_log_count(const cw_nccl_log *log, cw_nccl_standing standing)
{
    size_t count = 0;
    CW_EACH (const cw_log_process, process, &log->processes.items) {
        const cw_nccl_process *counted = cw_map_find(&log->census->processes, &process->key);
        count += process->comms.count && counted && counted->standing == standing;
    }
    return count;
}

static int64_t rank_of(const sender *s, const cw_log_comm *comm)
{
    return cw_census_rank_of(s->log->census, s->process->key, comm->key, comm->local_rank);
}

/* Of communicators without an id, only the one of all ranks can be told to be the same on each. */
static cw_symbol name_of(sender *s, const cw_log_comm *comm)
{
    const char *id = cw_symbols_text(&s->log->symbols, comm->id);
    bool is_world = comm->size == s->counted->world_size && comm->local_rank == rank_of(s, comm);
    return cw_symbols_add(&s->records.symbols, !id && is_world ? "world" : id);
}

/* NCCL writes a PCI address as one hexadecimal number. */
static cw_symbol address_of(int64_t bus_id, cw_symbols *symbols)
{
    if (bus_id <= 0)
        return CW_NULL;
    char text[32];
    snprintf(text, sizeof text, "%04lx:%02lx:%02lx.%lx", (unsigned long)(bus_id >> 20),
             (unsigned long)(bus_id >> 12 & 0xff), (unsigned long)(bus_id >> 4 & 0xff),
             (unsigned long)(bus_id & 0xf));
    return cw_symbols_add(symbols, text);
}

static void add_process(sender *s, const cw_log_comm *comm)
{
    cw_process process;
    cw_row_clear(cw_kind_schema(CW_PROCESS), &process);
    process.rank = rank_of(s, comm);
    process.pid = s->process->pid;
    process.world_size = s->counted->is_sized ? s->counted->world_size : CW_NULL;
    process.device = comm->device < 0 ? CW_NULL : comm->device;
    process.host = s->process->host;
    process.versions = s->process->versions;
    cw_process *copy = cw_records_copy(&s->records, CW_PROCESS, &process, &s->log->symbols);
    copy->device_pci = address_of(comm->bus_id, &s->records.symbols);
    copy->collector = cw_symbols_add(&s->records.symbols, "nccl-log");
}

static void add_route(sender *s, const cw_log_comm *comm, cw_route route)
{
    cw_symbol group = route.group == CW_NULL ? CW_NULL : name_of(s, comm);
    route.rank = rank_of(s, comm);
    route.group = group;
    route.size = group == CW_NULL ? CW_NULL : comm->size;
    if (cw_record_fault(CW_ROUTE, &route))
        return;
    cw_symbols_copy(&s->records.symbols, &s->log->symbols, route.link);
    cw_symbols_copy(&s->records.symbols, &s->log->symbols, route.transport);
    cw_records_copy(&s->records, CW_ROUTE, &route, NULL);
}

static void add_records(sender *s)
{
    int64_t latest = CW_NULL;
    CW_EACH (const cw_log_comm, comm, &s->process->comms) {
        if (rank_of(s, comm) != CW_NULL && rank_of(s, comm) != latest)
            add_process(s, comm);
        latest = rank_of(s, comm);
        cw_route member;
        cw_row_clear(cw_kind_schema(CW_ROUTE), &member);
        member.group = comm->key;
        member.part = CW_ROUTE_MEMBER;
        member.local_rank = comm->local_rank;
        member.channels = comm->channels;
        add_route(s, comm, member);
    }
    CW_EACH (const cw_route, route, &s->process->routes.items)
        add_route(s, CW_AT(&s->process->comms, cw_log_comm, route->rank), *route);
}

cw_error *cw_nccl_log_send(cw_nccl_log *log, const cw_import_options *options,
                           cw_import_totals *totals)
{
    CW_EACH (cw_log_thread, thread, &log->threads.items)
        cw_log_keep_connections(cw_map_find(&log->processes, &thread->process), thread);
    CW_EACH (cw_log_process, process, &log->processes.items) {
        sender s = {log, process, .counted = cw_census_ranked(log->census, process->key)};
        if (!s.counted || (!process->has_news && process->sent_size == s.counted->world_size))
            continue;
        add_records(&s);
        /* A launch that repeats a host's name and a pid has other communicators. */
        int64_t first = process->comms.count ? CW_AT(&process->comms, cw_log_comm, 0)->key : 0;
        int64_t size = s.counted->is_sized ? s.counted->world_size : 0;
        cw_reading reading = {options, totals,
                              .source = (uint64_t)CW_NCCL_HASH(process->key, first, size),
                              .origin = CW_ORIGIN_DEBUG_LOG, .process.world_size = (uint32_t)size};
        cw_error *error = cw_reading_send_facts(&reading, &s.records);
        cw_records_free(&s.records);
        CW_TRY(error);
        process->has_news = false;
        process->sent_size = s.counted->world_size;
    }
    return NULL;
}
