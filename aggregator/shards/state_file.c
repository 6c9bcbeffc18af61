#include "aggregator/shards/state_file.h"

#include <stdlib.h>

#include "aggregator/server/messages.h"
#include "common/memory.h"
#include "common/small_file.h"
#include "proto/shards.pb-c.h"

#define FILE_NAME "shards"

enum {
    FORMAT = 1
};

static cw_error *check_state(const char *path, const Commwatch__V1__ShardState *state,
                             const cw_shard_settings *settings)
{
    if (state && state->format > FORMAT)
        return cw_error_new(CW_FAILED, "%s is of format %u, and this release knows up to %d", path,
                            state->format, FORMAT);
    if (!state || !state->format || state->shard >= state->n_members ||
        state->n_members > CW_MAX_SHARDS)
        return cw_error_new(
            CW_CORRUPT, "%s is damaged: remove it, and the other shards will fill it again", path);
    if (!settings->addresses.count && state->n_members > 1)
        return cw_error_new(CW_FAILED,
                            "this store is shard %u of %zu: give --shards and --shard, or remove "
                            "%s to use it alone",
                            state->shard, state->n_members, path);
    if (settings->self != state->shard)
        return cw_error_new(CW_FAILED,
                            "this store is shard %u, not shard %zu: mend --shard, or remove %s to "
                            "renumber it",
                            state->shard, settings->self, path);
    return NULL;
}

static void adopt(const Commwatch__V1__ShardState *state, cw_directory *directory)
{
    bool has_shrunk = directory->count < state->configured;
    for (size_t i = 0; i < state->n_members && (i < directory->count || !has_shrunk); i++) {
        const Commwatch__V1__ShardState__Member *member = state->members[i];
        if (i == directory->count)
            cw_directory_add(directory, member->address);
        directory->shards[i].has_handed_over = member->has_handed_over;
        cw_directory_take_list(directory, i, member->kept_jobs, member->n_kept_jobs);
    }
}

static cw_error *read_state(const char *path, const cw_array *bytes,
                            const cw_shard_settings *settings, cw_directory *directory)
{
    Commwatch__V1__ShardState *state =
        commwatch__v1__shard_state__unpack(NULL, bytes->count, bytes->items);
    cw_error *error = check_state(path, state, settings);
    if (!error && directory->count)
        adopt(state, directory);
    if (state)
        commwatch__v1__shard_state__free_unpacked(state, NULL);
    return error;
}

cw_error *cw_shard_state_load(const char *folder, const cw_shard_settings *settings,
                              cw_directory *directory)
{
    directory->self = settings->self;
    for (size_t i = 0; i < settings->addresses.count; i++)
        cw_directory_add(directory, settings->addresses.items[i]);
    char *path = cw_format("%s/" FILE_NAME, folder);
    cw_array bytes = {0};
    cw_error *error = cw_small_file_read(path, &bytes);
    if (!error) {
        error = read_state(path, &bytes, settings, directory);
    } else if (error->code == CW_NOT_FOUND) {
        cw_error_free(error);
        error = NULL;
    }
    cw_array_free(&bytes);
    free(path);
    return error;
}

/* Its own list is left out. It is made afresh from the store, so deleted jobs drop out of it. */
void cw_shard_state_encode(const cw_directory *directory, size_t configured, cw_array *bytes)
{
    Commwatch__V1__ShardState__Member members[CW_MAX_SHARDS], *pointers[CW_MAX_SHARDS];
    for (size_t i = 0; i < directory->count; i++) {
        const cw_directory_entry *entry = &directory->shards[i];
        commwatch__v1__shard_state__member__init(pointers[i] = &members[i]);
        members[i].address = entry->address;
        members[i].has_handed_over = entry->has_handed_over;
        members[i].kept_jobs = entry->kept.items.items;
        members[i].n_kept_jobs = i == directory->self ? 0 : entry->kept.items.count;
    }
    Commwatch__V1__ShardState state = COMMWATCH__V1__SHARD_STATE__INIT;
    state.format = FORMAT;
    state.shard = (uint32_t)directory->self;
    state.configured = (uint32_t)configured;
    state.members = pointers;
    state.n_members = directory->count;
    bytes->count = 0;
    cw_message_append(bytes, &state.base);
}

cw_error *cw_shard_state_save(const char *folder, const cw_array *bytes)
{
    return cw_small_file_replace(folder, FILE_NAME, bytes->items, bytes->count);
}
