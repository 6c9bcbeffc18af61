/* Opening and closing groups. A closed group's entry is used again once the agent has made all its
 * records safe, so a job may go through any number of groups. */
#include <string.h>

#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

static bool is_idle(cw_ring_progress *progress)
{
    return atomic_load(&progress->completed) == atomic_load(&progress->issued);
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
    if (role)
        cw_text_set(definition->role, sizeof definition->role, role);
    if (name)
        cw_text_set(definition->name, sizeof definition->name, name);
}

static void publish(commwatch_group *group, const cw_ring_group_definition *definition)
{
    cw_publish(group->rank->writer, &group->shared->version, &group->shared->definition, definition,
               sizeof *definition);
}

static void reset(cw_ring_progress *progress)
{
    atomic_store(&progress->issued, 0);
    atomic_store(&progress->completed, 0);
    atomic_store(&progress->queued, 0);
}

/* They lie after the pairs, in the same allocation. Other threads may be recording. */
static void set_members(commwatch_group *group, const int32_t *members)
{
    size_t count = (size_t)group->member_count;
    if (members && !group->members)
        group->members = memcpy(group->pairs + count, members, count * sizeof *members);
}

static void define(commwatch_group *group, const commwatch_group_options *options, uint32_t origin)
{
    cw_ring_group_definition definition = {
        .reference = group->reference,
        .rank = group->rank->index,
        .local_rank = (int32_t)options->local_rank,
        .size = options->member_count,
        .origin = origin,
    };
    cw_text_set_unique(definition.id, sizeof definition.id, options->id);
    label(&definition, options->role, options->name);
    cw_ring_group *shared = group->shared;
    reset(&shared->collectives);
    reset(&shared->messages);
    publish(group, &definition);
    atomic_store(&shared->closed, false);
}

static commwatch_group *open_group(commwatch_rank *rank, const commwatch_group_options *options)
{
    cw_writer *writer = rank->writer;
    size_t count = (size_t)options->member_count;
    commwatch_group *group = find_entry(writer);
    cw_pair *pairs = group ? calloc(count, sizeof *pairs + sizeof(int32_t)) : NULL;
    if (!pairs)
        return &writer->unrecorded[rank->held->index];

    size_t index = (size_t)(group - writer->groups);
    uint32_t reference = (group->shared ? group->reference : (uint32_t)index) + CW_RING_GROUPS;
    free(group->pairs);
    *group = (commwatch_group){
        .rank = rank->held,
        .shared = &writer->ring.file->groups[index],
        .reference = reference,
        .member_count = options->member_count,
        .local_rank = (int32_t)options->local_rank,
        .pairs = pairs,
    };
    set_members(group, options->members);
    define(group, options, cw_origin_of(rank->flags));
    return group;
}

commwatch_group *commwatch_group_open(commwatch_rank *rank, const commwatch_group_options *options)
{
    if (!rank)
        return NULL;
    if (!options || options->size < sizeof *options || !options->id || !*options->id ||
        options->local_rank < 0 || options->local_rank >= options->member_count) {
        cw_explain("a group needs its size field, an id, and a local_rank below member_count");
        return &rank->writer->unrecorded[rank->held->index];
    }
    int saved_errno = cw_process_lock();
    commwatch_group *group = open_group(rank, options);
    cw_process_unlock(saved_errno);
    return group;
}

static void describe(commwatch_group *group, const char *role, const char *name,
                     const int32_t *members)
{
    set_members(group, members);
    cw_ring_group_definition definition = group->shared->definition;
    label(&definition, role, name);
    definition.revision++;
    publish(group, &definition);
}

void commwatch_group_describe(commwatch_group *group, const char *role, const char *name,
                              const int32_t *members)
{
    if (!group)
        return;
    int saved_errno = cw_process_lock();
    if (group->shared && !group->closed)
        describe(group, role, name, members);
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

/* Past the last entry that has ever been used. */
static commwatch_group *end_of_groups(cw_writer *writer)
{
    return writer->groups +
           (writer->groups_opened < CW_RING_GROUPS ? writer->groups_opened : CW_RING_GROUPS);
}

size_t commwatch_library_groups(commwatch_rank *rank, commwatch_group_state *groups,
                                size_t capacity)
{
    if (!rank)
        return 0;
    size_t count = 0;
    int saved_errno = cw_process_lock();
    for (commwatch_group *each = rank->writer->groups; each < end_of_groups(rank->writer); each++) {
        const cw_ring_group *shared = each->shared;
        if (each->rank != rank->held || each->closed ||
            shared->definition.origin != CW_RING_ORIGIN_LIBRARY)
            continue;
        if (count < capacity)
            groups[count] = (commwatch_group_state){
                each, each->reference, shared->collectives.issued + shared->messages.issued,
                each->member_count, shared->definition.local_rank};
        count++;
    }
    cw_process_unlock(saved_errno);
    return count;
}

uint64_t commwatch_moves(commwatch_rank *rank)
{
    if (!rank)
        return 0;
    uint64_t moves = 0;
    int saved_errno = cw_process_lock();
    for (commwatch_group *each = rank->writer->groups; each < end_of_groups(rank->writer); each++) {
        if (each->rank == rank->held)
            moves += cw_ring_moves(each->shared);
    }
    cw_process_unlock(saved_errno);
    return moves;
}
