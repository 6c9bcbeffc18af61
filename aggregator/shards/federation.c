#include "aggregator/shards/federation.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/server/client.h"
#include "aggregator/shards/benchmarks.h"
#include "aggregator/shards/joint.h"
#include "aggregator/shards/merge.h"
#include "aggregator/sharing.h"
#include "aggregator/views/bench/system.h"
#include "aggregator/views/paging.h"
#include "aggregator/views/request.h"
#include "aggregator/views/shards.h"

/* A view or an export on its way to the caller. */
typedef struct {
    cw_sink sink;
    cw_sink *out; /* NULL for an export, which has the next two instead. */
    cw_block_fn *emit;
    void *context;
    bool has_begun; /* The caller has had a part of it, so it cannot be asked for again. */

    const cw_query *query;
    /* The same and `out`, as they were before the choice of a page was taken out of them. */
    const cw_query *whole_query;
    cw_sink *unpaged;
    cw_engine *engine;
    cw_members *members;
    cw_peers peers;
    cw_shard_set holders; /* Of the jobs that it names. */
    cw_shard_set unheard; /* Those that may keep any job, for all that we know. */
} answering;

static cw_error *pass_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    answering *self = (answering *)sink;
    self->has_begun = true;
    return self->out->columns(self->out, columns, count);
}

static cw_error *pass_row(cw_sink *sink, const cw_value *cells)
{
    cw_sink *out = ((answering *)sink)->out;
    return out->row(out, cells);
}

static cw_error *pass_note(cw_sink *sink, const char *text)
{
    answering *self = (answering *)sink;
    self->has_begun = true;
    return self->out->note(self->out, text);
}

static cw_error *pass_block(void *context, const void *block, size_t size)
{
    answering *self = context;
    self->has_begun = true;
    return self->emit(self->context, block, size);
}

/* In a comparison a name may end in :STEP or :FIRST:LAST, or have those colons as its own. */
static cw_shard_set holders_of(const cw_directory *directory, const char *text, bool may_have_steps)
{
    cw_shard_set holders = 0;
    char *job = cw_strdup(text);
    for (int cuts = 0;; cuts++) {
        holders |= cw_directory_holders(directory, cw_job_symbol(job));
        char *colon = strrchr(job, ':');
        if (!may_have_steps || cuts == 2 || !colon || colon[1 + strspn(colon + 1, "-0123456789")])
            break;
        *colon = '\0';
    }
    free(job);
    return holders;
}

static void begin(answering *self, bool compares)
{
    cw_members *members = self->members;
    cw_peers_init(&self->peers, self->engine, members, self->query);
    const char *names[] = {cw_query_argument(self->query, "job"),
                           cw_query_argument(self->query, "baseline")};
    const cw_directory *directory = cw_members_lock(members);
    for (size_t i = 0; names[0] && i < CW_COUNT(names) && names[i]; i++)
        self->holders |= holders_of(directory, names[i], compares);
    for (size_t i = 0; i < directory->count; i++) {
        if (i != directory->self && !directory->shards[i].has_handed_over)
            self->unheard |= cw_shard_bit(i);
    }
    cw_members_unlock(members);
    /* The cluster may have grown since the addresses were copied. */
    if (self->holders & ~cw_peers_all(&self->peers))
        self->holders = cw_peers_all(&self->peers);
}

static cw_error *ask_holder(answering *self, size_t shard)
{
    cw_peers *peers = &self->peers;
    cw_error *error;
    if (self->out) {
        cw_sink *paged = self->out;
        self->out = self->unpaged;
        error = cw_peers_query(peers, shard, self->whole_query, &self->sink);
        self->out = paged;
    } else if (shard == peers->self) {
        error = cw_engine_export(peers->engine, self->query, pass_block, self);
    } else {
        cw_attendant attendant = cw_peer_attendant(&peers->shards[shard]);
        error = cw_client_export_shard(peers->shards[shard].address, self->query, pass_block, self,
                                       &attendant);
    }
    return shard == peers->self
               ? error
               : cw_peer_blame(error, cw_query_argument(self->query, "job"), shard);
}

/* "No such job" is not said of one that may lie on a shard which is down. */
static cw_error *doubt(const answering *self, cw_error *not_found)
{
    cw_shard_set suspects = self->holders ? self->holders | self->unheard : UINT64_MAX;
    for (size_t i = 0; i < self->peers.count; i++) {
        const cw_error *trouble = self->peers.shards[i].trouble;
        if (!trouble || !(suspects & cw_shard_bit(i)))
            continue;
        cw_error *error = cw_error_new(CW_UNAVAILABLE, "shard %zu is down (%s), and elsewhere: %s",
                                       i, trouble->message, not_found->message);
        cw_error_free(not_found);
        return error;
    }
    return not_found;
}

/* That document is read by people who never see the notes. */
static cw_error *add_to_evidence(cw_sink *sink, const char *text)
{
    const cw_value cells[] = {cw_text("Missing data"), cw_text(text), cw_text(NULL)};
    return pass_row(sink, cells);
}

static cw_error *ask_jointly(answering *self, cw_shard_set shards)
{
    cw_joint *joint = cw_joint_open(&self->peers, shards, self->query);
    cw_engine *engine = self->peers.engine;
    cw_reader *reader = cw_joint_reader(joint);
    cw_error *error = self->out
                          ? cw_engine_query_on(engine, reader, cw_joint_is_behind(joint),
                                               self->query, &self->sink)
                          : cw_engine_export_on(engine, reader, self->query, pass_block, self);
    cw_joint_close(joint);
    if (error && !cw_is_end_of_page(error))
        return error->code == CW_NOT_FOUND ? doubt(self, error) : error;
    if (!error && strcmp(self->query->view, "evidence") == 0)
        error = cw_peers_note_troubles(
            &self->peers, &(answering){.sink.note = add_to_evidence, .out = self->out}.sink);
    return self->out ? cw_peers_end_answer(&self->peers, error, self->out) : NULL;
}

/* A job that is not where it belongs is looked for everywhere. That also finds names like it. */
static cw_error *ask_about_jobs(answering *self)
{
    cw_shard_set holders = self->holders, all = cw_peers_all(&self->peers);
    bool has_one_holder = !(holders & (holders - 1));
    cw_error *error = has_one_holder ? ask_holder(self, (size_t)__builtin_ctzll(holders))
                                     : ask_jointly(self, holders);
    if (!error || error->code != CW_NOT_FOUND || self->has_begun || holders == all)
        return error;
    cw_error_free(error);
    return ask_jointly(self, all);
}

static cw_error *ask_view(answering *self, const cw_view *view)
{
    cw_peers *peers = &self->peers;
    cw_shard_set all = cw_peers_all(peers);
    if (view == &cw_shards_view)
        return cw_merge_view(peers, self->holders ? self->holders : all, self->query, self->out);
    if (peers->count == 1)
        return cw_peers_query(peers, peers->self, self->query, self->out);
    if (cw_view_is_of_benchmarks(view))
        return cw_bench_shard_blame(cw_peers_query(peers, CW_BENCH_SHARD, self->query, self->out));
    if (cw_view_is_merged(view->name) && (!self->holders || cw_view_is_of_stores(view->name)))
        return cw_merge_view(peers, self->holders ? self->holders : all, self->query, self->out);
    if (self->holders)
        return ask_about_jobs(self);
    if (view->needs_job || view->is_immediate)
        return cw_peers_query(peers, peers->self, self->query, self->out);
    return ask_jointly(self, all);
}

static cw_error *answer_page(void *context, const cw_query *query, cw_sink *sink)
{
    answering *self = context;
    const cw_view *view;
    CW_TRY(cw_query_check(query, &view));
    self->query = query;
    self->out = sink;
    begin(self, cw_view_variant(view, query)->opens_two_jobs);
    cw_error *error = ask_view(self, view);
    cw_peers_free(&self->peers);
    return error;
}

cw_error *cw_federated_query(cw_engine *engine, cw_members *members, const cw_query *query,
                             cw_sink *sink)
{
    answering self = {.sink = {pass_columns, pass_row, pass_note},
                      .whole_query = query,
                      .unpaged = sink,
                      .engine = engine,
                      .members = members};
    return cw_answer_page(query, sink, answer_page, &self);
}

cw_error *cw_federated_export(cw_engine *engine, cw_members *members, const cw_query *query,
                              cw_block_fn *emit, void *context)
{
    cw_query patient = *query;
    patient.view = "";
    patient.wait_for_analysis = true;
    answering self = {
        .emit = emit, .context = context, .query = &patient, .engine = engine, .members = members};
    begin(&self, false);
    cw_error *error =
        self.holders ? ask_about_jobs(&self) : cw_engine_export(engine, query, emit, context);
    cw_peers_free(&self.peers);
    return error;
}
