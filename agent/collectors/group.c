/* Opening and closing groups. A closed group's entry is used again once the agent has made all its
 * records safe, so a job may go through any number of groups. */
#include <string.h>

#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

static bool is_idle(cw_ring_progress *progress)
{
    return atomic_load(&progress->completed) == atomic_load(&progress->started);
}

static void retire_if_idle(commwatch_group *group)
{
    if (group->closed && !group->retired && is_idle(&group->shared->collectives) &&
        is_idle(&group->shared->messages)) {
        group->retired = true;
        group->retired_at = atomic_load(&group->rank->writer->ring.file->head);
    }
}

/* Entries are taken in turn, which leaves each to the reader for as long as possible. */
static commwatch_group *find_entry(cw_writer *writer)
{
    uint64_t tail = atomic_load(&writer->ring.file->tail);
    for (size_t tried = 0; tried < CW_RING_GROUPS; tried++) {
        commwatch_group *group = &writer->groups[writer->groups_opened++ % CW_RING_GROUPS];
        retire_if_idle(group);
        if (!group->shared || (group->retired && group->retired_at <= tail))
            return group;
    }
    return NULL;
}

static void label(cw_ring_group_definition *definition, const char *role, const char *name)
{
    cw_text_set(definition->role, sizeof definition->role, role);
    cw_text_set(definition->name, sizeof definition->name, name);
}

static void publish(commwatch_group *group, const cw_ring_group_definition *definition)
{
    cw_publish(group->rank->writer, &group->shared->version, &group->shared->definition, definition,
               sizeof *definition);
}

static void define(commwatch_group *group, const commwatch_group_options *options)
{
    cw_ring_group_definition definition = {
        .reference = group->reference,
        .rank = group->rank->index,
        .local_rank = (int32_t)options->local_rank,
        .size = options->member_count,
    };
    cw_text_set_unique(definition.id, sizeof definition.id, options->id);
    label(&definition, options->role, options->name);
    cw_ring_group *shared = group->shared;
    atomic_store(&shared->collectives.started, 0);
    atomic_store(&shared->collectives.completed, 0);
    atomic_store(&shared->messages.started, 0);
    atomic_store(&shared->messages.completed, 0);
    publish(group, &definition);
    atomic_store(&shared->closed, false);
}

static commwatch_group *open_group(commwatch_rank *rank, const commwatch_group_options *options)
{
    cw_writer *writer = rank->writer;
    size_t count = (size_t)options->member_count;
    commwatch_group *group = find_entry(writer);
    /* One allocation holds the pairs and then the members. */
    cw_pair *pairs = group ? calloc(count, sizeof *pairs + sizeof *group->members) : NULL;
    if (!pairs)
        return &writer->unrecorded[rank->index];

    size_t index = (size_t)(group - writer->groups);
    uint32_t reference = (group->shared ? group->reference : (uint32_t)index) + CW_RING_GROUPS;
    free(group->pairs);
    *group = (commwatch_group){
        .rank = rank,
        .shared = &writer->ring.file->groups[index],
        .reference = reference,
        .member_count = options->member_count,
        .pairs = pairs,
    };
    if (options->members)
        group->members = memcpy(pairs + count, options->members, count * sizeof *group->members);
    define(group, options);
    return group;
}

commwatch_group *commwatch_group_open(commwatch_rank *rank, const commwatch_group_options *options)
{
    if (!rank)
        return NULL;
    if (!options || options->size < sizeof *options || !options->id || !*options->id ||
        options->local_rank < 0 || options->local_rank >= options->member_count) {
        cw_explain("a group needs its size field, an id, and a local_rank below member_count");
        return &rank->writer->unrecorded[rank->index];
    }
    int saved_errno = cw_process_lock();
    commwatch_group *group = open_group(rank, options);
    cw_process_unlock(saved_errno);
    return group;
}

void commwatch_group_rename(commwatch_group *group, const char *role, const char *name)
{
    if (!group || !group->shared)
        return;
    int saved_errno = cw_process_lock();
    cw_ring_group_definition definition = group->shared->definition;
    label(&definition, role, name);
    publish(group, &definition);
    cw_process_unlock(saved_errno);
}

/* A job that goes through groups must not come to hold a table full of member lists. Each is freed
 * only some closes later, in case another thread was still calling when its group was closed. */
static void free_an_older_list(commwatch_group *closed)
{
    cw_writer *writer = closed->rank->writer;
    commwatch_group **place = &writer->closed[writer->groups_closed++ % CW_LENGTH(writer->closed)];
    commwatch_group *older = *place;
    *place = closed;
    if (!older)
        return;
    retire_if_idle(older);
    if (older->retired) {
        free(older->pairs);
        older->member_count = 0;
        older->members = NULL;
        older->pairs = NULL;
    }
}

void commwatch_group_close(commwatch_group *group)
{
    if (!group || !group->shared)
        return;
    int saved_errno = cw_process_lock();
    group->closed = true;
    atomic_store(&group->shared->closed, true);
    retire_if_idle(group);
    free_an_older_list(group);
    cw_process_unlock(saved_errno);
}
