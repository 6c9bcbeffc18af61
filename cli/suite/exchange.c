#include "cli/suite/exchange.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"

enum {
    SHARE_ALIGNMENT = 16,
    EVERYONE = -1, /* As the peer of a message. */
};

struct cw_collective {
    const char *name;
    bool reduces;
    bool has_shares;
    void (*fill)(const cw_exchange *exchange);
    void (*call)(const cw_exchange *exchange, int units);
    int64_t (*count_wrong)(const cw_exchange *exchange);
};

/* MPI gives a reduction no context. One exchange is open at a time. */
static const cw_exchange *reducing;

static void add_units(void *terms, void *sums, int *units, MPI_Datatype *unit)
{
    (void)unit;
    reducing->element->add(terms, sums, *units * (reducing->unit_bytes / reducing->element->size));
}

static cw_pattern pattern_of(const cw_exchange *x, cw_pattern_kind kind, int rank, int peer)
{
    return (cw_pattern){kind, x->element, x->group, x->ranks, rank, peer, .first = 0};
}

static void *share_of(const cw_exchange *x, int rank)
{
    return (char *)x->buffer + rank * x->count * x->element->size;
}

static void fill_terms(const cw_exchange *x)
{
    cw_pattern terms = pattern_of(x, CW_PATTERN_TERM, x->rank, EVERYONE);
    cw_pattern_fill(&terms, x->buffer, x->bytes / x->element->size);
}

/* In place, MPI leaves a rank's share of the sums at the buffer's start. */
static int64_t count_wrong_sums(const cw_exchange *x)
{
    cw_pattern sums = pattern_of(x, CW_PATTERN_SUM, x->rank, EVERYONE);
    sums.first = x->collective->has_shares ? x->rank * x->count : 0;
    return cw_pattern_count_wrong(&sums, x->buffer, x->count);
}

static void fill_own_share(const cw_exchange *x)
{
    cw_pattern message = pattern_of(x, CW_PATTERN_MESSAGE, x->rank, EVERYONE);
    memset(x->buffer, 0, x->bytes); /* Or an earlier call's result would pass. */
    cw_pattern_fill(&message, share_of(x, x->rank), x->count);
}

static void fill_messages(const cw_exchange *x)
{
    for (int peer = 0; peer < x->ranks; peer++) {
        cw_pattern message = pattern_of(x, CW_PATTERN_MESSAGE, x->rank, peer);
        cw_pattern_fill(&message, share_of(x, peer), x->count);
    }
}

static int64_t count_wrong_messages(const cw_exchange *x, int receiver)
{
    int64_t wrong = 0;
    for (int sender = 0; sender < x->ranks; sender++) {
        cw_pattern message = pattern_of(x, CW_PATTERN_MESSAGE, sender, receiver);
        wrong += cw_pattern_count_wrong(&message, share_of(x, sender), x->count);
    }
    return wrong;
}

static int64_t count_wrong_gathered(const cw_exchange *x)
{
    return count_wrong_messages(x, EVERYONE);
}

static int64_t count_wrong_received(const cw_exchange *x)
{
    return count_wrong_messages(x, x->rank);
}

static void all_reduce(const cw_exchange *x, int units)
{
    MPI_Allreduce(MPI_IN_PLACE, x->buffer, units, x->unit, x->sum, x->communicator);
}

static void reduce_scatter(const cw_exchange *x, int units)
{
    MPI_Reduce_scatter_block(MPI_IN_PLACE, x->buffer, units, x->unit, x->sum, x->communicator);
}

static void all_gather(const cw_exchange *x, int units)
{
    MPI_Allgather(MPI_IN_PLACE, units, x->unit, x->buffer, units, x->unit, x->communicator);
}

static void alltoall(const cw_exchange *x, int units)
{
    MPI_Alltoall(MPI_IN_PLACE, units, x->unit, x->buffer, units, x->unit, x->communicator);
}

static const cw_collective collectives[] = {
    {"all_reduce", true, false, fill_terms, all_reduce, count_wrong_sums},
    {"reduce_scatter", true, true, fill_terms, reduce_scatter, count_wrong_sums},
    {"all_gather", false, true, fill_own_share, all_gather, count_wrong_gathered},
    {"alltoall", false, true, fill_messages, alltoall, count_wrong_received},
};

cw_exchange cw_exchange_of(const char *collective, const char *type, int64_t size,
                           MPI_Comm communicator, int group)
{
    cw_exchange x = {
        .element = cw_element_find(type), .communicator = communicator, .group = group};
    for (size_t i = 0; i < CW_COUNT(collectives); i++) {
        if (strcmp(collectives[i].name, collective) == 0)
            x.collective = &collectives[i];
    }
    assert(x.collective && x.element);
    MPI_Comm_rank(communicator, &x.rank);
    MPI_Comm_size(communicator, &x.ranks);

    /* MPI counts in an int, so a huge buffer is counted in runs of elements. */
    int64_t element_size = (int64_t)x.element->size;
    for (x.unit_bytes = element_size; size / x.unit_bytes > INT_MAX;)
        x.unit_bytes *= 2;
    int64_t shares = x.collective->has_shares ? x.ranks : 1;
    int64_t alignment = cw_max(x.unit_bytes, x.collective->has_shares ? SHARE_ALIGNMENT : 1);
    int64_t share_bytes = size / shares / alignment * alignment;
    x.count = share_bytes / element_size;
    x.bytes = share_bytes * shares;
    x.reduces = x.collective->reduces;
    x.needed_bytes = x.bytes * (x.reduces ? 3 : 2);
    x.bus_factor = (x.collective->has_shares ? 1.0 : 2.0) * (x.ranks - 1) / x.ranks;
    return x;
}

static bool is_plain_float(const cw_exchange *x)
{
    return x->element->size == sizeof(float) && x->unit_bytes == sizeof(float);
}

bool cw_exchange_open(cw_exchange *x)
{
    x->unit = MPI_FLOAT;
    x->sum = MPI_SUM;
    if (!is_plain_float(x)) {
        MPI_Type_contiguous((int)x->unit_bytes, MPI_BYTE, &x->unit);
        MPI_Type_commit(&x->unit);
        MPI_Op_create(add_units, true, &x->sum);
    }
    reducing = x;
    /* MPI aborts if a limit on address space denies it its copies, so ask for those too. */
    void *volatile all = malloc(x->needed_bytes);
    bool is_allowed = all != NULL;
    free(all);
    x->buffer = is_allowed ? malloc(x->bytes) : NULL;
    return x->buffer != NULL;
}

void cw_exchange_fill(const cw_exchange *x)
{
    x->collective->fill(x);
}

void cw_exchange_call(const cw_exchange *x)
{
    x->collective->call(x, (int)(x->count * x->element->size / x->unit_bytes));
}

int64_t cw_exchange_count_wrong(const cw_exchange *x)
{
    return x->collective->count_wrong(x);
}

void cw_exchange_close(cw_exchange *x)
{
    if (!is_plain_float(x)) {
        MPI_Type_free(&x->unit);
        MPI_Op_free(&x->sum);
    }
    free(x->buffer);
    x->buffer = NULL;
    reducing = NULL;
}
