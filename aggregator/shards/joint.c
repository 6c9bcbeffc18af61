/* Stores number their attempts each from 1, and nearly every key begins with that number. So the
 * reader gives out numbers that also name the shard, and they lead each later read to its store. */
#include "aggregator/shards/joint.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/server/messages.h"
#include "aggregator/shards/shards.h"
#include "aggregator/sharing.h"
#include "common/clock.h"
#include "common/memory.h"
#include "proto/shards.pb-c.h"
#include "storage/folder.h"
#include "storage/store.h"

#define ATTEND_EVERY_NS (50 * CW_MILLISECOND)

enum {
    SHARD_SHIFT = 48
};

typedef struct {
    cw_peer *peer;
    cw_reader *own; /* For this shard; the next two for the others. */
    cw_call *call;
    uint64_t lease; /* 0 if there is no snapshot to read. */
    bool is_behind;
} source;

struct cw_joint {
    cw_peers *peers;
    const cw_query *query;
    cw_reader *reader;
    source sources[CW_MAX_SHARDS];
};

/* Passes entries on with the attempt's number as the caller knows it. */
typedef struct {
    size_t part;
    int64_t added;
    cw_entry_fn *visit;
    void *context;
} renumbering;

static cw_error *await_reply(source *from, cw_array *bytes)
{
    cw_attendant attendant = cw_peer_attendant(from->peer);
    for (;;) {
        cw_call_event event = cw_call_next(from->call, cw_monotonic_ns() + ATTEND_EVERY_NS, bytes);
        if (event == CW_CALL_MESSAGE)
            return NULL;
        if (event == CW_CALL_ENDED) {
            CW_TRY(cw_call_status(from->call));
            return cw_error_new(CW_UNAVAILABLE, "lost %s", from->peer->address);
        }
        CW_TRY(attendant.attend(attendant.context));
    }
}

/* The caller frees the reply. */
static cw_error *ask(source *from, const Commwatch__V1__ReadRequest *request,
                     Commwatch__V1__ReadReply **reply)
{
    cw_array bytes = {0};
    cw_message_append(&bytes, &request->base);
    cw_call_send(from->call, bytes.items, bytes.count);
    cw_error *error = await_reply(from, &bytes);
    *reply = error ? NULL : commwatch__v1__read_reply__unpack(NULL, bytes.count, bytes.items);
    cw_array_free(&bytes);
    if (!*reply)
        from->lease = 0;
    return *reply || error ? error : cw_error_new(CW_CORRUPT, "its reply does not decode");
}

static cw_error *borrow(source *from, const cw_query *query)
{
    CW_TRY(cw_call_open(from->peer->address, CW_READ_METHOD, CW_NO_DEADLINE, &from->call));
    cw_array question = {0};
    cw_query_encode(query, &question);
    Commwatch__V1__ReadRequest request = COMMWATCH__V1__READ_REQUEST__INIT;
    request.query = (ProtobufCBinaryData){question.count, question.items};
    Commwatch__V1__ReadReply *reply;
    cw_error *error = ask(from, &request, &reply);
    cw_array_free(&question);
    if (!reply)
        return error;
    from->lease = reply->lease;
    from->is_behind = reply->is_behind;
    if (reply->store_format > CW_STORE_FORMAT)
        error = cw_error_new(CW_UNAVAILABLE, "its store is of a newer format: ask it instead");
    commwatch__v1__read_reply__free_unpacked(reply, NULL);
    return error;
}

static cw_error *open_source(void *context, size_t shard)
{
    cw_joint *joint = context;
    source *from = &joint->sources[shard];
    from->peer = &joint->peers->shards[shard];
    return shard == joint->peers->self ? cw_engine_snapshot(joint->peers->engine, joint->query,
                                                            &from->own, &from->is_behind)
                                       : borrow(from, joint->query);
}

/* Leaves the last key in `key`. */
static cw_error *visit_page(const Commwatch__V1__ReadReply *page, cw_key *key, cw_entry_fn *visit,
                            void *context)
{
    for (size_t i = 0; i < page->n_entries; i++) {
        const Commwatch__V1__ReadReply__Entry *entry = page->entries[i];
        if (entry->n_key != CW_KEY_PARTS)
            return cw_error_new(CW_CORRUPT, "another shard gave a malformed key");
        memcpy(key->part, entry->key, sizeof key->part);
        CW_TRY(visit(context, key, entry->value.data, entry->value.len));
    }
    return NULL;
}

static cw_error *read_borrowed(source *from, cw_key_range range, cw_scope scope, cw_entry_fn *visit,
                               void *context)
{
    Commwatch__V1__ReadRequest request = COMMWATCH__V1__READ_REQUEST__INIT;
    request.lease = from->lease;
    request.table = range.first.table;
    request.first = range.first.part;
    request.last = range.last.part;
    request.n_first = request.n_last = CW_KEY_PARTS;
    request.scope = scope;
    do {
        Commwatch__V1__ReadReply *page;
        cw_error *error = ask(from, &request, &page);
        if (!page)
            return cw_error_wrap(error, "shard %zu", from->peer->shard);
        error = visit_page(page, &range.first, visit, context);
        request.skips_first = page->has_more && page->n_entries;
        commwatch__v1__read_reply__free_unpacked(page, NULL);
        CW_TRY(error);
    } while (request.skips_first);
    return NULL;
}

static cw_error *renumber(void *context, const cw_key *key, const void *value, size_t size)
{
    const renumbering *self = context;
    cw_key changed = *key;
    changed.part[self->part] += self->added;
    return self->visit(self->context, &changed, value, size);
}

static cw_error *read_source(source *from, cw_key_range range, cw_scope scope, renumbering how)
{
    if (!from->peer || from->peer->trouble)
        return NULL;
    return from->own ? cw_read_scope(from->own, range, scope, renumber, &how)
                     : read_borrowed(from, range, scope, renumber, &how);
}

static int64_t tag_of(size_t shard)
{
    return (int64_t)(shard + 1) << SHARD_SHIFT;
}

static cw_error *read_joint(void *context, cw_key_range range, cw_scope scope, cw_entry_fn *visit,
                            void *visitor)
{
    cw_joint *joint = context;
    cw_key_table table = range.first.table;
    if (table == CW_KEY_ATTEMPT || table == CW_KEY_AGENT) {
        for (size_t i = 0; i < joint->peers->count; i++) {
            renumbering how = {1, table == CW_KEY_ATTEMPT ? tag_of(i) : 0, visit, visitor};
            CW_TRY(read_source(&joint->sources[i], range, scope, how));
        }
        return NULL;
    }
    if (table == CW_KEY_BENCH_SYSTEM || table == CW_KEY_BENCH_LOG) {
        /* Each has a copy of these. */
        source *from = joint->sources;
        while (from + 1 < joint->sources + joint->peers->count &&
               (!from->peer || from->peer->trouble))
            from++;
        return read_source(from, range, scope, (renumbering){0, 0, visit, visitor});
    }
    int64_t attempt = range.first.part[0];
    size_t shard = (size_t)((uint64_t)attempt >> SHARD_SHIFT) - 1;
    if (shard >= joint->peers->count || range.last.part[0] != attempt)
        return cw_error_new(CW_FAILED, "table %d cannot be read across shards", table);
    range.first.part[0] = range.last.part[0] = attempt - tag_of(shard);
    return read_source(&joint->sources[shard], range, scope,
                       (renumbering){0, tag_of(shard), visit, visitor});
}

cw_joint *cw_joint_open(cw_peers *peers, cw_shard_set shards, const cw_query *query)
{
    cw_joint *joint = cw_alloc(sizeof *joint);
    joint->peers = peers;
    joint->query = query;
    joint->reader = cw_reader_of(read_joint, joint);
    cw_peers_each(peers, shards, open_source, joint);
    return joint;
}

static void give_back(source *from)
{
    Commwatch__V1__ReadRequest request = COMMWATCH__V1__READ_REQUEST__INIT;
    request.lease = from->lease;
    request.is_done = true;
    Commwatch__V1__ReadReply *reply;
    cw_error_free(ask(from, &request, &reply));
    if (reply)
        commwatch__v1__read_reply__free_unpacked(reply, NULL);
}

void cw_joint_close(cw_joint *joint)
{
    for (source *from = joint->sources; from < joint->sources + joint->peers->count; from++) {
        if (from->lease)
            give_back(from);
        cw_call_close(from->call);
        cw_reader_free(from->own);
    }
    cw_reader_free(joint->reader);
    free(joint);
}

cw_reader *cw_joint_reader(const cw_joint *joint)
{
    return joint->reader;
}

bool cw_joint_is_behind(const cw_joint *joint)
{
    bool is_behind = false;
    for (size_t i = 0; i < joint->peers->count; i++)
        is_behind |= joint->sources[i].is_behind;
    return is_behind;
}
