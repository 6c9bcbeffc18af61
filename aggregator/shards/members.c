#include "aggregator/shards/members.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/attempts.h"
#include "aggregator/server/messages.h"
#include "aggregator/shards/shards.h"
#include "aggregator/shards/state_file.h"
#include "aggregator/sharing.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/rpc/client.h"
#include "common/thread.h"
#include "proto/shards.pb-c.h"

#define GREET_EVERY_NS (2 * CW_SECOND)
#define GREET_AGAIN_NS (100 * CW_MILLISECOND) /* When the other was not settled. */
#define GREETING_PATIENCE_NS (4 * CW_SECOND)
#define COMPLAIN_AFTER_NS (10 * CW_SECOND) /* Shards start in any order. */
#define RETRY_NS CW_SECOND
/* A shard that the settings do not name is forgotten after this much silence. */
#define FORGET_AFTER_NS (600 * CW_SECOND)

typedef struct {
    cw_members *members;
    size_t shard;
    pthread_t thread;
    bool has_thread;
    int64_t heard_ns, due_ns;
    bool is_away, is_silent, was_reported;
} peer;

struct cw_members {
    cw_engine *engine;
    char *folder;
    size_t configured;
    pthread_t keeper;
    cw_array saved; /* The file as it was last written. The keeper's own. */
    atomic_bool stopping;

    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t changed;
    cw_directory directory;
    cw_directory wanted; /* The addresses that it must grow to; else no more than it has. */
    bool is_settled;     /* Its own list is complete, and its size is on disk. */
    bool has_news;       /* Another's list has changed. */
    peer peers[CW_MAX_SHARDS];
    unsigned pass;        /* The kind that is given out now, */
    size_t passes_out[2]; /* and how many of each kind are. */
};

const cw_directory *cw_members_lock(cw_members *members)
{
    pthread_mutex_lock(&members->mutex);
    return &members->directory;
}

void cw_members_unlock(cw_members *members)
{
    pthread_mutex_unlock(&members->mutex);
}

unsigned cw_members_take_pass(cw_members *members)
{
    pthread_mutex_lock(&members->mutex);
    unsigned pass = members->pass;
    members->passes_out[pass]++;
    pthread_mutex_unlock(&members->mutex);
    return pass;
}

void cw_members_return_pass(cw_members *members, unsigned pass)
{
    pthread_mutex_lock(&members->mutex);
    if (!--members->passes_out[pass] && pass != members->pass)
        pthread_cond_broadcast(&members->changed);
    pthread_mutex_unlock(&members->mutex);
}

bool cw_members_is_silent(cw_members *members, size_t shard)
{
    pthread_mutex_lock(&members->mutex);
    bool is_silent = members->peers[shard].is_silent;
    pthread_mutex_unlock(&members->mutex);
    return is_silent;
}

void cw_members_interrupt(cw_members *members)
{
    pthread_mutex_lock(&members->mutex);
    members->stopping = true;
    pthread_cond_broadcast(&members->changed);
    pthread_mutex_unlock(&members->mutex);
}

bool cw_members_are_stopping(const cw_members *members)
{
    return members->stopping;
}

/* Greeting others. All but attend() and greet_for_ever() are called with the mutex held. */

static void pack_greeting(const cw_directory *directory, size_t shard, cw_array *bytes)
{
    char *addresses[CW_MAX_SHARDS];
    for (size_t i = 0; i < directory->count; i++)
        addresses[i] = directory->shards[i].address;
    Commwatch__V1__Greeting greeting = COMMWATCH__V1__GREETING__INIT;
    greeting.sender = (uint32_t)directory->self;
    greeting.receiver = (uint32_t)shard;
    greeting.shards = addresses;
    greeting.n_shards = directory->count;
    greeting.digest = cw_directory_digest(directory, shard);
    cw_message_append(bytes, &greeting.base);
}

static cw_error *attend(void *members)
{
    return ((cw_members *)members)->stopping ? cw_error_new(CW_FAILED, "stopping") : NULL;
}

static cw_error *keep_reply(void *bytes, const void *reply, size_t size)
{
    cw_array_append(bytes, reply, size);
    return NULL;
}

/* It lets go of the mutex meanwhile. */
static cw_error *exchange(peer *other, Commwatch__V1__GreetingReply **reply)
{
    cw_members *members = other->members;
    cw_array request = {0}, bytes = {0};
    pack_greeting(&members->directory, other->shard, &request);
    char *address = cw_strdup(members->directory.shards[other->shard].address);
    pthread_mutex_unlock(&members->mutex);
    cw_call *call;
    cw_error *error =
        cw_call_open(address, CW_GREET_METHOD, cw_monotonic_ns() + GREETING_PATIENCE_NS, &call);
    if (!error)
        error =
            cw_call_complete(call, &request, keep_reply, &bytes, &(cw_attendant){attend, members});
    *reply = error ? NULL : commwatch__v1__greeting_reply__unpack(NULL, bytes.count, bytes.items);
    if (!error && !*reply)
        error = cw_error_new(CW_CORRUPT, "the reply of %s does not decode", address);
    cw_array_free(&request);
    cw_array_free(&bytes);
    free(address);
    pthread_mutex_lock(&members->mutex);
    return error;
}

static void note_absence(peer *other, const cw_error *error, int64_t began_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    other->is_away = true;
    other->is_silent = now_ns - began_ns >= GREETING_PATIENCE_NS && other->heard_ns < began_ns;
    other->members->directory.shards[other->shard].was_asked = true;
    if (other->was_reported || other->members->stopping ||
        (error->code == CW_UNAVAILABLE && now_ns - other->heard_ns < COMPLAIN_AFTER_NS))
        return;
    cw_log(CW_LOG_WARNING, "shard %zu is down: %s", other->shard, error->message);
    other->was_reported = true;
}

static void note_reply(peer *other, const Commwatch__V1__GreetingReply *reply)
{
    cw_members *members = other->members;
    if (other->was_reported)
        cw_log(CW_LOG_INFO, "shard %zu is up", other->shard);
    other->is_away = other->is_silent = other->was_reported = false;
    other->heard_ns = cw_monotonic_ns();
    if (!reply->is_settled) {
        other->due_ns = other->heard_ns + GREET_AGAIN_NS;
        return;
    }
    cw_directory_entry *entry = &members->directory.shards[other->shard];
    if (reply->has_changed)
        cw_directory_take_list(&members->directory, other->shard, reply->kept_jobs,
                               reply->n_kept_jobs);
    if (reply->has_changed || !entry->has_handed_over) {
        members->has_news = true;
        pthread_cond_broadcast(&members->changed);
    }
    entry->has_handed_over = entry->was_asked = true;
}

static void greet(peer *other)
{
    int64_t began_ns = cw_monotonic_ns();
    other->due_ns = began_ns + GREET_EVERY_NS;
    Commwatch__V1__GreetingReply *reply;
    cw_error *error = exchange(other, &reply);
    bool is_member = other->shard < other->members->directory.count;
    if (is_member && error)
        note_absence(other, error, began_ns);
    else if (is_member)
        note_reply(other, reply);
    if (reply)
        commwatch__v1__greeting_reply__free_unpacked(reply, NULL);
    cw_error_free(error);
}

static void *greet_for_ever(void *argument)
{
    peer *other = argument;
    cw_members *members = other->members;
    pthread_mutex_lock(&members->mutex);
    while (!members->stopping) {
        if (other->shard >= members->directory.count)
            pthread_cond_wait(&members->changed, &members->mutex);
        else if (cw_monotonic_ns() < other->due_ns)
            cw_cond_wait_until(&members->changed, &members->mutex, other->due_ns);
        else
            greet(other);
    }
    pthread_mutex_unlock(&members->mutex);
    return NULL;
}

static void start_greeting(cw_members *members)
{
    for (size_t i = 0; i < members->directory.count; i++) {
        peer *other = &members->peers[i];
        if (other->has_thread || i == members->directory.self)
            continue;
        *other = (peer){members, i, .has_thread = true, .heard_ns = cw_monotonic_ns()};
        other->thread = cw_thread_start("greeter", greet_for_ever, other);
    }
    pthread_cond_broadcast(&members->changed);
}

/* Being greeted. */

static cw_error *check_greeting(const cw_directory *directory,
                                const Commwatch__V1__Greeting *greeting)
{
    if (!greeting || greeting->n_shards > CW_MAX_SHARDS || greeting->sender >= greeting->n_shards)
        return cw_error_new(CW_USAGE, "the request is not a Greeting");
    if (greeting->receiver != directory->self || greeting->sender == directory->self)
        return cw_error_new(CW_USAGE, "shard %zu answers there: --shards or --shard is wrong",
                            directory->self);
    bool is_local = cw_address_is_local(directory->shards[directory->self].address);
    for (size_t i = 0; i < greeting->n_shards; i++) {
        const char *address = greeting->shards[i];
        CW_TRY(cw_address_check(address));
        /* A token goes to loopback without TLS. */
        if (cw_address_path(address) || (cw_address_is_local(address) && !is_local))
            return cw_error_new(CW_USAGE, "%s is not an address that other hosts can use", address);
    }
    return NULL;
}

static void welcome(cw_members *members, const Commwatch__V1__Greeting *greeting, cw_array *bytes)
{
    cw_directory *directory = &members->directory;
    peer *other = &members->peers[greeting->sender];
    other->heard_ns = cw_monotonic_ns();
    other->is_silent = false;
    if (other->is_away)
        other->due_ns = 0;
    other->is_away = false;
    while (greeting->sender >= directory->count && members->wanted.count <= greeting->sender)
        cw_directory_add(&members->wanted, greeting->shards[members->wanted.count]);
    pthread_cond_broadcast(&members->changed);

    const cw_array *kept = &directory->shards[directory->self].kept.items;
    Commwatch__V1__GreetingReply reply = COMMWATCH__V1__GREETING_REPLY__INIT;
    reply.is_settled = members->is_settled && greeting->sender < directory->count;
    reply.has_changed =
        reply.is_settled && greeting->digest != cw_directory_digest(directory, directory->self);
    reply.kept_jobs = kept->items;
    reply.n_kept_jobs = reply.has_changed ? kept->count : 0;
    cw_message_append(bytes, &reply.base);
}

cw_error *cw_members_answer(cw_members *members, const void *request, size_t size, cw_array *reply)
{
    Commwatch__V1__Greeting *greeting = commwatch__v1__greeting__unpack(NULL, size, request);
    cw_error *error = check_greeting(cw_members_lock(members), greeting);
    if (!error)
        welcome(members, greeting, reply);
    cw_members_unlock(members);
    if (greeting)
        commwatch__v1__greeting__free_unpacked(greeting, NULL);
    return error;
}

/* The keeper. Its steps are called with the mutex held, and let go of it while they use the disk.
 */

static cw_error *list_jobs(cw_engine *engine, cw_array *jobs)
{
    cw_reader *reader;
    bool is_behind;
    /* For that view the log is filed, and no summary is waited for. */
    CW_TRY(cw_engine_snapshot(engine, &(cw_query){.view = "shards"}, &reader, &is_behind));
    cw_attempts all = {0};
    cw_error *error = cw_attempts_load(reader, CW_NULL, &all);
    CW_EACH (const cw_attempt, attempt, &all.list)
        *CW_PUSH(jobs, cw_symbol) = attempt->job;
    cw_attempts_free(&all);
    cw_reader_free(reader);
    return error || !is_behind ? error : cw_error_new(CW_UNAVAILABLE, "analysis is behind");
}

static cw_error *keep_stored_jobs(cw_members *members, size_t count)
{
    unsigned old_pass = members->pass;
    members->pass = !old_pass;
    while (members->passes_out[old_pass])
        pthread_cond_wait(&members->changed, &members->mutex);
    cw_array jobs = {0};
    pthread_mutex_unlock(&members->mutex);
    cw_error *error = list_jobs(members->engine, &jobs);
    pthread_mutex_lock(&members->mutex);
    cw_directory_keep(&members->directory, &jobs, count);
    cw_array_free(&jobs);
    return error;
}

static cw_error *save(cw_members *members)
{
    cw_array bytes = {0}, *saved = &members->saved;
    cw_shard_state_encode(&members->directory, members->configured, &bytes);
    pthread_mutex_unlock(&members->mutex);
    bool is_same = bytes.count == saved->count && !memcmp(bytes.items, saved->items, bytes.count);
    cw_error *error = is_same ? NULL : cw_shard_state_save(members->folder, &bytes);
    pthread_mutex_lock(&members->mutex);
    cw_array_free(error ? &bytes : saved);
    if (!error)
        *saved = bytes;
    return error;
}

/* The jobs that run here are kept first, so that none of their data is turned away. Those that
 * begin in between are caught when it settles. */
static cw_error *grow(cw_members *members)
{
    size_t count = members->wanted.count;
    CW_TRY(keep_stored_jobs(members, count));
    cw_directory *directory = &members->directory;
    while (directory->count < count) {
        const char *address = members->wanted.shards[directory->count].address;
        cw_log(CW_LOG_INFO, "shard %zu has joined, at %s", directory->count, address);
        members->peers[directory->count].heard_ns = cw_monotonic_ns();
        cw_directory_add(directory, address);
    }
    if (members->wanted.count == count)
        cw_directory_cut(&members->wanted, 0);
    members->is_settled = false;
    start_greeting(members);
    return NULL;
}

static cw_error *settle(cw_members *members)
{
    members->has_news = false;
    cw_error *error = keep_stored_jobs(members, members->directory.count);
    if (!error)
        error = save(members);
    members->has_news |= error != NULL;
    members->is_settled |= !error;
    return error;
}

static void forget_the_departed(cw_members *members)
{
    size_t last = members->directory.count - 1;
    if (last < members->configured ||
        cw_monotonic_ns() - members->peers[last].heard_ns < FORGET_AFTER_NS)
        return;
    cw_log(CW_LOG_WARNING, "shard %zu is silent and not in --shards, so its jobs may come here",
           last);
    cw_directory_cut(&members->directory, last);
    members->has_news = true;
}

static void *keep(void *argument)
{
    cw_members *members = argument;
    bool is_failing = false;
    pthread_mutex_lock(&members->mutex);
    start_greeting(members);
    while (!members->stopping) {
        forget_the_departed(members);
        bool grows = members->wanted.count > members->directory.count;
        if (!grows && members->is_settled && !members->has_news) {
            cw_cond_wait_until(&members->changed, &members->mutex, cw_monotonic_ns() + RETRY_NS);
            continue;
        }
        cw_error *error = grows ? grow(members) : settle(members);
        if (error && !is_failing && !members->stopping)
            cw_log(CW_LOG_WARNING, "cannot tell the other shards which jobs are here: %s",
                   error->message);
        is_failing = error != NULL;
        cw_error_free(error);
        for (int64_t until_ns = cw_monotonic_ns() + RETRY_NS;
             is_failing && !members->stopping &&
             cw_cond_wait_until(&members->changed, &members->mutex, until_ns);)
            continue;
    }
    pthread_mutex_unlock(&members->mutex);
    return NULL;
}

static void free_members(cw_members *members)
{
    cw_directory_cut(&members->directory, 0);
    cw_directory_cut(&members->wanted, 0);
    cw_array_free(&members->saved);
    free(members->folder);
    free(members);
}

cw_error *cw_members_start(cw_engine *engine, const char *folder, const cw_shard_settings *settings,
                           cw_members **members)
{
    cw_members *started = cw_alloc(sizeof *started);
    started->engine = engine;
    started->folder = cw_strdup(folder);
    started->configured = settings->addresses.count;
    pthread_mutex_init(&started->mutex, NULL);
    pthread_cond_init(&started->changed, NULL);
    *members = NULL;
    cw_error *error = cw_shard_state_load(folder, settings, &started->directory);
    if (error || !started->configured) {
        free_members(started);
        return error;
    }
    /* A later start tells by this that its list is shorter, however soon this one ends. If it
     * fails, the keeper tries again and reports that. */
    pthread_mutex_lock(&started->mutex);
    cw_error_free(save(started));
    pthread_mutex_unlock(&started->mutex);
    started->keeper = cw_thread_start("shard-keeper", keep, started);
    *members = started;
    return NULL;
}

void cw_members_stop(cw_members *members)
{
    if (!members)
        return;
    cw_members_interrupt(members);
    pthread_join(members->keeper, NULL);
    for (size_t i = 0; i < CW_MAX_SHARDS; i++) {
        if (members->peers[i].has_thread)
            pthread_join(members->peers[i].thread, NULL);
    }
    free_members(members);
}
