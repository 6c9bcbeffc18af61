#include <stdio.h>
#include <stdlib.h>

#include "aggregator/shards/directory.h"
#include "tests/support.h"

enum {
    SHARDS = 6,
    JOBS = 60,
};

typedef struct {
    char text[32];
} name;

static name job_name(size_t number)
{
    name made;
    snprintf(made.text, sizeof made.text, "team/job-%zu", number);
    return made;
}

TEST(a_new_shard_gets_its_share_and_no_other_job_moves)
{
    enum {
        NAMES = 20000
    };
    for (size_t count = 2; count <= 8; count++) {
        size_t shares[8] = {0};
        for (size_t i = 0; i < NAMES; i++) {
            cw_symbol job = cw_job_symbol(job_name(i).text);
            size_t home = cw_home_shard(job, count);
            assert_true(home == count - 1 || home == cw_home_shard(job, count - 1));
            shares[home]++;
        }
        for (size_t i = 0; i < count; i++)
            assert_in_range(shares[i], NAMES / count * 9 / 10, NAMES / count * 11 / 10);
    }
}

/* Shards as members.c drives their directories, with stores that are lists of jobs. */
typedef struct {
    cw_directory shards[SHARDS];
    cw_array stores[SHARDS];
    size_t started;
    size_t places[JOBS]; /* One more than the shard that has it. */
} cluster;

static void grow(cluster *c, size_t shard, size_t count)
{
    cw_directory *directory = &c->shards[shard];
    directory->self = shard;
    while (directory->count < count)
        cw_directory_add(directory, "host:1");
    cw_directory_keep(directory, &c->stores[shard], directory->count);
}

static void greet(cluster *c, size_t sender, size_t receiver)
{
    if (sender == receiver || receiver >= c->shards[sender].count)
        return;
    grow(c, receiver, sender + 1);
    const cw_array *kept = &c->shards[receiver].shards[receiver].kept.items;
    cw_directory_take_list(&c->shards[sender], receiver, kept->items, kept->count);
    cw_directory_entry *entry = &c->shards[sender].shards[receiver];
    entry->has_handed_over = entry->was_asked = true;
    grow(c, sender, 0);
}

static bool takes(const cluster *c, size_t shard, size_t job)
{
    cw_error *refusal = cw_directory_check(&c->shards[shard], job_name(job).text);
    cw_error_free(refusal);
    return !refusal;
}

static void offer(cluster *c, size_t job)
{
    for (size_t shard = 0; shard < c->started; shard++) {
        if (c->places[job]) {
            assert_int_equal(takes(c, shard, job), shard + 1 == c->places[job]);
        } else if (takes(c, shard, job)) {
            c->places[job] = shard + 1;
            *CW_PUSH(&c->stores[shard], cw_symbol) = cw_job_symbol(job_name(job).text);
        }
    }
}

static void act(cluster *c, unsigned *seed)
{
    size_t a = (size_t)rand_r(seed) % c->started, b = (size_t)rand_r(seed) % c->started;
    int choice = rand_r(seed) % 100;
    if (choice < 3 && c->started < SHARDS) {
        c->started++;
        grow(c, c->started - 1, c->started + (size_t)rand_r(seed) % (SHARDS + 1 - c->started));
    } else if (choice < 10) { /* A restart, perhaps with a longer list. */
        cw_directory_take_list(&c->shards[a], a, NULL, 0);
        grow(c, a, b + 1);
    } else if (choice < 40) {
        greet(c, a, b);
    } else {
        offer(c, (size_t)rand_r(seed) % JOBS);
    }
}

static void assert_all_agree(cluster *c)
{
    while (c->started < SHARDS)
        grow(c, c->started++, SHARDS);
    for (size_t i = 0; i < 2 * (size_t)SHARDS * SHARDS; i++)
        greet(c, SHARDS - 1 - i / SHARDS % SHARDS, i % SHARDS);
    for (size_t job = 0; job < JOBS; job++) {
        offer(c, job);
        for (size_t shard = 0; shard < SHARDS; shard++)
            assert_int_equal(
                cw_directory_holders(&c->shards[shard], cw_job_symbol(job_name(job).text)),
                cw_shard_bit(c->places[job] - 1));
    }
}

TEST(no_order_of_starts_and_greetings_moves_splits_or_hides_a_job)
{
    for (unsigned round = 1; round <= 200; round++) {
        cluster c = {.started = 1};
        grow(&c, 0, 1);
        unsigned seed = round;
        for (int step = 0; step < 250; step++)
            act(&c, &seed);
        assert_all_agree(&c);
        for (size_t i = 0; i < SHARDS; i++) {
            cw_directory_cut(&c.shards[i], 0);
            cw_array_free(&c.stores[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_shard_gets_its_share_and_no_other_job_moves),
        cmocka_unit_test(no_order_of_starts_and_greetings_moves_splits_or_hides_a_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
