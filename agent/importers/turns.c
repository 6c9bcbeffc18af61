#include "agent/importers/turns.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/thread.h"
#include "proto/block.h"

enum {
    MAX_HELD_SIZE = 16 << 20, /* For each thread: about a million records. */
};

typedef struct {
    cw_import_run *run;
    cw_task_fn *task;
    void *context;
    size_t task_count, thread_count;

    pthread_mutex_t lock;
    size_t begun;
    atomic_size_t ended; /* So it is the turn of the task with this index. Written under `lock`. */
    /* One for each thread, chosen by the value of `ended`, so that a turn wakes only its task. */
    pthread_cond_t *wakers;
    cw_error *failure;
} team;

/* A warning, or else a batch. */
typedef struct {
    char *warning;
    cw_import_batch batch;
    cw_array block; /* Its records. */
} held_output;

typedef struct {
    cw_turn turn; /* First, so that each leads to the other. */
    team *team;
    pthread_t thread;
    cw_import_options options;
    cw_array held; /* held_output */
    size_t held_size;
    cw_error *refusal; /* Of the import's `batch` callback. */
} worker;

static cw_error *pass_batch(worker *self, const cw_import_batch *batch)
{
    cw_import_run *run = self->team->run;
    CW_TRY(run->options->batch(run->options->context, batch));
    run->totals.records += cw_records_count(batch->records);
    return NULL;
}

static cw_error *pass_held(worker *self, const held_output *output)
{
    if (output->warning) {
        cw_import_warn(self->team->run->options, "%s", output->warning);
        return NULL;
    }
    cw_records records = {0};
    cw_import_batch batch = output->batch;
    batch.records = &records;
    cw_error *error =
        cw_records_decode(output->block.items, output->block.count, CW_TRUSTED, &records);
    error = error ? error : pass_batch(self, &batch);
    cw_records_free(&records);
    return error;
}

static void drop_held(worker *self)
{
    CW_EACH (held_output, output, &self->held) {
        free(output->warning);
        cw_array_free(&output->block);
    }
    cw_array_free(&self->held);
    self->held_size = 0;
}

static bool has_turn(const worker *self)
{
    return self->team->ended == self->turn.index;
}

static bool may_hold(const worker *self)
{
    return !has_turn(self) && self->held_size < MAX_HELD_SIZE;
}

static cw_error *take_batch(void *context, const cw_import_batch *batch)
{
    worker *self = context;
    if (!may_hold(self)) {
        CW_TRY(cw_turn_await(&self->turn));
        return pass_batch(self, batch);
    }
    held_output *output = CW_PUSH(&self->held, held_output);
    *output = (held_output){.batch = *batch};
    cw_records_encode_for_transit(batch->records, &output->block);
    self->held_size += sizeof *output + output->block.capacity;
    return NULL;
}

static void take_warning(void *context, const char *text)
{
    worker *self = context;
    *CW_PUSH(&self->held, held_output) = (held_output){.warning = cw_strdup(text)};
    self->held_size += sizeof(held_output) + strlen(text);
    if (!may_hold(self))
        cw_error_free(cw_turn_await(&self->turn)); /* It comes again when the task ends. */
}

static void take_progress(void *context, uint64_t done, uint64_t total)
{
    const worker *self = context;
    const cw_import_run *run = self->team->run;
    if (!has_turn(self) || !run->options->progress)
        return;
    done += run->bytes_done;
    run->options->progress(run->options->context, total && done > total ? total : done, total);
}

/* All but the records, which are counted as they are passed on. */
static void add_totals(cw_import_totals *sum, const cw_import_totals *part)
{
    sum->files += part->files;
    sum->skipped += part->skipped;
    sum->damaged += part->damaged;
    sum->unranked += part->unranked;
    sum->benchmarks += part->benchmarks;
}

/* Takes over `error`, which is the task's. */
static void end_turn(worker *self, cw_error *error)
{
    team *all = self->team;
    cw_error *earlier = cw_turn_await(&self->turn);
    if (earlier) {
        cw_error_free(error);
        error = earlier;
    } else {
        add_totals(&all->run->totals, &self->turn.run.totals);
        if (self->turn.run.bytes_done)
            cw_import_advance(all->run, self->turn.run.bytes_done);
    }
    pthread_mutex_lock(&all->lock);
    cw_error_free(all->failure); /* If there is one, `error` is its copy. */
    all->failure = error;
    pthread_cond_broadcast(&all->wakers[++all->ended % all->thread_count]);
    pthread_mutex_unlock(&all->lock);
}

static bool begin_task(worker *self)
{
    team *all = self->team;
    pthread_mutex_lock(&all->lock);
    bool is_left = all->begun < all->task_count && !all->failure;
    if (is_left)
        self->turn.index = all->begun++;
    pthread_mutex_unlock(&all->lock);
    self->turn.run = (cw_import_run){
        .options = &self->options, .seed = all->run->seed, .bytes_total = all->run->bytes_total};
    return is_left;
}

static void *work(void *argument)
{
    worker *self = argument;
    self->options = *self->team->run->options;
    self->options.context = self;
    self->options.batch = take_batch;
    self->options.warning = take_warning;
    self->options.progress = take_progress;
    while (begin_task(self))
        end_turn(self, self->team->task(self->team->context, &self->turn));
    cw_error_free(self->refusal);
    return NULL;
}

size_t cw_turn_threads(const cw_import_run *run, size_t task_count)
{
    size_t count = run->options->threads < task_count ? run->options->threads : task_count;
    return count ? count : 1;
}

cw_error *cw_take_turns(cw_import_run *run, size_t task_count, cw_task_fn *task, void *context)
{
    size_t count = cw_turn_threads(run, task_count);
    team all = {run, task, context, task_count, count, .lock = PTHREAD_MUTEX_INITIALIZER};
    all.wakers = cw_alloc(count * sizeof(pthread_cond_t));
    worker *workers = cw_alloc(count * sizeof *workers);
    for (size_t i = 0; i < count; i++) {
        pthread_cond_init(&all.wakers[i], NULL);
        workers[i] = (worker){.turn.thread = i, .team = &all};
    }
    for (size_t i = 1; i < count; i++)
        workers[i].thread = cw_thread_start("import", work, &workers[i]);
    work(&workers[0]);
    for (size_t i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_cond_destroy(&all.wakers[i]);
    free(all.wakers);
    free(workers);
    return all.failure;
}

cw_error *cw_turn_await(cw_turn *turn)
{
    worker *self = (worker *)turn;
    cw_error *error = cw_turn_await_first(turn, turn->index);
    CW_EACH (const held_output, output, &self->held) {
        if (!error && !self->refusal)
            self->refusal = pass_held(self, output);
    }
    drop_held(self);
    return error ? error : cw_error_copy(self->refusal);
}

cw_error *cw_turn_await_first(cw_turn *turn, size_t count)
{
    team *all = ((worker *)turn)->team;
    pthread_mutex_lock(&all->lock);
    while (all->ended < count)
        pthread_cond_wait(&all->wakers[count % all->thread_count], &all->lock);
    cw_error *error = cw_error_copy(all->failure);
    pthread_mutex_unlock(&all->lock);
    return error;
}
