/* Starting and finishing ranks. The first rank of a process makes its ring. */
#include <string.h>

#include "agent/collectors/launcher.h"
#include "agent/collectors/rank_definition.h"
#include "agent/collectors/text.h"

enum {
    RANK_LIMIT = 1 << 20
};

typedef struct {
    int64_t number;
    int64_t world_size; /* 0 if nobody says. */
    bool is_guess;
} place;

/* One that a collector is sure of comes before a guess, and one in use before one that has left. */
static const cw_held_rank *own_rank(const cw_writer *writer)
{
    const cw_held_rank *best = NULL;
    int best_score = -1;
    for (size_t i = 0; writer && i < writer->rank_count; i++) {
        const cw_held_rank *rank = &writer->ranks[i];
        int score = 2 * !rank->is_guess + !atomic_load(&rank->shared->exited_ns);
        if (score > best_score) {
            best = rank;
            best_score = score;
        }
    }
    return best;
}

/* A launcher may count something else than ranks, such as one task a node that starts a process
 * for each device. A communicator that is larger than its world shows that. */
static place place_of(const commwatch_options *options)
{
    place given = {options->rank, options->world_size, options->flags & COMMWATCH_RANK_IS_GUESS};
    if ((given.world_size > 0 || options->flags & COMMWATCH_HAS_RANK) && !given.is_guess)
        return given;
    const cw_held_rank *own = own_rank(commwatch_process_4.writer);
    if (own && (given.world_size <= 0 || (!own->is_guess && own->world_size >= given.world_size)))
        return (place){own->number, own->world_size, own->is_guess};
    int64_t number = cw_launcher_rank(), size = cw_launcher_world_size();
    if (given.world_size > 0 && (number < 0 || (size > 0 && size < given.world_size)))
        return given;
    return (place){number < 0 ? 0 : number, size < 0 ? 0 : size, number < 0};
}

static cw_writer *make_writer(const commwatch_options *options, place rank)
{
    cw_writer *writer = calloc(1, sizeof *writer);
    cw_ring_identity *identity = calloc(1, sizeof *identity);
    bool made = false;
    if (writer && identity) {
        identity->origin = cw_origin_of(options->flags);
        identity->first_rank = rank.number;
        identity->world_size = rank.world_size;
        cw_launcher_describe(identity, options->world_id);
        cw_stopwatch_mark mark = cw_stopwatch_mark_now();
        made = cw_ring_create(&writer->ring, identity);
        writer->stopwatch = cw_stopwatch_calibrate(mark);
    }
    free(identity);
    if (made)
        return writer;
    free(writer);
    return NULL;
}

static cw_writer *get_writer(const commwatch_options *options, place rank)
{
    cw_process_state *process = &commwatch_process_4;
    if (process->writer || process->refused || !process->watching_forks)
        return process->writer;
    process->writer = make_writer(options, rank);
    process->refused = !process->writer;
    if (process->writer)
        process->writer->inherited = process->inherited;
    cw_publish_names();
    return process->writer;
}

static cw_held_rank *get_rank(cw_writer *writer, int64_t number)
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
    cw_held_rank *rank = &writer->ranks[index];
    rank->writer = writer;
    rank->shared = &writer->ring.file->ranks[index];
    rank->index = (uint8_t)index;
    rank->number = number;
    rank->is_guess = true;
    atomic_store(&rank->shared->step, CW_RING_NULL);
    writer->unrecorded[index].rank = rank;
    return rank;
}

static commwatch_rank *get_handle(cw_held_rank *rank, const char *collector)
{
    char name[sizeof rank->collectors->collector];
    cw_text_set(name, sizeof name, collector);
    for (size_t i = 0; i < rank->collector_count; i++) {
        if (strcmp(rank->collectors[i].collector, name) == 0 || i + 1 == CW_MOST_COLLECTORS)
            return &rank->collectors[i];
    }
    commwatch_rank *handle = &rank->collectors[rank->collector_count++];
    handle->writer = rank->writer;
    handle->held = rank;
    cw_text_set(handle->collector, sizeof handle->collector, name);
    return handle;
}

/* A caller without a name may only be marking steps, and never finish. */
static void settle_exit(cw_held_rank *rank)
{
    bool finished = false, in_use = false, lingers = false;
    for (size_t i = 0; i < rank->collector_count; i++) {
        const commwatch_rank *each = &rank->collectors[i];
        bool is_transient = each->flags & COMMWATCH_TRANSIENT;
        finished |= each->finished;
        in_use |= !each->finished && *each->collector && !is_transient;
        lingers |= is_transient;
    }
    atomic_store(&rank->shared->lingers, lingers);
    atomic_store(&rank->shared->exited_ns, finished && !in_use ? commwatch_now() : 0);
}

/* `only_joins` if the caller says nothing of its own, and so takes the rank as others have it. */
static commwatch_rank *start(const commwatch_options *options, bool only_joins)
{
    place wanted = place_of(options);
    if (wanted.number < 0 || wanted.number >= RANK_LIMIT) {
        cw_explain("off: rank %d is out of range", (int)wanted.number);
        return NULL;
    }
    cw_writer *writer = get_writer(options, wanted);
    cw_held_rank *rank = writer ? get_rank(writer, wanted.number) : NULL;
    if (!rank)
        return NULL;
    commwatch_rank *handle = get_handle(rank, options->collector);
    if (only_joins)
        return handle;
    if (wanted.world_size && (rank->is_guess || !wanted.is_guess))
        rank->world_size = wanted.world_size;
    rank->is_guess &= wanted.is_guess;
    handle->flags = options->flags;
    handle->finished = false;
    settle_exit(rank);
    cw_cover(rank, (options->flags & COMMWATCH_NO_COLLECTIVES ? 0 : CW_RING_COVERS_COLLECTIVES) |
                       (options->flags & COMMWATCH_NO_P2P ? 0 : CW_RING_COVERS_P2P));
    cw_define_rank(handle, options);
    return handle;
}

commwatch_rank *commwatch_init(const commwatch_options *options)
{
    if (cw_env_is_on("COMMWATCH_DISABLE"))
        return NULL;
    if (options && options->size < offsetof(commwatch_options, rank)) {
        cw_explain("off: commwatch_options.size is not set");
        return NULL;
    }
    commwatch_options whole = {0}; /* What a caller's shorter struct lacks is unknown. */
    if (options)
        memcpy(&whole, options, options->size < sizeof whole ? options->size : sizeof whole);
    int saved_errno = cw_process_lock();
    commwatch_rank *rank = start(&whole, !options && commwatch_process_4.writer);
    cw_process_unlock(saved_errno);
    return rank;
}

int64_t commwatch_rank_number(commwatch_rank *rank, int64_t *world_size)
{
    int saved_errno = cw_process_lock();
    if (world_size)
        *world_size = rank ? rank->held->world_size : 0;
    cw_process_unlock(saved_errno);
    return rank ? rank->held->number : COMMWATCH_UNKNOWN;
}

void commwatch_finish(commwatch_rank *rank)
{
    if (!rank)
        return;
    int saved_errno = cw_process_lock();
    rank->finished = true;
    settle_exit(rank->held);
    bool has_left = atomic_load(&rank->held->shared->exited_ns);
    cw_process_unlock(saved_errno);
    if (has_left && !(rank->flags & COMMWATCH_TRANSIENT))
        commwatch_step_end(rank);
}
