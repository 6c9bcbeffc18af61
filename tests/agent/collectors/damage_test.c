/* The reader against files that are not what a collector would write. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "tests/agent/collectors/rings.h"

enum {
    SLOTS = 256,
    WRITTEN = 200,
};

static void write_sample(void)
{
    setenv("COMMWATCH_RING_SIZE", "32K", 1);
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "g");
    commwatch_op op = make_op(group, COMMWATCH_ALLTOALLV, 0, 8);
    commwatch_op_begin(&op, COMMWATCH_NOW);
    commwatch_step_begin(rank, 0);
    commwatch_counter_options added = {sizeof added, COMMWATCH_TOTAL, "added", "bytes"};
    commwatch_counter_options set = {sizeof set, COMMWATCH_MEMORY, "set", NULL};
    commwatch_counter_add(commwatch_counter_open(rank, &added), 1);
    commwatch_counter_set(commwatch_counter_open(rank, &set), 1, 2, 2, COMMWATCH_NOW);
    for (int i = 0; i < WRITTEN / 4; i++) {
        run_op(group, COMMWATCH_SEND, 0, i);
        commwatch_transfer(&op, 2, i, 0, 0, 0);
        commwatch_compute(rank, COMMWATCH_OTHER, 0, COMMWATCH_NOW, COMMWATCH_NOW);
        commwatch_step_begin(rank, COMMWATCH_UNKNOWN);
    }
}

static void write_sample_and_stay(void)
{
    write_sample();
    pause_writer();
}

static void assert_refused(const char *path, cw_ring_refusal expected, const char *words)
{
    cw_ring_reader *reader;
    cw_ring_refusal refusal;
    cw_error *error = try_ring(path, &reader, &refusal);
    assert_true(error && strstr(error->message, path) && strstr(error->message, words));
    assert_int_equal(refusal, expected);
    assert_null(reader);
    cw_error_free(error);
}

TEST(each_kind_of_bad_file_gets_its_own_refusal)
{
    run_writer(write_sample);
    cw_ring_file *file = map_ring();
    assert_int_equal(chdir(cw_rings_folder()), 0);
    assert_int_equal(rename(ring_path(0), "a.ring"), 0);
    assert_false(cw_is_ring_name("a.rings") || cw_is_ring_name(".ring") || cw_is_ring_name("ring"));

    assert_refused("gone.ring", CW_RING_NOT_READY, "No such file");
    assert_int_equal(symlink("a.ring", "link.ring") | mkfifo("pipe.ring", 0600), 0);
    assert_refused("link.ring", CW_RING_UNREADABLE, "not a regular file");
    assert_refused("pipe.ring", CW_RING_UNREADABLE, "not a regular file");
    close(creat("empty.ring", 0600));
    assert_refused("empty.ring", CW_RING_CORRUPT, "not a ring");

    close(creat("b.ring-new", 0600));
    assert_refused("b.ring-new", CW_RING_NOT_READY, "being made");
    assert_int_equal(utimensat(AT_FDCWD, "b.ring-new", (struct timespec[2]){0}, 0), 0);
    assert_refused("b.ring-new", CW_RING_CORRUPT, "ended while making");

    file->tail = WRITTEN + 1;
    assert_refused("a.ring", CW_RING_CORRUPT, "tail");
    file->identity.first_rank = -1;
    assert_refused("a.ring", CW_RING_CORRUPT, "identity");
    file->identity.capacity = SLOTS + 1;
    assert_refused("a.ring", CW_RING_CORRUPT, "capacity");
    file->identity.version++;
    assert_refused("a.ring", CW_RING_NEWER, "upgrade the agent");
}

TEST(a_claimed_slot_is_waited_for_until_its_writer_is_dead)
{
    pid_t pid = start_writer(write_sample_and_stay);
    cw_ring_file *file = map_ring();
    file->slots[40].stamp = 0;
    file->slots[44].words[1] = 0; /* It ends before it starts. */
    cw_ring_reader *reader = open_ring(0);
    cw_records got = {0};
    assert_true(cw_ring_reader_alive(reader));
    assert_int_equal(cw_ring_reader_read(reader, 0, SIZE_MAX, &got).end, 40);
    kill_writer(pid);

    /* Neither reading again nor a new reader counts them twice. */
    for (int round = 0; round < 3; round++) {
        cw_records_clear(&got);
        assert_false(cw_ring_reader_alive(reader));
        assert_int_equal(cw_ring_reader_read(reader, 0, SIZE_MAX, &got).end, WRITTEN);
        assert_int_equal(cw_records_count(&got), WRITTEN - 2);
        cw_ring_reader_final(reader, &got);
        assert_true(lost(&got, "unfinished record") == 1 && lost(&got, "invalid record") == 1);
        if (round == 1) {
            cw_ring_reader_close(reader);
            reader = open_ring(0);
        }
    }
    cw_ring_reader_close(reader);
    cw_records_free(&got);
}

static void assert_usable(const cw_records *records)
{
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        const cw_schema *schema = cw_kind_schema(kind);
        for (size_t i = 0; i < COUNT(records, kind); i++) {
            const int64_t *fields = (const int64_t *)cw_records_at(records, kind, i);
            assert_null(cw_record_fault(kind, fields));
            for (size_t field = 0; field < schema->field_count; field++) {
                if (schema->fields[field].type == CW_FIELD_SYMBOL)
                    text_of(records, fields[field]);
            }
        }
    }
}

/* Reads a dead process's ring to its end, which must come. Returns what it counted as lost. */
static int64_t read_to_the_end(cw_ring_reader *reader)
{
    cw_records got = {0};
    uint64_t first = cw_ring_reader_tail(reader);
    for (int round = 0; round < 3; round++)
        drain(reader, &got);
    assert_in_range(cw_ring_reader_tail(reader) - first, 0, SLOTS);
    assert_true(cw_ring_reader_fullness(reader) == 0);
    cw_ring_reader_snapshot(reader, &got);
    cw_ring_reader_final(reader, &got);
    assert_usable(&got);
    int64_t count = lost(&got, NULL);
    cw_records_free(&got);
    cw_ring_reader_close(reader);
    return count;
}

TEST(a_ring_cut_short_under_the_reader_is_a_loss_and_no_crash)
{
    const off_t sizes[] = {0, 100, offsetof(cw_ring_file, groups), sizeof(cw_ring_file) + 4096};
    for (size_t i = 0; i < CW_COUNT(sizes); i++) {
        run_writer(write_sample);
        cw_ring_reader *reader = open_ring(0);
        assert_int_equal(truncate(ring_path(0), sizes[i]), 0);
        assert_true(read_to_the_end(reader) > 0);
        unlink(ring_path(0));
    }
}

/* Overwrites a word in a part of the file that is in use, mostly with a value at some edge. */
__attribute__((no_sanitize_thread)) static void scribble(cw_ring_file *file, uint64_t *seed)
{
    const struct {
        void *start;
        size_t size;
    } parts[] = {
        {&file->identity, 400},
        {&file->head, offsetof(cw_ring_file, ranks) - offsetof(cw_ring_file, head)},
        {file->ranks, 2 * sizeof *file->ranks},
        {&file->stack_version, 64},
        {file->names, 16 * sizeof *file->names},
        {file->groups, 2 * sizeof *file->groups},
        {file->pending, 8 * sizeof *file->pending},
        {file->slots, SLOTS * sizeof *file->slots},
        {cw_ring_counters_of(file, SLOTS), 3 * sizeof(cw_ring_counter)},
    };
    size_t part = random_below(seed, CW_COUNT(parts));
    volatile uint64_t *word = parts[part].start;
    word += random_below(seed, parts[part].size / 8);
    const uint64_t values[] = {
        0,
        UINT64_MAX,
        INT64_MAX,
        (uint64_t)INT64_MIN,
        *word + 1,
        *word ^ UINT64_C(1) << random_below(seed, 64),
        random_below(seed, UINT64_MAX),
    };
    *word = values[random_below(seed, CW_COUNT(values))];
}

TEST(any_bytes_give_only_usable_records)
{
    run_writer(write_sample);
    cw_ring_file *file = map_ring();
    size_t size = cw_ring_file_size(SLOTS), opened = 0;
    void *original = memcpy(cw_alloc(size), file, size);
    for (uint64_t round = 0, seed = 1; round < 400; round++) {
        memcpy(file, original, size);
        for (uint64_t i = 0; i < round; i++)
            scribble(file, &seed);
        if (round % 4)
            memcpy(&file->identity, original, sizeof file->identity);
        cw_ring_reader *reader;
        cw_ring_refusal refusal;
        cw_error_free(try_ring(ring_path(0), &reader, &refusal));
        if (reader && file->identity.capacity == SLOTS) {
            read_to_the_end(reader);
            opened++;
        } else {
            cw_ring_reader_close(reader);
        }
    }
    assert_true(opened > 100);
    free(original);
}

static void write_and_scribble(void)
{
    write_sample();
    pause_writer();
    cw_ring_file *file = map_ring();
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "h");
    uint64_t seed = 2;
    for (int i = 0; i < 200000; i++) {
        scribble(file, &seed);
        run_op(group, COMMWATCH_SEND, i % 3, i);
        if (i % 1000 == 0) {
            commwatch_group_describe(group, "tp", "renamed", NULL);
            commwatch_group_close(open_group(rank, "brief"));
            commwatch_step_begin(rank, COMMWATCH_UNKNOWN);
        }
    }
    pause_writer();
}

TEST(writer_and_reader_both_survive_scribbling_as_they_work)
{
    pid_t pid = start_writer(write_and_scribble);
    cw_ring_reader *reader = open_ring(0);
    release_writer();
    cw_records got = {0};
    while (!writer_has_paused()) {
        cw_ring_reader_advance(reader, cw_ring_reader_read(reader, 0, SIZE_MAX, &got).end);
        cw_ring_reader_definitions(reader, &got);
        cw_ring_reader_snapshot(reader, &got);
        assert_usable(&got);
        cw_records_clear(&got);
    }
    kill_writer(pid);
    read_to_the_end(reader);
    cw_records_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(each_kind_of_bad_file_gets_its_own_refusal),
        RING_TEST(a_claimed_slot_is_waited_for_until_its_writer_is_dead),
        RING_TEST(a_ring_cut_short_under_the_reader_is_a_loss_and_no_crash),
        RING_TEST(any_bytes_give_only_usable_records),
        RING_TEST(writer_and_reader_both_survive_scribbling_as_they_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
