#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/segment.h"
#include "agent/spool.h"
#include "common/memory.h"
#include "tests/support.h"

enum {
    WORDS = 11,
    STORED_SIZE = CW_ENTRY_HEADER_SIZE + WORDS * sizeof(uint64_t), /* 100 */
    ROOMY = 1000000,
};

#define NONE UINT64_MAX

static char *folder;

static int set_up(void **state)
{
    (void)state;
    free(folder);
    folder = scratch_folder();
    return 0;
}

static cw_spool *open_spool(uint64_t limit)
{
    cw_spool *spool;
    assert_ok(cw_spool_open(folder, limit, &spool));
    return spool;
}

static cw_spool_lane *first_lane(cw_spool *spool)
{
    return cw_spool_lane_at(spool, 0);
}

static cw_error *append_to(cw_spool_lane *lane, uint64_t number, bool as_read)
{
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = number;
    return cw_spool_append(lane, &(cw_array){words, sizeof words, 0}, as_read);
}

static cw_error *append(cw_spool *spool, uint64_t number, bool as_read)
{
    return append_to(first_lane(spool), number, as_read);
}

static uint64_t next(cw_spool *spool)
{
    cw_array entry = {0};
    uint64_t number = NONE;
    if (cw_spool_read(first_lane(spool), &entry)) {
        assert_int_equal(entry.count, WORDS * sizeof number);
        number = *CW_AT(&entry, uint64_t, 0);
        assert_int_equal(*CW_AT(&entry, uint64_t, WORDS - 1), number);
    }
    cw_array_free(&entry);
    return number;
}

static uint64_t size_on_disk(void)
{
    char *pattern = cw_format("%s/*", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    uint64_t size = 0;
    struct stat status;
    for (size_t i = 0; i < found.gl_pathc; i++)
        size += stat(found.gl_pathv[i], &status) == 0 ? (uint64_t)status.st_size : 0;
    globfree(&found);
    free(pattern);
    return size;
}

/* Leaves the entries 0, 1 and 2 in one segment, and returns its file. */
static int plant_three(void)
{
    cw_spool *spool = open_spool(ROOMY);
    for (uint64_t i = 0; i < 3; i++)
        assert_ok(append(spool, i, false));
    cw_spool_close(spool);
    char *path = cw_format("%s/0000000000000001.spool", folder);
    int fd = open(path, O_RDWR);
    assert_true(fd >= 0);
    free(path);
    return fd;
}

/* Reads the entries whose bits are set, then a new one, and checks that nothing stays. */
static void expect_survivors(unsigned survivors)
{
    cw_spool *spool = open_spool(ROOMY);
    assert_ok(append(spool, 3, false));
    for (uint64_t i = 0; i <= 3; i++) {
        if ((survivors | 8) >> i & 1)
            assert_int_equal(next(spool), i);
    }
    assert_int_equal(next(spool), NONE);
    while (cw_spool_release(first_lane(spool)))
        continue;
    assert_int_equal(cw_spool_backlog(first_lane(spool)), 0);
    assert_int_equal(size_on_disk(), 0);
    cw_spool_close(spool);
}

TEST(it_is_a_bounded_queue_through_rewinds_and_restarts)
{
    const uint64_t limit = 2500;
    cw_spool *spool = open_spool(limit);
    uint64_t seed = 7, released = 0, read = 0, appended = 0, refusals = 0;
    for (int turn = 0; turn < 1500; turn++) {
        uint64_t choice = random_below(&seed, 100);
        if (choice < (turn % 500 < 250 ? 45 : 10)) {
            bool as_read = read == appended && choice % 2;
            cw_error *error = append(spool, appended, as_read);
            appended += !error;
            read += !error && as_read;
            refusals += error != NULL;
            if (error)
                assert_fails(error, CW_UNAVAILABLE, "is full");
        } else if (choice < 70) {
            assert_int_equal(next(spool), read < appended ? read++ : NONE);
        } else if (choice < 96) {
            assert_int_equal(cw_spool_release(first_lane(spool)), released < read);
            released += released < read;
        } else if (choice < 98) {
            cw_spool_rewind(first_lane(spool));
            read = released;
        } else {
            /* The oldest segment comes back whole: a few entries that were released. */
            cw_spool_close(spool);
            spool = open_spool(limit);
            uint64_t first = appended - cw_spool_backlog(first_lane(spool)) / STORED_SIZE;
            assert_true(first <= released && released - first < 4);
            read = released = first;
        }
        assert_int_equal(cw_spool_backlog(first_lane(spool)), (appended - released) * STORED_SIZE);
        assert_int_equal(cw_spool_has_unread(first_lane(spool)), read < appended);
        assert_true(size_on_disk() <= limit);
    }
    assert_true(refusals > 0 && released > 100);
    cw_spool_close(spool);
}

static uint64_t fill(cw_spool_lane *lane)
{
    cw_error *error;
    while (!(error = append_to(lane, 9, false)))
        continue;
    assert_fails(error, CW_UNAVAILABLE, "is full");
    return cw_spool_backlog(lane);
}

TEST(a_full_lane_leaves_room_for_the_next_also_after_a_restart)
{
    const uint64_t limit = 16000;
    cw_spool *spool = open_spool(limit);
    uint64_t flood = fill(cw_spool_lane_at(spool, CW_SPOOL_LANES - 1));
    assert_in_range(flood, limit * 7 / 8 - 3 * (uint64_t)STORED_SIZE, limit * 7 / 8);
    cw_spool_close(spool);

    spool = open_spool(limit);
    assert_int_equal(fill(cw_spool_lane_at(spool, CW_SPOOL_LANES - 1)), flood);
    assert_ok(append(spool, 1, false));
    assert_int_equal(next(spool), 1);
    assert_int_equal(next(spool), NONE);
    assert_true(fill(first_lane(spool)) > limit / 10);
    assert_true(size_on_disk() <= limit);
    cw_spool_close(spool);
}

TEST(a_torn_tail_costs_only_itself)
{
    for (off_t size = 0; size < CW_SEGMENT_HEADER_SIZE + 3 * STORED_SIZE; size += 11) {
        int fd = plant_three();
        assert_int_equal(ftruncate(fd, size), 0);
        close(fd);
        off_t whole =
            size < CW_SEGMENT_HEADER_SIZE ? 0 : (size - CW_SEGMENT_HEADER_SIZE) / STORED_SIZE;
        expect_survivors((1U << whole) - 1);
    }
}

TEST(a_damaged_entry_is_passed_over)
{
    int fd = plant_three();
    assert_int_equal(pwrite(fd, "x", 1, CW_SEGMENT_HEADER_SIZE + STORED_SIZE + 50), 1);
    close(fd);
    expect_survivors(1 | 4);
}

TEST(a_newer_format_is_refused_untouched)
{
    int fd = plant_three();
    assert_int_equal(pwrite(fd, "\2", 1, 8), 1);
    cw_spool *spool;
    assert_fails(cw_spool_open(folder, ROOMY, &spool), CW_FAILED, "spool format 2");
    assert_int_equal(pwrite(fd, "\1", 1, 8), 1);
    close(fd);
    expect_survivors(1 | 2 | 4);
}

TEST(a_second_agent_is_refused)
{
    cw_spool *first = open_spool(ROOMY), *second;
    assert_fails(cw_spool_open(folder, ROOMY, &second), CW_FAILED, "another agent");
    cw_spool_close(first);
    cw_spool_close(open_spool(ROOMY));
}

TEST(a_write_that_fails_half_way_leaves_no_trace)
{
    cw_spool *spool = open_spool(ROOMY);
    assert_ok(append(spool, 0, false));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){STORED_SIZE * 3 / 2, usual.rlim_max});
    cw_error *error = append(spool, 1, false);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(error, CW_FAILED, "cannot write to the spool");
    assert_int_equal(size_on_disk(), CW_SEGMENT_HEADER_SIZE + STORED_SIZE);
    assert_ok(append(spool, 2, false));
    cw_spool_close(spool);
    expect_survivors(1 | 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(it_is_a_bounded_queue_through_rewinds_and_restarts, set_up),
        cmocka_unit_test_setup(a_full_lane_leaves_room_for_the_next_also_after_a_restart, set_up),
        cmocka_unit_test_setup(a_torn_tail_costs_only_itself, set_up),
        cmocka_unit_test_setup(a_damaged_entry_is_passed_over, set_up),
        cmocka_unit_test_setup(a_newer_format_is_refused_untouched, set_up),
        cmocka_unit_test_setup(a_second_agent_is_refused, set_up),
        cmocka_unit_test_setup(a_write_that_fails_half_way_leaves_no_trace, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
