#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/events_layout.h"
#include "agent/importers/nccl/log_line.h"
#include "agent/importers/nccl/log_state.h"
#include "agent/importers/reading.h"
#include "common/memory.h"
#include "proto/limits.h"

typedef struct {
    int64_t process, bus_id;
    cw_symbol id;
    int64_t count;
} use;

/* One line and whose it is. */
typedef struct {
    cw_nccl_log *log;
    const cw_import_options *options;
    cw_log_line line;
    cw_log_process *process;
    const char *excess; /* Static text that names the latest limit that a line has passed. */
} reader;

cw_nccl_log *cw_nccl_log_new(cw_nccl_census *census, int64_t pid)
{
    cw_nccl_log *log = cw_alloc(sizeof *log);
    *log = (cw_nccl_log){census, pid, .processes = CW_MAP(cw_log_process, 1),
                         .threads = CW_MAP(cw_log_thread, 2), .uses = CW_MAP(use, 3)};
    return log;
}

void cw_nccl_log_move(cw_nccl_log *log, cw_nccl_census *census)
{
    log->census = census;
}

void cw_nccl_log_free(cw_nccl_log *log)
{
    if (!log)
        return;
    CW_EACH (cw_log_process, process, &log->processes.items) {
        cw_array_free(&process->comms);
        cw_map_free(&process->routes);
    }
    CW_EACH (cw_log_thread, each, &log->threads.items) {
        cw_array_free(&each->connections);
        cw_array_free(&each->unnamed);
    }
    cw_map_free(&log->processes);
    cw_map_free(&log->threads);
    cw_map_free(&log->uses);
    cw_array_free(&log->found);
    cw_symbols_free(&log->symbols);
    free(log);
}

static cw_log_process *process_of(reader *r)
{
    cw_map *processes = &r->log->processes;
    for (const char *host = r->line.host; *host && r->line.is_prefixed; host++) {
        cw_log_process *known =
            cw_map_find(processes, &(int64_t){cw_nccl_process_key(r->options, host, r->line.pid)});
        if (known)
            return known;
    }
    int64_t key = cw_nccl_process_key(r->options, r->line.host, r->line.pid);
    bool added;
    cw_log_process *process = cw_map_insert(processes, &key, &added);
    if (added)
        *process = (cw_log_process){
            key, cw_symbols_add(&r->log->symbols, r->line.host), CW_NULL, r->line.pid,
            .routes = CW_MAP(cw_route, offsetof(cw_route, channel_mask) / sizeof(int64_t))};
    return process;
}

static cw_log_thread *thread_of(reader *r)
{
    return cw_map_insert(&r->log->threads, (int64_t[]){r->process->key, r->line.thread}, NULL);
}

/* The one that the line names after `key`. An address is used again once its owner is gone. */
static cw_log_comm *comm_named(const reader *r, const char *key)
{
    int64_t address = cw_log_number(r->line.text, key, 16);
    for (size_t i = r->process->comms.count; i--;) {
        cw_log_comm *comm = CW_AT(&r->process->comms, cw_log_comm, i);
        if (comm->address == address && !comm->is_gone)
            return comm;
    }
    return NULL;
}

/* A split has no id in the log. Its members agree on its parent, its number and its colour. */
static char *id_of(reader *r)
{
    const char *text = r->line.text;
    int64_t id = cw_log_number(text, "commId", 16);
    if (cw_log_number(text, "parent", 16) == CW_NULL)
        return id == CW_NULL ? NULL : cw_format("0x%" PRIx64, (uint64_t)id);
    const cw_log_comm *parent = comm_named(r, "parent");
    if (!parent || parent->id == CW_NULL)
        return NULL;
    int64_t number =
        cw_or(cw_log_number(text, "splitCount", 10), cw_log_number(text, "childCount", 10));
    return cw_format("%s/%" PRId64 ".%" PRId64, cw_symbols_text(&r->log->symbols, parent->id),
                     cw_or(number, 0), cw_or(cw_log_number(text, "color", 10), 0));
}

/* Older releases give each split of one parent and colour the same id. */
static void name_comm(reader *r, cw_log_comm *comm)
{
    char *id = id_of(r);
    if (!id) {
        comm->key = CW_NCCL_HASH(r->process->key, (int64_t)r->process->comms.count);
        return;
    }
    use *used = cw_map_insert(&r->log->uses,
                              (int64_t[]){r->process->key, comm->bus_id, cw_symbol_of(id)}, NULL);
    char *name = used->count++ ? cw_format("%s/%" PRId64, id, used->count) : cw_strdup(id);
    comm->id = cw_symbols_add(&r->log->symbols, name);
    comm->key = cw_nccl_communicator_key(r->options, name);
    free(name);
    free(id);
}

static void seat(reader *r, const cw_log_comm *comm, int64_t nodes)
{
    cw_nccl_census *census = r->log->census;
    const char *host = cw_symbols_text(&r->log->symbols, r->process->host);
    cw_census_seat(
        census, &(cw_nccl_seat){cw_census_note(census, r->options, host, r->process->pid, CW_NULL),
                                comm->key, comm->local_rank, comm->size,
                                nodes >= 1 && nodes <= comm->size ? nodes : CW_NULL, comm->bus_id,
                                .first_ns = CW_NULL});
    r->process->has_news = true;
}

static cw_log_comm *add_comm(reader *r)
{
    const char *text = r->line.text;
    cw_log_comm comm = {
        .address = cw_log_number(text, "comm", 16),
        .id = CW_NULL,
        .local_rank = cw_log_number(text, "rank", 10),
        .size = cw_log_number(text, "nranks", 10),
        .channels = CW_NULL,
        .device = cw_or(cw_log_number(text, "nvmlDev", 10), cw_log_number(text, "cudaDev", 10)),
        .bus_id = cw_log_number(text, "busId", 16),
    };
    if (comm.size > CW_MAX_RANKS)
        r->excess = "a communicator is larger than " CW_RANK_LIMIT;
    if (comm.address == CW_NULL || comm.local_rank < 0 || comm.local_rank >= comm.size ||
        comm.size > CW_MAX_RANKS)
        return NULL;
    name_comm(r, &comm);
    seat(r, &comm, CW_NULL);
    return memcpy(CW_PUSH(&r->process->comms, cw_log_comm), &comm, sizeof comm);
}

static void read_start(reader *r)
{
    cw_log_comm *before = comm_named(r, "comm");
    if (before)
        before->is_gone = true;
    cw_log_thread *own = thread_of(r);
    cw_log_end_set_up(r->process, own, NULL);
    own->comm = add_comm(r) ? (int64_t)r->process->comms.count : 0;
}

static void read_routes(reader *r)
{
    cw_array *found = &r->log->found;
    bool is_of_messages;
    found->count = 0;
    cw_log_read_routes(&r->line, found, &r->log->symbols, &is_of_messages);
    CW_EACH (const cw_route, route, found)
        cw_log_note_route(r->process, thread_of(r), comm_named(r, "comm"), route, is_of_messages);
}

static void read_comm(reader *r)
{
    const char *text = r->line.text;
    cw_log_comm *comm = comm_named(r, "comm");
    if (strstr(text, "- Init START"))
        read_start(r);
    else if (strstr(text, "- Init COMPLETE"))
        cw_log_end_set_up(r->process, thread_of(r), comm ? NULL : add_comm(r));
    else if (comm && (strstr(text, "- Destroy COMPLETE") || strstr(text, "- Abort COMPLETE")))
        comm->is_gone = true;
    else if (comm && cw_log_number(text, "nNodes", 10) != CW_NULL)
        seat(r, comm, cw_log_number(text, "nNodes", 10));
}

static void read_channel_count(reader *r)
{
    cw_log_comm *comm = cw_log_comm_under_way(r->process, thread_of(r));
    int64_t channels = strtoll(r->line.text, NULL, 10);
    if (comm && channels > 0 && channels <= CW_MAX_CHANNELS)
        comm->channels = channels;
    r->process->has_news = true;
}

static void read_version(reader *r)
{
    const char *number = r->line.text + strlen("NCCL version");
    number += strspn(number, " :");
    char *versions = cw_format("%s=%.*s\n", r->line.text[0] == 'R' ? "rccl" : "nccl",
                               (int)strcspn(number, " "), number);
    r->process->versions = cw_symbols_add(&r->log->symbols, versions);
    free(versions);
}

static bool begins(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0;
}

static void read_line(reader *r)
{
    const char *text = r->line.text;
    r->process = process_of(r);
    if (begins(text, "Channel ") || begins(text, "Ring ") || begins(text, "Trees "))
        read_routes(r);
    else if (begins(text, "Connected all rings"))
        cw_log_note_connected(r->process, thread_of(r), comm_named(r, "comm"), CW_FOR_RINGS);
    else if (begins(text, "Connected all trees"))
        cw_log_note_connected(r->process, thread_of(r), comm_named(r, "comm"), CW_FOR_TREES);
    else if (begins(text, "NCCL version") || begins(text, "RCCL version"))
        read_version(r);
    else if (strstr(text, " coll channels,"))
        read_channel_count(r);
    else if (strstr(text, "comm 0x") && strstr(text, " rank "))
        read_comm(r);
}

void cw_nccl_log_read(cw_nccl_log *log, const char *name, cw_input *input,
                      const cw_import_options *options)
{
    reader r = {.log = log, .options = options};
    for (cw_bytes bytes; cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &bytes);) {
        if (!bytes.data)
            r.excess = "a line is longer than the limit of 8 MiB";
        else if (cw_log_line_parse(bytes, &r.line) &&
                 (log->pid == CW_NULL || log->pid == r.line.pid))
            read_line(&r);
    }
    if (r.excess)
        cw_import_warn(options, "%s: %s, and is passed over", name, r.excess);
}
