#include "aggregator/shards/lender.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/server/messages.h"
#include "aggregator/sharing.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"
#include "proto/shards.pb-c.h"
#include "storage/folder.h"
#include "storage/store.h"

/* A borrower may be held up by its other lenders, or by its own client. One that died says
 * nothing. */
#define IDLE_NS (60 * CW_SECOND)

enum {
    MAX_LOANS = 64,
    PAGE_SIZE = 1 << 20,
};

typedef struct {
    cw_lender *lender;
    uint64_t lease; /* 0 once its thread has ended. */
    pthread_t thread;
    bool has_thread;
    pthread_cond_t wake;
    cw_rpc_ticket *ticket; /* With `request`, what is to be done next; else NULL. */
    Commwatch__V1__ReadRequest *request;
    cw_reader *reader; /* The thread's own. */
} loan;

struct cw_lender {
    cw_engine *engine;
    pthread_mutex_t mutex; /* Guards all below. */
    uint64_t last_lease;
    bool stopping;
    loan loans[MAX_LOANS];
};

typedef struct {
    const Commwatch__V1__ReadRequest *request;
    cw_key_range range;
    cw_array *bytes;
    bool is_full;
} paging;

static cw_error *lend(loan *self, const Commwatch__V1__ReadRequest *request, cw_array *bytes)
{
    cw_decoded_query decoded;
    CW_TRY(cw_query_decode(request->query.data, request->query.len, &decoded));
    bool is_behind = false;
    cw_error *error =
        cw_engine_snapshot(self->lender->engine, &decoded.query, &self->reader, &is_behind);
    cw_decoded_query_free(&decoded);
    Commwatch__V1__ReadReply reply = COMMWATCH__V1__READ_REPLY__INIT;
    reply.lease = self->lease;
    reply.is_behind = is_behind;
    reply.store_format = CW_STORE_FORMAT;
    cw_message_append(bytes, &reply.base);
    return error;
}

static cw_error *add_entry(void *context, const cw_key *key, const void *value, size_t size)
{
    paging *page = context;
    if (page->request->skips_first &&
        memcmp(key->part, page->range.first.part, sizeof key->part) == 0)
        return NULL;
    Commwatch__V1__ReadReply__Entry entry = COMMWATCH__V1__READ_REPLY__ENTRY__INIT, *one = &entry;
    entry.key = (int64_t *)key->part;
    entry.n_key = CW_KEY_PARTS;
    entry.value = (ProtobufCBinaryData){size, (uint8_t *)value};
    Commwatch__V1__ReadReply reply = COMMWATCH__V1__READ_REPLY__INIT;
    reply.has_more = page->is_full = page->bytes->count >= PAGE_SIZE;
    reply.entries = &one;
    reply.n_entries = !page->is_full;
    cw_message_append(page->bytes, &reply.base);
    return page->is_full ? cw_error_new(CW_FAILED, "the page is full") : NULL;
}

static cw_error *read_page(cw_reader *reader, const Commwatch__V1__ReadRequest *request,
                           cw_array *bytes)
{
    if (request->n_first != CW_KEY_PARTS || request->n_last != CW_KEY_PARTS ||
        request->scope > CW_SCOPE_LAST)
        return cw_error_new(CW_USAGE, "the request names no range of keys");
    /* A later release asks for a table that this one has never written. */
    if (!cw_key_table_exists(request->table))
        return NULL;
    paging page = {.request = request, .bytes = bytes};
    page.range.first.table = page.range.last.table = (cw_key_table)request->table;
    memcpy(page.range.first.part, request->first, sizeof page.range.first.part);
    memcpy(page.range.last.part, request->last, sizeof page.range.last.part);
    cw_error *error = cw_read_scope(reader, page.range, (cw_scope)request->scope, add_entry, &page);
    if (!page.is_full)
        return error;
    cw_error_free(error);
    return NULL;
}

/* Uses up both. Returns whether the loan goes on. */
static bool serve(loan *self, cw_rpc_ticket *ticket, Commwatch__V1__ReadRequest *request)
{
    cw_array bytes = {0};
    cw_error *error = NULL;
    if (!self->reader)
        error = lend(self, request, &bytes);
    else if (!request->is_done)
        error = read_page(self->reader, request, &bytes);
    cw_rpc_answer(ticket, bytes.items, bytes.count, error);
    bool goes_on = !error && !request->is_done;
    cw_error_free(error);
    cw_array_free(&bytes);
    commwatch__v1__read_request__free_unpacked(request, NULL);
    return goes_on;
}

static void *run(void *argument)
{
    loan *self = argument;
    cw_lender *lender = self->lender;
    pthread_mutex_lock(&lender->mutex);
    for (bool goes_on = true; self->ticket || (goes_on && !lender->stopping);) {
        cw_rpc_ticket *ticket = self->ticket;
        Commwatch__V1__ReadRequest *request = self->request;
        if (!ticket) {
            goes_on = cw_cond_wait_until(&self->wake, &lender->mutex, cw_monotonic_ns() + IDLE_NS);
            continue;
        }
        self->ticket = NULL;
        pthread_mutex_unlock(&lender->mutex);
        goes_on = serve(self, ticket, request);
        pthread_mutex_lock(&lender->mutex);
    }
    cw_reader_free(self->reader);
    self->reader = NULL;
    self->lease = 0;
    pthread_mutex_unlock(&lender->mutex);
    return NULL;
}

/* With the mutex held. A lease of 0 finds a free loan, and starts it. */
static cw_error *hand_to_loan(cw_lender *lender, cw_rpc_ticket *ticket,
                              Commwatch__V1__ReadRequest *request)
{
    loan *found = lender->loans;
    while (found < lender->loans + MAX_LOANS && found->lease != request->lease)
        found++;
    if (found == lender->loans + MAX_LOANS)
        return cw_error_new(CW_UNAVAILABLE, request->lease ? "its snapshot has expired"
                                                           : "it has lent too many snapshots");
    if (found->ticket)
        return cw_error_new(CW_USAGE, "a snapshot is read one request at a time");
    found->ticket = ticket;
    found->request = request;
    pthread_cond_signal(&found->wake);
    if (request->lease)
        return NULL;
    if (found->has_thread)
        pthread_join(found->thread, NULL);
    found->lease = ++lender->last_lease;
    found->thread = cw_thread_start("shard-lender", run, found);
    found->has_thread = true;
    return NULL;
}

void cw_lender_submit(cw_lender *lender, cw_rpc_ticket *ticket, const void *request, size_t size)
{
    Commwatch__V1__ReadRequest *message = commwatch__v1__read_request__unpack(NULL, size, request);
    pthread_mutex_lock(&lender->mutex);
    cw_error *error = message ? hand_to_loan(lender, ticket, message)
                              : cw_error_new(CW_USAGE, "the request is not a ReadRequest");
    pthread_mutex_unlock(&lender->mutex);
    if (!error)
        return;
    cw_rpc_answer(ticket, NULL, 0, error);
    cw_error_free(error);
    if (message)
        commwatch__v1__read_request__free_unpacked(message, NULL);
}

cw_lender *cw_lender_new(cw_engine *engine)
{
    cw_lender *lender = cw_alloc(sizeof *lender);
    lender->engine = engine;
    pthread_mutex_init(&lender->mutex, NULL);
    for (size_t i = 0; i < MAX_LOANS; i++) {
        lender->loans[i].lender = lender;
        pthread_cond_init(&lender->loans[i].wake, NULL);
    }
    return lender;
}

void cw_lender_free(cw_lender *lender)
{
    pthread_mutex_lock(&lender->mutex);
    lender->stopping = true;
    for (size_t i = 0; i < MAX_LOANS; i++)
        pthread_cond_signal(&lender->loans[i].wake);
    pthread_mutex_unlock(&lender->mutex);
    for (size_t i = 0; i < MAX_LOANS; i++) {
        if (lender->loans[i].has_thread)
            pthread_join(lender->loans[i].thread, NULL);
    }
    free(lender);
}
