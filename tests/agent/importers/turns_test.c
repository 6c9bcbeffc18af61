#include "agent/importers/turns.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/support.h"

enum {
    THREADS = 4,
    TASKS = 10,
    NO_TASK = TASKS,
};

/* cmocka cannot fail a test from another thread, so all is written down and judged afterwards. */
typedef struct {
    cw_array story;
    sem_t worked;
    size_t failing, refused;
    atomic_size_t warned;
} scene;

static cw_error *note_batch(void *context, const cw_import_batch *batch)
{
    scene *self = context;
    const cw_record *step = cw_records_at(batch->records, CW_STEP, 0);
    if ((size_t)step->rank == self->refused)
        return cw_error_new(CW_UNAVAILABLE, "refused");
    *CW_PUSH(&self->story, char) = (char)('0' + step->rank);
    return NULL;
}

static void note_warning(void *context, const char *text)
{
    *CW_PUSH(&((scene *)context)->story, char) = *text;
}

/* The first task begins only when the next three have done all that they can out of turn. */
static cw_error *tell(void *context, cw_turn *turn)
{
    scene *self = context;
    for (size_t i = 1; i < THREADS && turn->index == 0; i++)
        sem_wait(&self->worked);
    const cw_import_options *options = turn->run.options;
    cw_records records = {0};
    ((cw_record *)cw_records_add(&records, CW_STEP))->rank = (int64_t)turn->index;
    cw_import_warn(options, "%c", (char)('a' + turn->index));
    cw_error *error = options->batch(options->context, &(cw_import_batch){.records = &records});
    cw_records_free(&records);
    turn->run.totals.files++;
    sem_post(&self->worked);
    CW_TRY(error);
    CW_TRY(cw_turn_await(turn));
    *CW_PUSH(&self->story, char) = ' ';
    return turn->index == self->failing ? cw_error_new(CW_FAILED, "failed") : NULL;
}

static cw_error *play(scene *self, cw_task_fn *task, size_t count, cw_import_totals *totals)
{
    cw_import_options options = {
        .context = self, .batch = note_batch, .warning = note_warning, .threads = THREADS};
    cw_import_run run = {.options = &options};
    sem_init(&self->worked, 0, 0);
    cw_error *error = cw_take_turns(&run, count, task, self);
    sem_destroy(&self->worked);
    *totals = run.totals;
    *CW_PUSH(&self->story, char) = '\0';
    return error;
}

TEST(tasks_work_at_once_and_are_heard_in_order)
{
    scene self = {.failing = NO_TASK, .refused = NO_TASK};
    cw_import_totals totals;
    assert_ok(play(&self, tell, TASKS, &totals));
    assert_string_equal(self.story.items, "a0 b1 c2 d3 e4 f5 g6 h7 i8 j9 ");
    assert_int_equal(totals.files, TASKS);
    assert_int_equal(totals.records, TASKS);
    cw_array_free(&self.story);
}

TEST(nothing_is_heard_of_the_tasks_after_one_that_fails)
{
    scene self = {.failing = 1, .refused = NO_TASK};
    cw_import_totals totals;
    assert_fails(play(&self, tell, TASKS, &totals), CW_FAILED, "failed");
    assert_string_equal(self.story.items, "a0 b1 ");
    assert_int_equal(totals.files, 2);
    assert_int_equal(totals.records, 2);
    cw_array_free(&self.story);
}

TEST(a_held_batch_that_is_refused_ends_the_import)
{
    scene self = {.failing = NO_TASK, .refused = 2};
    cw_import_totals totals;
    assert_fails(play(&self, tell, TASKS, &totals), CW_UNAVAILABLE, "refused");
    assert_string_equal(self.story.items, "a0 b1 c");
    assert_int_equal(totals.records, 2);
    cw_array_free(&self.story);
}

/* The second task may hold back 16 warnings of 1 MiB, and cannot get past that out of turn. */
static cw_error *flood(void *context, cw_turn *turn)
{
    scene *self = context;
    if (turn->index == 0) {
        sem_wait(&self->worked);
        *CW_PUSH(&self->story, char) = self->warned < 16 ? '<' : '!';
        return NULL;
    }
    char *text = memset(cw_alloc((1 << 20) + 1), 'w', 1 << 20);
    for (; self->warned < 20; self->warned++) {
        if (self->warned == 15)
            sem_post(&self->worked);
        turn->run.options->warning(turn->run.options->context, text);
    }
    free(text);
    return NULL;
}

TEST(a_task_that_has_much_to_say_waits_for_its_turn)
{
    scene self = {0};
    cw_import_totals totals;
    assert_ok(play(&self, flood, 2, &totals));
    assert_string_equal(self.story.items, "<wwwwwwwwwwwwwwwwwwww");
    cw_array_free(&self.story);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_work_at_once_and_are_heard_in_order),
        cmocka_unit_test(nothing_is_heard_of_the_tasks_after_one_that_fails),
        cmocka_unit_test(a_held_batch_that_is_refused_ends_the_import),
        cmocka_unit_test(a_task_that_has_much_to_say_waits_for_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
