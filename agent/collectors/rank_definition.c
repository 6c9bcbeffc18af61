#include "agent/collectors/rank_definition.h"

#include <gnu/libc-version.h>
#include <string.h>

#include "agent/collectors/device.h"
#include "agent/collectors/launcher.h"
#include "agent/collectors/text.h"

enum { /* How a device is known, from the least sure way on. */
    BY_ENVIRONMENT = 1,
    BY_INDEX,
    BY_IDENTITY,
};

static bool is_given(const char *text)
{
    return text && *text;
}

static void describe_device(cw_held_rank *rank, const commwatch_options *options,
                            cw_ring_rank_definition *definition)
{
    bool has_index = options->flags & COMMWATCH_HAS_DEVICE;
    int certainty = is_given(options->device_uuid) || is_given(options->device_pci) ? BY_IDENTITY
                    : has_index                                                     ? BY_INDEX
                                : BY_ENVIRONMENT;
    if (certainty < rank->device_certainty)
        return;
    rank->device_certainty = certainty;
    /* The environment speaks of the process, and so of its first rank alone. */
    bool is_first = rank->index == 0;
    int64_t index = has_index  ? options->device
                    : is_first ? cw_text_number(cw_env("COMMWATCH_DEVICE"))
                               : -1;
    cw_text_set(definition->device_uuid, sizeof definition->device_uuid, options->device_uuid);
    cw_text_set(definition->device_pci, sizeof definition->device_pci, options->device_pci);
    /* A launcher's task that starts several ranks has one local rank for them all. */
    int64_t task = cw_launcher_rank();
    int64_t tasks = cw_launcher_world_size();
    bool is_task =
        is_first && (task < 0 || task == rank->number) && (tasks < 0 || tasks >= rank->world_size);
    if (certainty == BY_IDENTITY)
        cw_device_locate(definition, index, "");
    else
        cw_device_describe(definition, index, is_task ? cw_launcher_local_rank() : -1, "");
}

static void add_collector(cw_ring_rank_definition *definition, const commwatch_rank *handle)
{
    if (*handle->collector)
        cw_text_append(definition->collector, sizeof definition->collector, "%s%s",
                       *definition->collector ? "+" : "", handle->collector);
    if (*handle->versions)
        cw_text_append(definition->versions, sizeof definition->versions, "%s%s", handle->versions,
                       cw_text_ends(handle->versions, "\n") ? "" : "\n");
}

/* From the framework inwards and then by name, so that the order of loading does not show. */
static int by_depth(const void *left, const void *right)
{
    const commwatch_rank *a = *(commwatch_rank *const *)left, *b = *(commwatch_rank *const *)right;
    int order = (int)cw_origin_of(a->flags) - (int)cw_origin_of(b->flags);
    return order ? order : strcmp(a->collector, b->collector);
}

static void list_collectors(cw_held_rank *rank, cw_ring_rank_definition *definition)
{
    commwatch_rank *sorted[CW_MOST_COLLECTORS];
    for (size_t i = 0; i < rank->collector_count; i++)
        sorted[i] = &rank->collectors[i];
    qsort(sorted, rank->collector_count, sizeof(commwatch_rank *), by_depth);
    *definition->collector = *definition->versions = '\0';
    for (size_t i = 0; i < rank->collector_count; i++)
        add_collector(definition, sorted[i]);
    if (!*definition->collector)
        cw_text_set(definition->collector, sizeof definition->collector, "api");
    cw_text_append(definition->versions, sizeof definition->versions, "glibc=%s\n",
                   gnu_get_libc_version());
}

void cw_define_rank(commwatch_rank *handle, const commwatch_options *options)
{
    cw_held_rank *rank = handle->held;
    if (options->versions)
        cw_text_set(handle->versions, sizeof handle->versions, options->versions);
    cw_ring_rank_definition definition = rank->shared->definition;
    definition.rank = rank->number;
    definition.world_size = rank->world_size ? rank->world_size : CW_RING_NULL;
    describe_device(rank, options, &definition);
    list_collectors(rank, &definition);
    cw_publish(rank->writer, &rank->shared->version, &rank->shared->definition, &definition,
               sizeof definition);
    cw_revise(rank);
}
