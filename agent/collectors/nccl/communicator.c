#include "agent/collectors/nccl/communicator.h"

#include <inttypes.h>
#include <string.h>

#include "agent/collectors/text.h"

enum {
    MOST_COMMUNICATORS = 1 << CW_COMMUNICATOR_BITS,
    SEAL_BITS = 28,
    FIRST_WITHOUT_BROADCASTS = 22902,
};

static cw_communicator communicators[MOST_COMMUNICATORS];
static _Atomic size_t opened;

static size_t entries_in_use(void)
{
    size_t count = atomic_load(&opened);
    return count < MOST_COMMUNICATORS ? count : MOST_COMMUNICATORS;
}

/* The process's ranks that are in the communicator, or have held another place in it. */
static uint64_t fellows_of(const cw_nccl_member *member)
{
    uint64_t set = 0;
    for (size_t i = 0; i < entries_in_use(); i++) {
        const cw_communicator *entry = &communicators[i];
        if (entry->id == member->id && entry->size == member->size &&
            (CW_PEEK(entry->context) || entry->local_rank != member->local_rank))
            set |= entry->rank->bit;
    }
    return set;
}

static cw_communicator *find_entry(void)
{
    for (size_t tried = 0; tried < MOST_COMMUNICATORS; tried++) {
        cw_communicator *entry = &communicators[atomic_fetch_add(&opened, 1) % MOST_COMMUNICATORS];
        if (!CW_PEEK(entry->context))
            return entry;
    }
    return NULL;
}

static void note(const cw_nccl_rank *rank, const char *subject, const char *text)
{
    commwatch_note(rank->handle, commwatch_name_of(subject), commwatch_name_of(text));
}

/* The GPU counts their work and the host does not, so stamps can slip after one. */
static bool hides_broadcasts(const cw_nccl_member *member)
{
    return member->runtime.version >= FIRST_WITHOUT_BROADCASTS &&
           cw_text_number(cw_env("NCCL_ALLGATHERV_ENABLE")) != 0;
}

static void note_blind_spots(const cw_nccl_rank *rank, const cw_nccl_member *member,
                             const cw_nccl_settings *settings)
{
    if (!settings->kernels)
        note(rank, "times",
             "operations are counted and not timed, so no hang or slow rank is "
             "found: " CW_EVENTS_VARIABLE " lacks \"kernels\"");
    if (!settings->network)
        note(rank, "transfers", "not measured: " CW_EVENTS_VARIABLE " lacks \"network\"");
    if (hides_broadcasts(member))
        note(rank, "broadcasts", "this NCCL may not report them: set NCCL_ALLGATHERV_ENABLE=0");
}

static commwatch_group *open_group(const cw_nccl_rank *rank, const cw_nccl_member *member)
{
    char id[32] = ""; /* As NCCL's log has it. */
    cw_text_append(id, sizeof id, "0x%" PRIx64, member->id);
    commwatch_group_options options = {
        .size = sizeof options,
        .member_count = member->size,
        .local_rank = member->local_rank,
        .id = id,
        .role = member->size == rank->world_size ? "world" : NULL,
        .name = member->name,
    };
    return commwatch_group_open(rank->handle, &options);
}

/* Another process has nothing but the context to tell it whose traffic it sends. The seal ties the
 * rank to the communicator, so a context that was damaged belongs to none and blames nobody. */
static cw_handle make_context(const cw_communicator *entry)
{
    uint64_t rank = (uint64_t)entry->rank->number;
    uint64_t seal = cw_hash_bits(entry->id, SEAL_BITS) ^ cw_hash_bits(rank, SEAL_BITS);
    return cw_handle_make(CW_HANDLE_CONTEXT, (rank << SEAL_BITS | seal) << CW_COMMUNICATOR_BITS |
                                                 (uint64_t)(entry - communicators));
}

cw_communicator *cw_communicator_open(const cw_nccl_member *member,
                                      const cw_nccl_settings *settings)
{
    bool is_member = member->local_rank >= 0 && member->local_rank < member->size;
    uint64_t taken = is_member ? fellows_of(member) : 0;
    cw_communicator *entry = is_member ? find_entry() : NULL;
    cw_nccl_rank *rank = entry ? cw_nccl_rank_join(member, taken) : NULL;
    if (!rank) {
        cw_explain("member %d of communicator 0x%" PRIx64 " is not watched: %s", member->local_rank,
                   member->id, entry ? "it has no rank" : "there is no place for it");
        return NULL;
    }
    note_blind_spots(rank, member, settings);

    entry->id = member->id;
    entry->size = member->size;
    entry->local_rank = member->local_rank;
    entry->settings = *settings;
    entry->rank = rank;
    entry->group = open_group(rank, member);
    entry->ticks = member->runtime.ticks;
    entry->clock = cw_nccl_rank_clock(rank, member);
    if (!entry->clock)
        cw_gpu_clock_init(entry->clock = &entry->own_clock, entry->ticks);
    CW_POKE(entry->is_launching, false);
    CW_POKE(entry->has_uncounted_channels, false);
    memset(&entry->history, 0, sizeof entry->history);
    CW_POKE(entry->history.may_slip, hides_broadcasts(member));

    atomic_store(&entry->context, make_context(entry));
    return entry;
}

void cw_communicator_close(cw_communicator *communicator, bool is_abort)
{
    atomic_store(&communicator->context, 0);
    commwatch_group_close(communicator->group);
    cw_nccl_rank_leave(communicator->rank, is_abort);
}

void cw_communicators_forget(void)
{
    for (size_t i = 0; i < entries_in_use(); i++) {
        atomic_store(&communicators[i].context, 0);
        communicators[i].size = 0;
    }
}

cw_communicator *cw_communicator_of(cw_handle context)
{
    cw_communicator *entry = &communicators[context % MOST_COMMUNICATORS];
    return context && atomic_load_explicit(&entry->context, memory_order_acquire) == context ? entry
                                                                                             : NULL;
}

static uint64_t id_hash_of(cw_handle context)
{
    return cw_low_bits(context >> CW_COMMUNICATOR_BITS, SEAL_BITS) ^
           cw_hash_bits((uint64_t)cw_context_rank(context), SEAL_BITS);
}

cw_communicator *cw_communicator_shared_with(cw_handle context)
{
    if (cw_handle_kind_of(context) != CW_HANDLE_CONTEXT || cw_communicator_of(context))
        return NULL;
    for (size_t i = 0, count = entries_in_use(); i < count; i++) {
        cw_handle own = atomic_load_explicit(&communicators[i].context, memory_order_acquire);
        if (own && id_hash_of(own) == id_hash_of(context) &&
            cw_context_rank(own) != cw_context_rank(context))
            return &communicators[i];
    }
    return NULL;
}

int32_t cw_context_rank(cw_handle context)
{
    return (int32_t)(cw_low_bits(context, CW_HANDLE_KIND_SHIFT) >> CW_COMMUNICATOR_BITS >>
                     SEAL_BITS);
}
