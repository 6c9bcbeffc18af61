/* Starting and finishing ranks. The first rank of a process makes its ring. */
#include <gnu/libc-version.h>

#include "agent/collectors/device.h"
#include "agent/collectors/launcher.h"
#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

enum {
    RANK_LIMIT = 1 << 24
};

/* 0 if nobody says. */
static int64_t world_size_of(const commwatch_options *options)
{
    int64_t size = options->world_size > 0 ? options->world_size : cw_launcher_world_size();
    return size > 0 ? size : 0;
}

static cw_writer *make_writer(const commwatch_options *options, int64_t rank)
{
    cw_writer *writer = calloc(1, sizeof *writer);
    cw_ring_identity *identity = calloc(1, sizeof *identity);
    bool made = false;
    if (writer && identity) {
        bool in_library = options->flags & COMMWATCH_IN_LIBRARY;
        identity->origin = in_library ? CW_RING_ORIGIN_LIBRARY : CW_RING_ORIGIN_API;
        identity->first_rank = rank;
        identity->world_size = world_size_of(options);
        cw_launcher_describe(identity, options->world_id);
        made = cw_ring_create(&writer->ring, identity);
    }
    free(identity);
    if (made)
        return writer;
    free(writer);
    return NULL;
}

static cw_writer *get_writer(const commwatch_options *options, int64_t rank)
{
    cw_process_state *process = &commwatch_process_1;
    if (process->writer || process->refused || !process->watching_forks)
        return process->writer;
    process->writer = make_writer(options, rank);
    process->refused = !process->writer;
    if (process->writer)
        process->writer->inherited = process->inherited;
    cw_publish_names();
    return process->writer;
}

static commwatch_rank *get_rank(cw_writer *writer, int64_t number)
{
    for (size_t i = 0; i < writer->rank_count; i++) {
        if (writer->ranks[i].number == number)
            return &writer->ranks[i];
    }
    if (writer->rank_count == CW_RING_RANKS) {
        cw_explain("rank %d is not watched: a process may hold %d", (int)number, CW_RING_RANKS);
        return NULL;
    }
    size_t index = writer->rank_count++;
    commwatch_rank *rank = &writer->ranks[index];
    rank->writer = writer;
    rank->shared = &writer->ring.file->ranks[index];
    rank->index = (uint8_t)index;
    rank->number = number;
    atomic_store(&rank->shared->step, CW_RING_NULL);
    writer->unrecorded[index].rank = rank;
    return rank;
}

static void define(commwatch_rank *rank, const commwatch_options *options)
{
    cw_ring_rank_definition definition = {.rank = rank->number};
    int64_t world_size = world_size_of(options);
    definition.world_size = world_size > 0 ? world_size : CW_RING_NULL;

    /* The environment speaks of the process, and so of its first rank alone. */
    int64_t device = rank->index ? -1 : cw_text_number(cw_env("COMMWATCH_DEVICE"));
    if (options->flags & COMMWATCH_HAS_DEVICE)
        device = options->device;
    cw_device_describe(&definition, device, rank->index ? -1 : cw_launcher_local_rank(), "");

    cw_text_set(definition.collector, sizeof definition.collector,
                options->collector ? options->collector : "api");
    const char *versions = options->versions ? options->versions : "";
    cw_text_append(definition.versions, sizeof definition.versions, "%.480s%sglibc=%s\n", versions,
                   *versions && !cw_text_ends(versions, "\n") ? "\n" : "", gnu_get_libc_version());
    cw_publish(rank->writer, &rank->shared->version, &rank->shared->definition, &definition,
               sizeof definition);
}

static commwatch_rank *start(const commwatch_options *options)
{
    int64_t number = options->rank;
    if (options->world_size <= 0) {
        const cw_writer *writer = commwatch_process_1.writer;
        number = writer ? writer->ranks[0].number : cw_launcher_rank();
        number = number < 0 ? 0 : number;
    }
    if (number < 0 || number >= RANK_LIMIT) {
        cw_explain("off: rank %d is out of range", (int)number);
        return NULL;
    }
    cw_writer *writer = get_writer(options, number);
    commwatch_rank *rank = writer ? get_rank(writer, number) : NULL;
    if (!rank)
        return NULL;
    cw_cover(rank, (options->flags & COMMWATCH_NO_COLLECTIVES ? 0 : CW_RING_COVERS_COLLECTIVES) |
                       (options->flags & COMMWATCH_NO_P2P ? 0 : CW_RING_COVERS_P2P));
    atomic_store(&rank->shared->exited_ns, 0);
    /* A library knows more than an application that asked for the rank before it. */
    if (!atomic_load(&rank->shared->version) || (options->flags & COMMWATCH_IN_LIBRARY))
        define(rank, options);
    return rank;
}

commwatch_rank *commwatch_init(const commwatch_options *options)
{
    static const commwatch_options defaults = {.size = sizeof defaults};
    if (cw_env_is_on("COMMWATCH_DISABLE"))
        return NULL;
    if (options && options->size < sizeof *options) {
        cw_explain("off: commwatch_options.size is not set");
        return NULL;
    }
    int saved_errno = cw_process_lock();
    cw_writer *writer = commwatch_process_1.writer;
    commwatch_rank *rank =
        writer && !options ? &writer->ranks[0] : start(options ? options : &defaults);
    cw_process_unlock(saved_errno);
    return rank;
}

void commwatch_finish(commwatch_rank *rank)
{
    if (!rank)
        return;
    commwatch_step_end(rank);
    atomic_store(&rank->shared->exited_ns, commwatch_now());
}
