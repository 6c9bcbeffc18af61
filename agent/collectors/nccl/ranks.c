#include "agent/collectors/nccl/ranks.h"

#include <inttypes.h>

#include "agent/collectors/launcher.h"
#include "agent/collectors/text.h"

static cw_nccl_rank ranks[CW_MOST_NCCL_RANKS];
static size_t rank_count;
static int largest_size; /* Of the communicators that have named a rank. */

static uint64_t device_of(const cw_nccl_member *member)
{
    const cw_runtime *runtime = &member->runtime;
    const char *name = *runtime->uuid ? runtime->uuid : runtime->pci;
    return *name ? cw_hash_text(name) : 0;
}

/* A launcher that counts fewer than a communicator has does not count ranks. */
static bool launcher_counts_ranks(const cw_nccl_member *member)
{
    int64_t size = cw_launcher_world_size();
    return cw_launcher_rank() >= 0 && (size <= 0 || size >= member->size);
}

static void list_versions(char *text, size_t size, const cw_nccl_member *member,
                          const char *library)
{
    int version = member->runtime.version;
    if (version > 0)
        cw_text_append(text, size, "%s=%d.%d.%d\n", library, version / 10000, version / 100 % 100,
                       version % 100);
    cw_text_append(text, size, "profiler_interface=%d\n", member->interface);
}

static void describe(const cw_nccl_rank *rank, const cw_nccl_member *member)
{
    char versions[128] = "";
    commwatch_options options = rank->options;
    list_versions(versions, sizeof versions, member, options.collector);
    options.versions = versions;
    options.device_uuid = *member->runtime.uuid ? member->runtime.uuid : NULL;
    options.device_pci = *member->runtime.pci ? member->runtime.pci : NULL;
    commwatch_init(&options);
}

/* Offers the member's place in its communicator as its rank. */
static cw_nccl_rank *ask(const cw_nccl_member *member, uint32_t flags)
{
    commwatch_options options = {
        .size = sizeof options,
        .flags = COMMWATCH_IN_LIBRARY | COMMWATCH_TRANSIENT | flags,
        .rank = member->local_rank,
        .world_size = member->size,
        .collector = member->runtime.ticks == CW_TICKS_AMD ? "rccl" : "nccl",
    };
    /* Under a launcher, ranks may well begin with different communicators. */
    char world_id[32] = "";
    if (!launcher_counts_ranks(member))
        cw_text_append(world_id, sizeof world_id, "nccl:%" PRIx64, member->id);
    commwatch_options first = options;
    first.world_id = world_id;
    commwatch_rank *handle = commwatch_init(&first);
    for (size_t i = 0; i < rank_count; i++) {
        if (ranks[i].handle == handle)
            return &ranks[i];
    }
    if (!handle || rank_count == CW_MOST_NCCL_RANKS)
        return NULL;

    cw_nccl_rank *rank = &ranks[rank_count];
    *rank = (cw_nccl_rank){handle, options, UINT64_C(1) << rank_count++, .thread = pthread_self()};
    rank->number = commwatch_rank_number(handle, &rank->world_size);
    rank->device = device_of(member);
    cw_gpu_clock_init(&rank->clock, member->runtime.ticks);
    describe(rank, member);
    return rank;
}

static cw_nccl_rank *named_by_communicator(const cw_nccl_member *member, uint64_t taken)
{
    largest_size = member->size;
    cw_nccl_rank *rank = ask(member, COMMWATCH_RANK_IS_GUESS);
    /* The launcher has one number for the process, which turns out to hold several of its ranks. */
    if (rank && rank->bit & taken && member->size >= rank->world_size)
        rank = ask(member, 0);
    return rank && !(rank->bit & taken) ? rank : NULL;
}

/* The device settles it. The rest matters only where no GPU runtime can be asked. */
static int likeness(const cw_nccl_rank *rank, const cw_nccl_member *member)
{
    return 4 * (rank->device && rank->device == device_of(member)) +
           2 * (rank->thread == pthread_self()) + (rank->number == member->local_rank);
}

static cw_nccl_rank *choose(const cw_nccl_member *member, uint64_t taken)
{
    cw_nccl_rank *best = NULL;
    for (cw_nccl_rank *rank = ranks; rank < ranks + rank_count; rank++) {
        if (!(rank->bit & taken) && (!best || likeness(rank, member) > likeness(best, member)))
            best = rank;
    }
    if (best && (rank_count == 1 || cw_nccl_rank_clock(best, member)))
        return best;
    /* A place in a part of the job is no rank of the whole. */
    return member->size >= largest_size ? named_by_communicator(member, taken) : best;
}

cw_nccl_rank *cw_nccl_rank_join(const cw_nccl_member *member, uint64_t taken)
{
    cw_nccl_rank *rank = choose(member, taken);
    if (!rank && rank_count)
        commwatch_note(ranks[0].handle, commwatch_name_of("devices"),
                       commwatch_name_of("this process uses further GPUs, whose ranks in the job "
                                         "cannot be told; they are not watched"));
    if (rank && rank->communicators++ == 0) {
        rank->was_aborted = false;
        commwatch_init(&rank->options);
    }
    return rank;
}

void cw_nccl_rank_leave(cw_nccl_rank *rank, bool is_abort)
{
    rank->was_aborted |= is_abort;
    if (--rank->communicators == 0 && !rank->was_aborted)
        commwatch_finish(rank->handle);
}

cw_gpu_clock *cw_nccl_rank_clock(cw_nccl_rank *rank, const cw_nccl_member *member)
{
    return rank->device && rank->device == device_of(member) ? &rank->clock : NULL;
}

void cw_nccl_ranks_exit(bool is_failure)
{
    for (size_t i = 0; i < rank_count; i++) {
        if (is_failure)
            commwatch_init(&ranks[i].options);
        else
            commwatch_finish(ranks[i].handle);
    }
}

void cw_nccl_ranks_forget(void)
{
    rank_count = 0;
    largest_size = 0;
}
