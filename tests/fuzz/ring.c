/* A ring is a megabyte of mostly zeros, so the input is a list of things that its owner does to a
 * real one, between the agent's rounds. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/reader/ring_reader.h"
#include "agent/collectors/ring_layout.h"
#include "common/memory.h"
#include "tests/fuzz/tools.h"

typedef struct {
    uint8_t action;
    uint8_t part;
    uint8_t place[2];
    uint8_t how, detail; /* As for cw_fuzz_number(). */
} deed;

enum {
    SLOTS = 256,
    WRITTEN = 32,
    MOST_ROUNDS = 8,
    SEEDS = 32,
};

static void write_job(void)
{
    commwatch_rank *rank = commwatch_init(
        &(commwatch_options){.size = sizeof(commwatch_options), .rank = 1, .world_size = 4});
    commwatch_group_options options = {
        .size = sizeof options, .id = "g", .member_count = 4, .local_rank = 1};
    const commwatch_op call = {.size = sizeof call,
                               .group = commwatch_group_open(rank, &options),
                               .type = COMMWATCH_ALL_REDUCE,
                               .peer = 2,
                               .bytes = 8};
    commwatch_counter_options added = {sizeof added, COMMWATCH_TOTAL, "added", "bytes"};
    commwatch_counter_options set = {sizeof set, COMMWATCH_MEMORY, "set", NULL};
    commwatch_counter_add(commwatch_counter_open(rank, &added), 1);
    commwatch_counter_set(commwatch_counter_open(rank, &set), 1, 2, 2, COMMWATCH_NOW);
    commwatch_op pending = call;
    commwatch_op_begin(&pending, COMMWATCH_NOW);
    for (int i = 0; i < WRITTEN / 4; i++) {
        commwatch_step_begin(rank, i);
        commwatch_op op = call;
        op.type = i % 2 ? COMMWATCH_SEND : COMMWATCH_ALLTOALLV;
        commwatch_op_begin(&op, COMMWATCH_NOW);
        commwatch_transfer(&op, 2, i, 0, 0, 0);
        commwatch_op_end(&op, COMMWATCH_NOW);
        commwatch_compute(rank, COMMWATCH_OTHER, 0, COMMWATCH_NOW, COMMWATCH_NOW);
    }
}

/* A process has one ring for life, so a child writes it. */
static void make_sample(cw_array *bytes)
{
    char *folder = cw_fuzz_folder("sample"), *pattern = cw_format("%s/*" CW_RING_SUFFIX, folder);
    pid_t pid = fork();
    if (pid == 0) {
        clearenv();
        setenv("COMMWATCH_RINGS", folder, 1);
        setenv("COMMWATCH_RING_SIZE", "32K", 1);
        write_job();
        _exit(0);
    }
    glob_t found;
    REQUIRE(waitpid(pid, NULL, 0) == pid && glob(pattern, 0, NULL, &found) == 0);
    cw_fuzz_read(found.gl_pathv[0], bytes);
    globfree(&found);
    free(pattern);
    free(folder);
}

#define PART(member, size)                                                                         \
    {                                                                                              \
        offsetof(cw_ring_file, member), size                                                       \
    }

static void scribble(int fd, const deed *d)
{
    static const struct {
        size_t start, size;
    } parts[] = {
        PART(identity, offsetof(cw_ring_identity, job) + 8),
        PART(head, 8),
        PART(tail, 8),
        PART(notes, sizeof(cw_ring_notes)),
        PART(activity, offsetof(cw_ring_file, ranks) - offsetof(cw_ring_file, activity)),
        PART(ranks, offsetof(cw_ring_rank, definition.device_pci)),
        PART(ranks, 2 * sizeof(cw_ring_rank)),
        PART(stack_version, 32),
        PART(names, 32 * (size_t)CW_RING_NAME_SIZE),
        PART(groups, 2 * sizeof(cw_ring_group)),
        PART(pending, 4 * sizeof(cw_ring_slot)),
        PART(slots, WRITTEN * sizeof(cw_ring_slot)),
        PART(slots[SLOTS], 3 * sizeof(cw_ring_counter)),
    };
    size_t part = d->part % CW_COUNT(parts), width = (size_t)8 >> d->action % 4;
    size_t place = (size_t)(d->place[0] << 8 | d->place[1]) % parts[part].size / width * width;
    off_t at = (off_t)(parts[part].start + place);
    int64_t value = 0;
    REQUIRE(pread(fd, &value, width, at) >= 0);
    value = cw_fuzz_number(value, d->how, d->detail);
    if (d->action == 255)
        REQUIRE(ftruncate(fd, at) == 0);
    else
        REQUIRE(pwrite(fd, &value, width, at) > 0);
}

static void run_round(int folder, cw_ring_reader **reader, bool finds_death)
{
    if (!*reader)
        cw_error_free(cw_ring_reader_open(folder, "a.ring", reader, &(cw_ring_refusal){0}));
    if (!*reader)
        return;
    cw_records records = {0};
    REQUIRE(!finds_death || !cw_ring_reader_alive(*reader));
    cw_ring_range range = cw_ring_reader_read(*reader, 0, WRITTEN / 2, &records);
    REQUIRE(range.first <= range.end && cw_records_count(&records) <= range.end - range.first);
    cw_ring_reader_definitions(*reader, &records);
    (finds_death ? cw_ring_reader_final : cw_ring_reader_snapshot)(*reader, &records);
    cw_ring_reader_advance(*reader, range.end);
    double fullness = cw_ring_reader_fullness(*reader);
    REQUIRE(fullness >= 0 && fullness <= 1);
    cw_fuzz_check_records(&records);
    cw_records_free(&records);
}

void cw_fuzz_ring(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    static cw_array sample;
    (void)target;
    if (!sample.count)
        make_sample(&sample);
    char *path = cw_fuzz_folder("rings");
    int folder = open(path, O_RDONLY), fd = openat(folder, "a.ring", O_RDWR | O_CREAT, 0600);
    REQUIRE(write(fd, sample.items, sample.count) == (ssize_t)sample.count);
    cw_ring_reader *reader = NULL;
    for (size_t at = 0, rounds = 0; at + sizeof(deed) <= size; at += sizeof(deed)) {
        const deed *d = (const deed *)(data + at);
        scribble(fd, d);
        if (d->action < 32 && rounds++ < MOST_ROUNDS)
            run_round(folder, &reader, d->action < 4);
        if (d->action == 32) { /* The agent restarts. */
            cw_ring_reader_close(reader);
            reader = NULL;
        }
    }
    run_round(folder, &reader, false);
    run_round(folder, &reader, true);
    cw_ring_reader_close(reader);
    close(fd);
    close(folder);
    free(path);
}

bool cw_fuzz_ring_seed(size_t index, cw_array *bytes)
{
    cw_fuzz_noise(index, (index + 1) * sizeof(deed), bytes);
    return index < SEEDS;
}
