#include "tests/agent/collectors/exercise.h"

#include <dirent.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/reader/ring_reader.h"
#include "common/clock.h"
#include "common/memory.h"

int me, left, right;
int out[BUFFER], in[BUFFER];
bool checking;

static cw_ring_reader *reader;
static cw_records records;
static size_t ops_taken, tasks_taken;
static long totals[2]; /* Operations and losses expected. */

void require(bool holds, const char *what, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, after %ld operations, line %d: %s\n", me, totals[0], line, what);
    _Exit(1);
}

void meet(void)
{
    PMPI_Barrier(MPI_COMM_WORLD);
}

static void open_own_ring(void)
{
    DIR *folder = opendir(cw_rings_folder());
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        cw_ring_refusal refusal;
        if (cw_is_ring_name(entry->d_name))
            REQUIRE(!reader &&
                    !cw_ring_reader_open(dirfd(folder), entry->d_name, &reader, &refusal));
    }
    closedir(folder);
    REQUIRE(reader);
}

static void read_ring(void)
{
    cw_ring_range range = cw_ring_reader_read(reader, 0, SIZE_MAX, &records);
    cw_ring_reader_definitions(reader, &records);
    cw_ring_reader_advance(reader, range.end);
}

const char *text(cw_symbol symbol)
{
    return symbol == CW_NULL ? "-" : cw_symbols_text(&records.symbols, symbol);
}

const cw_op *next_op(void)
{
    totals[0]++;
    if (!checking)
        return NULL;
    read_ring();
    REQUIRE(ops_taken < records.of[CW_OP].count);
    const cw_op *op = CW_AT(&records.of[CW_OP], cw_op, ops_taken++);
    REQUIRE(op->rank == me && op->outside_ns >= 0);
    REQUIRE(op->blocked_ns >= 0 && op->blocked_ns <= op->end_ns - op->start_ns);
    return op;
}

static char *render(const cw_op *op)
{
    int64_t flags = cw_or(op->flags, 0);
    return cw_format(" %s %s %s seq=%" PRId64 " peer=%" PRId64 " bytes=%" PRId64 " count=%" PRId64
                     " %s step=%" PRId64 "%s%s ",
                     text(op->name), text(op->type), text(op->group), op->seq, cw_or(op->peer, -1),
                     cw_or(op->bytes, -1), cw_or(op->count, -1), text(op->dtype),
                     cw_or(op->step, -1), flags & CW_END_UNOBSERVED ? " unobserved" : "",
                     flags & CW_NOT_SYNCHRONISING ? " loose" : "");
}

const cw_op *expect(const char *format, ...)
{
    const cw_op *op = next_op();
    if (!op)
        return NULL;
    va_list args;
    va_start(args, format);
    char *words = cw_vformat(format, args), *found = render(op), *rest = words;
    va_end(args);
    for (const char *word; (word = strsep(&rest, " "));) {
        char *spaced = cw_format(" %s ", word + (*word == '!'));
        char *complaint = cw_format("expected %s in:%s", word, found);
        require(!*word || !strstr(found, spaced) == (*word == '!'), complaint, 0);
        free(spaced);
        free(complaint);
    }
    free(words);
    free(found);
    return op;
}

void expect_transfers(const int bytes[RANKS])
{
    if (!checking)
        return;
    const cw_op *op = CW_AT(&records.of[CW_OP], cw_op, ops_taken - 1);
    int found[RANKS] = {0};
    for (; tasks_taken < records.of[CW_TASK].count; tasks_taken++) {
        const cw_task *task = CW_AT(&records.of[CW_TASK], cw_task, tasks_taken);
        REQUIRE(task->group == op->group && task->seq == op->seq && task->type == op->type);
        REQUIRE(task->start_ns == op->start_ns && task->end_ns == CW_NULL);
        REQUIRE(task->peer < RANKS && task->bytes > 0 && !found[task->peer]);
        found[task->peer] = (int)task->bytes;
    }
    REQUIRE(memcmp(found, bytes, sizeof found) == 0);
}

void expect_nothing(void)
{
    if (!checking)
        return;
    read_ring();
    REQUIRE(ops_taken == records.of[CW_OP].count && tasks_taken == records.of[CW_TASK].count);
}

void expect_member(const char *group, int local_rank, int size, const char *role)
{
    if (!checking)
        return;
    read_ring();
    const cw_member *last = NULL;
    CW_EACH (cw_member, member, &records.of[CW_MEMBER]) {
        if (member->group == cw_symbol_of(group))
            last = member;
    }
    require(last && last->rank == me && last->local_rank == local_rank && last->size == size &&
                last->role == cw_symbol_of(role),
            group, 0);
}

void expect_loss(void)
{
    totals[1]++;
}

static void barrier_in_step(int step)
{
    MPI_Barrier(MPI_COMM_WORLD);
    expect("step=%d", step);
}

/* Finds the C API as an application would that does not link against it. */
static void exercise_steps(void)
{
    barrier_in_step(-1);
    MPI_Pcontrol(1);
    barrier_in_step(0);
    MPI_Pcontrol(7);
    barrier_in_step(1);
    MPI_Pcontrol(0);
    barrier_in_step(-1);

    const char *path = getenv("API_LIBRARY");
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : RTLD_DEFAULT;
    __typeof__(&commwatch_init) init = dlsym(library, "commwatch_init");
    __typeof__(&commwatch_step_begin) step_begin = dlsym(library, "commwatch_step_begin");
    if (init)
        step_begin(init(NULL), 2);
    barrier_in_step(2);
}

/* Time asleep during an operation is time outside MPI, and the two fields add up exactly. */
static void exercise_overlap(void)
{
    const int64_t nap_ns = 20 * CW_MILLISECOND;
    MPI_Request request;
    meet();
    MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    int64_t asleep_ns = cw_monotonic_ns();
    cw_sleep_ns(nap_ns);
    asleep_ns = cw_monotonic_ns() - asleep_ns;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    const cw_op *op = expect("MPI_Iallreduce");
    cw_op overlapped = op ? *op : (cw_op){0};
    op = expect("MPI_Barrier");
    if (!op)
        return;
    int64_t outside_ns = overlapped.end_ns - overlapped.start_ns - overlapped.blocked_ns;
    REQUIRE(outside_ns >= asleep_ns);
    REQUIRE(op->blocked_ns == op->end_ns - op->start_ns);
    REQUIRE(op->outside_ns - overlapped.outside_ns ==
            outside_ns + op->start_ns - overlapped.end_ns);
}

static void check_the_end(void)
{
    expect_nothing();
    REQUIRE(records.of[CW_STEP].count == 3);
    cw_ring_reader_snapshot(reader, &records);
    REQUIRE(ops_taken == records.of[CW_OP].count);
    REQUIRE(CW_AT(&records.of[CW_PROGRESS], cw_progress, 0)->liveness == CW_EXITED);
    int64_t lost = 0;
    CW_EACH (cw_loss, loss, &records.of[CW_LOSS])
        lost += loss->count;
    REQUIRE(lost == totals[1]);
    const cw_process *process = records.of[CW_PROCESS].items;
    REQUIRE(process->world_size == RANKS && strstr(text(process->versions), "mpi="));
    REQUIRE(cw_ring_reader_source(reader)->origin == CW_ORIGIN_LIBRARY);
}

/* A folder of its own for each rank, so that the one ring there is its own. */
static void use_own_folder(void)
{
    char *folder = cw_format("%s/XXXXXX", cw_rings_folder());
    REQUIRE(mkdtemp(folder) && setenv("COMMWATCH_RINGS", folder, 1) == 0);
    free(folder);
}

int main(int argc, char **argv)
{
    checking = argc > 1 && strcmp(argv[1], "--check") == 0;
    if (checking)
        use_own_folder();
    int provided, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    REQUIRE(size == RANKS && provided == MPI_THREAD_MULTIPLE);
    left = (me + RANKS - 1) % RANKS;
    right = (me + 1) % RANKS;
    for (int i = 0; i < BUFFER; i++)
        out[i] = me + 1;
    if (checking)
        open_own_ring();

    exercise_communicators();
    exercise_messages();
    exercise_requests();
    exercise_collectives();
    exercise_threads();
    exercise_overlap();
    exercise_steps();

    long all[2];
    PMPI_Reduce(totals, all, 2, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    if (checking)
        check_the_end();
    if (me == 0)
        printf("%ld operations, %ld lost\n", all[0], all[1]);
    return 0;
}
