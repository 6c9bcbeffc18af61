#include "agent/links.h"

#include <stdlib.h>
#include <string.h>

#include "agent/servers.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/small_file.h"
#include "proto/ingest.pb-c.h"
#include "proto/rendezvous.h"

#define MEMORY_NAME "shards"
/* A thread can wait on one stream only, so it takes turns while several owe it an answer. */
#define TURN_NS (2 * CW_MILLISECOND)
#define IDLE_TURN_NS (50 * CW_MILLISECOND)

static cw_link *find(const cw_links *links, const char *address)
{
    CW_EACH (cw_link *, link, &links->open) {
        if (strcmp((*link)->address, address) == 0)
            return *link;
    }
    return NULL;
}

static cw_error *add(cw_links *links, const char *address, cw_reconnect_fn *before_reconnect,
                     void *context)
{
    if (find(links, address))
        return NULL;
    cw_pipeline *pipeline;
    CW_TRY(cw_pipeline_open(address, before_reconnect, context, &pipeline));
    cw_link *link = *CW_PUSH(&links->open, cw_link *) = cw_alloc(sizeof *link);
    *link = (cw_link){.address = cw_strdup(address), .pipeline = pipeline};
    for (size_t i = links->seeds.count; i > 0; i--) {
        if (strcmp(*CW_AT(&links->seeds, char *, i - 1), address) == 0)
            link->seed = i;
    }
    return NULL;
}

/* Another host cannot mean an address on this one, where a token would go without TLS. */
static void add_listed(cw_links *links, const char *address)
{
    bool is_ours = cw_address_is_local(*CW_AT(&links->seeds, char *, 0));
    if (!cw_address_path(address) && (is_ours || !cw_address_is_local(address)))
        cw_error_free(add(links, address, NULL, NULL));
    cw_link *link = find(links, address);
    if (link)
        link->is_listed = true;
}

static void free_link(cw_link *link)
{
    cw_pipeline_close(link->pipeline);
    cw_addresses_free(&link->shards);
    free(link->address);
    free(link);
}

/* The file has the user's addresses on its first line, and then a shard's on each. */
static void recall(cw_links *links)
{
    char *path = cw_format("%s/" MEMORY_NAME, links->folder);
    cw_error_free(cw_small_file_read(path, &links->remembered));
    free(path);
    if (!links->remembered.count)
        return;
    char *text = cw_format("%.*s", (int)links->remembered.count, (char *)links->remembered.items);
    char *rest = text;
    bool is_ours = strcmp(strsep(&rest, "\n"), links->server) == 0;
    for (size_t count = 1; is_ours && rest && *rest && count <= CW_MAX_SHARDS; count++) {
        add_listed(links, strsep(&rest, "\n"));
        links->shard_count = count;
    }
    free(text);
}

static void remember(cw_links *links, const cw_array *shards)
{
    cw_array text = {0};
    cw_array_append_text(&text, links->server);
    cw_array_append_text(&text, "\n");
    CW_EACH (char *, address, shards) {
        cw_array_append_text(&text, *address);
        cw_array_append_text(&text, "\n");
    }
    const cw_array *old = &links->remembered;
    bool is_news = old->count == text.count ? memcmp(old->items, text.items, text.count) != 0
                                            : old->count || shards->count;
    if (is_news && shards->count && links->folder)
        cw_log(CW_LOG_INFO, "there are %zu shards", shards->count);
    /* Without the file, the next agent merely needs one of the user's addresses to answer. */
    if (is_news && links->folder)
        cw_error_free(cw_small_file_replace(links->folder, MEMORY_NAME, text.items, text.count));
    cw_array_free(is_news ? &links->remembered : &text);
    if (is_news)
        links->remembered = text;
}

cw_error *cw_links_open(cw_links *links, const char *server, const char *folder,
                        cw_reconnect_fn *before_reconnect, void *context)
{
    *links = (cw_links){
        .server = cw_strdup(server), .folder = folder ? cw_strdup(folder) : NULL, .shard_count = 1};
    CW_TRY(cw_servers_split(server, &links->seeds));
    CW_EACH (char *, seed, &links->seeds)
        CW_TRY(add(links, *seed, before_reconnect, context));
    if (folder)
        recall(links);
    (*CW_AT(&links->open, cw_link *, 0))->takes_all = links->open.count == 1;
    return NULL;
}

void cw_links_close(cw_links *links)
{
    CW_EACH (cw_link *, link, &links->open)
        free_link(*link);
    cw_array_free(&links->open);
    cw_addresses_free(&links->seeds);
    cw_array_free(&links->remembered);
    free(links->server);
    free(links->folder);
}

static cw_pipeline_event next_on(cw_links *links, cw_link *link, int64_t until_ns)
{
    cw_pipeline_event event = cw_pipeline_next(link->pipeline, until_ns);
    if (event.kind == CW_PIPELINE_CONNECTED)
        link->is_away = false;
    if (event.kind == CW_PIPELINE_BROKEN) {
        link->is_away = true;
        link->has_spoken = false;
        links->is_due = true;
    }
    return event;
}

static cw_link *next_in_turn(cw_links *links)
{
    links->turn = links->turn + 1 < links->open.count ? links->turn + 1 : 0;
    return *CW_AT(&links->open, cw_link *, links->turn);
}

cw_pipeline_event cw_links_next(cw_links *links, int64_t until_ns, cw_link **link)
{
    if (links->open.count == 1)
        return next_on(links, *link = next_in_turn(links), until_ns);
    for (;;) {
        cw_link *awaited = NULL;
        size_t busy = 0;
        for (size_t i = 0; i < links->open.count; i++) {
            cw_pipeline_event event = next_on(links, *link = next_in_turn(links), 0);
            if (event.kind != CW_PIPELINE_IDLE)
                return event;
            if (cw_pipeline_is_waiting((*link)->pipeline) && !busy++)
                awaited = *link;
        }
        int64_t now_ns = cw_monotonic_ns();
        if (now_ns >= until_ns)
            return (cw_pipeline_event){.kind = CW_PIPELINE_IDLE};
        cw_link *any = next_in_turn(links);
        *link = awaited ? awaited : any;
        int64_t turn_ns = busy > 1 ? TURN_NS : IDLE_TURN_NS;
        cw_pipeline_event event = next_on(links, *link, cw_min(until_ns, now_ns + turn_ns));
        if (event.kind != CW_PIPELINE_IDLE)
            return event;
    }
}

static void take_placement(cw_link *link, const Commwatch__V1__Placement *placement,
                           cw_array *taken)
{
    link->takes_all = placement->n_shards <= 1;
    link->shard = placement->shard % CW_MAX_SHARDS;
    for (size_t i = 0; !link->takes_all && i < placement->n_shards && i < CW_MAX_SHARDS; i++)
        *CW_PUSH(&link->shards, char *) = cw_strdup(placement->shards[i]);
    for (size_t i = 0; i < placement->n_taken_jobs; i++)
        *CW_PUSH(taken, cw_symbol) = cw_symbol_of(placement->taken_jobs[i]);
}

void cw_links_hear(cw_links *links, cw_link *link, cw_array *taken)
{
    const cw_array *bytes = cw_pipeline_last_ack(link->pipeline);
    Commwatch__V1__Ack *ack = commwatch__v1__ack__unpack(NULL, bytes->count, bytes->items);
    cw_addresses_free(&link->shards);
    link->is_shard = ack && ack->placement;
    if (link->is_shard) {
        take_placement(link, ack->placement, taken);
    } else {
        /* Two aggregators that know nothing of each other would each get a part of a job. */
        link->takes_all = link->seed <= 1;
        if (!link->takes_all && !link->has_spoken)
            cw_log(CW_LOG_WARNING, "%s gets no records: it was started without --shards",
                   link->address);
    }
    if (ack)
        commwatch__v1__ack__free_unpacked(ack, NULL);
    link->has_spoken = links->is_due = true;
}

/* During a rolling update the lists differ, and every address in any of them counts. */
static bool follow_lists(cw_links *links)
{
    const cw_link *best = NULL;
    CW_EACH (cw_link *, link, &links->open) {
        if ((*link)->has_spoken && ((*link)->shards.count || (*link)->takes_all) &&
            (!best || (*link)->shards.count > best->shards.count))
            best = *link;
    }
    if (!best)
        return false;
    CW_EACH (cw_link *, link, &links->open)
        (*link)->is_listed = (*link)->has_spoken && (*link)->takes_all;
    for (size_t i = 0; i < links->open.count; i++) {
        const cw_link *link = *CW_AT(&links->open, cw_link *, i);
        for (size_t k = 0; link->has_spoken && k < link->shards.count; k++)
            add_listed(links, *CW_AT(&link->shards, char *, k));
    }
    links->shard_count = best->shards.count ? best->shards.count : 1;
    remember(links, &best->shards);
    return true;
}

/* An address that only the user gave, such as a load balancer's, is how we learn of the shards. It
 * is used for as long as it reaches a shard that we cannot reach by its own address. */
static bool is_needed(const cw_links *links, const cw_link *link)
{
    if (link->is_listed || !link->seed)
        return link->is_listed;
    CW_EACH (cw_link *, other, &links->open) {
        if ((*other)->is_listed && (*other)->has_spoken &&
            (!link->has_spoken || (*other)->shard == link->shard))
            return false;
    }
    return true;
}

void cw_links_review(cw_links *links, void (*leave)(void *context, cw_link *link), void *context)
{
    if (!links->is_due)
        return;
    links->is_due = false;
    if (!follow_lists(links)) {
        CW_EACH (char *, seed, &links->seeds)
            cw_error_free(add(links, *seed, NULL, NULL));
        return;
    }
    for (size_t i = links->open.count; i-- > 0;) {
        cw_link **place = CW_AT(&links->open, cw_link *, i), *link = *place;
        if (is_needed(links, link))
            continue;
        *place = *CW_AT(&links->open, cw_link *, --links->open.count);
        leave(context, link);
        free_link(link);
    }
}

void cw_ask_about(const char *job, cw_array *request)
{
    Commwatch__V1__IngestRequest message = COMMWATCH__V1__INGEST_REQUEST__INIT;
    message.asked_jobs = (char **)&job;
    message.n_asked_jobs = 1;
    commwatch__v1__ingest_request__pack(
        &message,
        cw_array_grow(request, 1, commwatch__v1__ingest_request__get_packed_size(&message)));
}
