#include "aggregator/ingest/diagnosis.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/slow/judge.h"
#include "aggregator/data/checkpoints.h"
#include "aggregator/data/incident_notes.h"
#include "aggregator/data/incidents.h"
#include "aggregator/data/refill.h"
#include "aggregator/ingest/findings.h"
#include "common/clock.h"
#include "common/memory.h"

/* Each run reads again the window that the last one ended in, so runs are not too frequent. */
#define LEAST_REST_NS (4 * CW_SECOND)
#define MOST_REST_NS (60 * CW_SECOND)
/* Of the job's time. A rank whose records have ended for so long is no longer waited for. */
#define PATIENCE_NS (10 * CW_SECOND)
#define QUIET_NS (5 * CW_SECOND) /* Without records. Longer than a round of filing. */
#define REPORT_EVERY_NS CW_SECOND
/* A call is recorded when it ends, so after shorter ones that began later. */
#define LEAST_MARGIN_NS (500 * CW_MILLISECOND)
#define MOST_MARGIN_NS (8 * CW_SECOND)
/* For each rank, the time between checkpoints of a run that follows. */
#define CHECKPOINT_NS_PER_RANK (2 * CW_MILLISECOND)

enum {
    REST_FOR_WASTE = 20, /* Times the work that this run did again, or that the next will. */
    /* A checkpoint is due after this many steps and calls. */
    CHECKPOINT_STEPS = 64,
    CHECKPOINT_CALLS = 1 << 18,
    LONGEST_STEP_SLICES = 64, /* Over four minutes. */
};

typedef struct {
    int64_t rank;
    int64_t time_ns;
} rank_time;

struct cw_diagnosis_run {
    cw_judge judge;
    int64_t due_ns;
    int64_t current_slice; /* When it last had all records. */
    int64_t revision;      /* The catalog's, at its last step. */
    cw_map changes;        /* Since it was overtaken: it may have read their windows already. */
    bool is_overtaken;
    bool is_waiting;                                   /* For records. */
    bool is_ending;                                    /* It waits no more. */
    int64_t first_count;                               /* Of steps, when it began. */
    int64_t began_ns, moved_ns, reported_ns, saved_ns; /* When it last did each. */
    bool any_ran_out;
    int64_t redone_ns; /* Work on steps that an earlier run had judged. */
    struct {           /* Since its last checkpoint. */
        int64_t steps, calls, work_ns;
        double job_ns;
    } unsaved;
};

static cw_error *note_due(void *due_ns, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value, (void)size;
    *(int64_t *)due_ns = 0;
    return NULL;
}

cw_error *cw_diagnosis_open(cw_diagnosis *diagnosis, const cw_dataset *data)
{
    *diagnosis = (cw_diagnosis){
        CW_NULL, CW_NULL, 0, CW_NULL, LEAST_MARGIN_NS, CW_MAP(rank_time, 1), CW_MAP(rank_time, 1)};
    return cw_read(data->reader, CW_KEY(CW_KEY_UNDIAGNOSED, data->attempt), note_due,
                   &diagnosis->due_ns);
}

static void end_run(cw_diagnosis *diagnosis)
{
    if (!diagnosis->run)
        return;
    cw_judge_free(&diagnosis->run->judge);
    cw_map_free(&diagnosis->run->changes);
    free(diagnosis->run);
    diagnosis->run = NULL;
}

void cw_diagnosis_close(cw_diagnosis *diagnosis)
{
    end_run(diagnosis);
    cw_map_free(&diagnosis->changes);
    cw_map_free(&diagnosis->seen);
}

static void keep_earliest(cw_map *changes, int64_t rank, int64_t start_ns)
{
    bool added;
    rank_time *change = cw_map_insert(changes, &rank, &added);
    change->time_ns = added || start_ns < change->time_ns ? start_ns : change->time_ns;
}

void cw_diagnosis_note(cw_diagnosis *diagnosis, int64_t rank, int64_t start_ns)
{
    keep_earliest(&diagnosis->changes, rank, start_ns);
}

static void check_catalog(cw_diagnosis_run *run, const cw_catalog *catalog)
{
    if (run->revision == catalog->revision)
        return;
    run->revision = catalog->revision;
    run->is_overtaken = true;
    cw_judge_note_catalog(&run->judge);
}

void cw_diagnosis_take(cw_diagnosis *diagnosis, const cw_dataset *data, int64_t band, int64_t slice,
                       const cw_records *records, const cw_symbols *symbols)
{
    cw_diagnosis_run *run = diagnosis->run;
    if (run && !run->is_overtaken && run->revision == data->catalog.revision)
        cw_queues_top_up(&run->judge.queues, band, slice, records, symbols);
}

/* If a record comes too late for a run that had waited, later runs keep further behind. */
static void check_changes(cw_diagnosis *diagnosis)
{
    cw_diagnosis_run *run = diagnosis->run;
    CW_EACH (const rank_time, change, &diagnosis->changes.items) {
        const cw_rank_state *rank = cw_map_find(&run->judge.state.ranks, &change->rank);
        if (!rank || change->time_ns > rank->seen_ns)
            continue;
        if (run->is_waiting && !run->is_overtaken && rank->seen_ns != CW_FOREVER)
            diagnosis->margin_ns = cw_min(2 * diagnosis->margin_ns, MOST_MARGIN_NS);
        run->is_overtaken = true;
    }
}

/* Each run finds it afresh from all that the job has, until that is enough. */
static bool has_young_rhythm(const cw_diagnosis_run *run)
{
    return run->judge.state.job.sampled_ns == CW_FOREVER;
}

/* Returns whether the run stands for the new records. */
static bool tell_run(cw_diagnosis *diagnosis, const cw_dataset *data)
{
    cw_diagnosis_run *run = diagnosis->run;
    check_catalog(run, &data->catalog);
    check_changes(diagnosis);
    run->is_waiting = false;
    if (!run->is_overtaken) {
        run->current_slice = data->holding.is.current_slice;
        return !has_young_rhythm(run);
    }
    CW_EACH (const rank_time, change, &diagnosis->changes.items)
        keep_earliest(&run->changes, change->rank, change->time_ns);
    return false;
}

static void list_seen(const cw_slow_state *state, cw_map *seen)
{
    cw_map_clear(seen);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items)
        ((rank_time *)cw_map_insert(seen, &rank->rank, NULL))->time_ns = rank->seen_ns;
}

/* A rank that it does not know at all shows when a run tries to start from it. */
static bool is_outdated(const cw_map *seen, const cw_map *changes)
{
    CW_EACH (const rank_time, change, &changes->items) {
        const rank_time *rank = cw_map_find(seen, &change->rank);
        if (rank && change->time_ns <= rank->time_ns)
            return true;
    }
    return false;
}

static cw_error *learn_checkpoint(cw_diagnosis *diagnosis, const cw_dataset *data, int64_t before)
{
    cw_slow_state state;
    bool is_read;
    cw_error *error = cw_checkpoint_load(data, before, &diagnosis->checkpoint, &is_read, &state);
    list_seen(&state, &diagnosis->seen);
    cw_slow_state_free(&state);
    diagnosis->knows_checkpoint = true;
    return error;
}

cw_error *cw_diagnosis_put(cw_diagnosis *diagnosis, const cw_dataset *data, int64_t now_ns,
                           cw_write *write)
{
    if (cw_diagnosis_is_idle(diagnosis))
        cw_write_put(write, CW_KEY(CW_KEY_UNDIAGNOSED, data->attempt), NULL);
    if (!diagnosis->run || !tell_run(diagnosis, data))
        diagnosis->due_ns = cw_or(diagnosis->due_ns, now_ns);
    diagnosis->filed_ns = cw_monotonic_ns();
    if (!diagnosis->knows_checkpoint)
        CW_TRY(learn_checkpoint(diagnosis, data, INT64_MAX));
    int64_t floor_count = CW_NULL;
    if (is_outdated(&diagnosis->seen, &diagnosis->changes))
        CW_TRY(cw_checkpoint_floor(data, &floor_count));
    while (diagnosis->checkpoint != floor_count &&
           is_outdated(&diagnosis->seen, &diagnosis->changes)) {
        cw_checkpoint_delete(data, diagnosis->checkpoint, write);
        CW_TRY(learn_checkpoint(diagnosis, data, diagnosis->checkpoint));
    }
    cw_map_clear(&diagnosis->changes);
    return NULL;
}

/* Of the latest checkpoint before `before`; CW_NULL if it is unreadable or there is none. */
static cw_error *first_slice_of(const cw_dataset *data, int64_t before, int64_t *count,
                                int64_t *slice)
{
    cw_slow_state state;
    bool is_read;
    cw_error *error = cw_checkpoint_load(data, before, count, &is_read, &state);
    *slice = is_read ? cw_judge_first_slice(&state, &data->catalog) : CW_NULL;
    cw_slow_state_free(&state);
    return error;
}

cw_error *cw_diagnosis_first_needed(const cw_dataset *data, int64_t late_slice, int64_t *slice)
{
    int64_t count;
    CW_TRY(first_slice_of(data, INT64_MAX, &count, slice));
    for (int64_t older = count; *slice >= late_slice && older != CW_NULL;)
        CW_TRY(first_slice_of(data, older, &older, slice));
    /* A job may stop marking steps, or never have any, and must still be trimmed; but not while
     * late data has sent the search back. */
    const cw_held *held = &data->holding.is;
    if (count >= held->judged_checkpoint)
        *slice = cw_max(*slice, cw_minus(held->judged_to, LONGEST_STEP_SLICES));
    return NULL;
}

cw_error *cw_diagnosis_trim(cw_diagnosis *diagnosis, cw_dataset *data, cw_write *write)
{
    cw_held *held = &data->holding.is;
    int64_t oldest_kept = INT64_MAX, slice = held->raw_from;
    for (int64_t count = INT64_MAX; !cw_held_is_spent(held);) {
        CW_TRY(first_slice_of(data, count, &count, &slice));
        if (count == CW_NULL || (slice < held->raw_from && oldest_kept != INT64_MAX))
            break;
        oldest_kept = count;
    }
    int64_t bytes = 0;
    cw_key row = CW_KEY(CW_KEY_CHECKPOINT, data->attempt);
    CW_TRY(
        cw_weigh(data->reader, cw_keys_between(row, 1, INT64_MIN, oldest_kept - 1), write, &bytes));
    held->checkpoint_bytes =
        oldest_kept == INT64_MAX ? 0 : cw_max(0, held->checkpoint_bytes - bytes);
    diagnosis->knows_checkpoint &= oldest_kept != INT64_MAX;
    return NULL;
}

bool cw_diagnosis_is_idle(const cw_diagnosis *diagnosis)
{
    return diagnosis->due_ns == CW_NULL && !diagnosis->run;
}

/* Sealed incidents keep their ids, so those of a fresh search must differ. */
static int64_t key_of_generation(const cw_dataset *data, int64_t attempt_key)
{
    return attempt_key ^ data->holding.is.generation;
}

static cw_error *start_afresh(cw_dataset *data, cw_write *write)
{
    size_t sealed;
    CW_TRY(cw_incident_notes_seal(data, write, &sealed));
    if (sealed) {
        data->holding.is.generation++;
        data->holding.is.judged_from = data->holding.is.judged_to;
        cw_holding_put(&data->holding, data->attempt, write);
    }
    return NULL;
}

static cw_error *start_run(cw_diagnosis *diagnosis, cw_dataset *data, int64_t attempt_key,
                           cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run = cw_alloc(sizeof *run);
    run->due_ns = diagnosis->due_ns;
    run->changes = CW_MAP(rank_time, 1);
    run->revision = data->catalog.revision;
    run->began_ns = run->moved_ns = run->reported_ns = run->saved_ns = cw_monotonic_ns();
    diagnosis->due_ns = CW_NULL;
    cw_judge_init(&run->judge, attempt_key, &data->catalog);
    cw_queues_refill_from(&run->judge.queues, data);
    run->current_slice = data->holding.is.current_slice;
    int64_t count = INT64_MAX, floor_count;
    CW_TRY(cw_checkpoint_floor(data, &floor_count));
    while (count != CW_NULL) {
        cw_slow_state state;
        bool is_read;
        cw_error *error = cw_checkpoint_load(data, count, &count, &is_read, &state);
        if (is_read && (count == floor_count ||
                        (floor_count != CW_NULL && state.job.sampled_ns == CW_FOREVER)))
            cw_judge_unbind(&state);
        if (!error && is_read && cw_judge_resume(&run->judge, &state))
            break;
        cw_slow_state_free(&state);
        CW_TRY(error);
        if (count != CW_NULL) {
            cw_checkpoint_delete(data, count, write);
            diagnosis->knows_checkpoint = false;
        }
    }
    if (count == CW_NULL && data->holding.is.raw_from != CW_NULL)
        CW_TRY(start_afresh(data, write));
    run->first_count = run->judge.state.job.cut;
    run->judge.attempt_key = key_of_generation(data, attempt_key);
    return cw_write_commit(write, false);
}

/* The steps after some rank's records run out are mostly judged again, so the best checkpoint is
 * the one just before. */
static bool wants_checkpoint(const cw_diagnosis_run *run, bool runs_out)
{
    if (run->unsaved.steps >= CHECKPOINT_STEPS && run->unsaved.calls >= CHECKPOINT_CALLS)
        return true;
    return run->unsaved.steps && runs_out &&
           (!run->any_ran_out || run->unsaved.job_ns >= PATIENCE_NS);
}

static cw_error *save(cw_diagnosis *diagnosis, const cw_dataset *data, cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run;
    list_seen(&run->judge.state, &diagnosis->seen);
    diagnosis->checkpoint = run->judge.state.job.cut;
    diagnosis->knows_checkpoint = !is_outdated(&diagnosis->seen, &run->changes);
    if (diagnosis->knows_checkpoint) {
        CW_TRY(cw_checkpoint_put(data, &run->judge.state, write));
        run->unsaved.work_ns = 0;
    }
    run->unsaved.steps = run->unsaved.calls = 0;
    run->unsaved.job_ns = 0;
    run->saved_ns = cw_monotonic_ns();
    return cw_findings_put(&run->judge, data, false, write);
}

/* Unless it `has_ended`, an earlier run may have gone further, and its word then stands. */
static cw_error *report(cw_diagnosis *diagnosis, cw_dataset *data, bool has_ended, cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run;
    int64_t judged = 0;
    if (!has_ended || data->holding.is.raw_from != CW_NULL)
        CW_TRY(cw_steps_judged(data, &judged));
    if (!has_ended && run->judge.state.job.judged < judged)
        return NULL;
    run->reported_ns = cw_monotonic_ns();
    CW_TRY(cw_findings_put(&run->judge, data, true, write));
    cw_steps_judged_put(data->attempt, cw_max(judged, run->judge.state.job.judged), write);
    data->holding.is.judged_to = run->current_slice;
    if (!diagnosis->knows_checkpoint)
        CW_TRY(learn_checkpoint(diagnosis, data, INT64_MAX));
    data->holding.is.judged_checkpoint = diagnosis->checkpoint;
    cw_holding_put(&data->holding, data->attempt, write);
    return NULL;
}

static cw_error *finish_run(cw_diagnosis *diagnosis, cw_dataset *data, cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run;
    CW_TRY(report(diagnosis, data, true, write));
    if (diagnosis->due_ns == CW_NULL)
        cw_write_delete(write, CW_KEY(CW_KEY_UNDIAGNOSED, data->attempt));
    int64_t rest_ns =
        cw_max(LEAST_REST_NS, REST_FOR_WASTE * cw_max(run->redone_ns, run->unsaved.work_ns));
    diagnosis->steps_reached = run->judge.state.job.cut;
    diagnosis->resting_ns = cw_monotonic_ns() + cw_min(rest_ns, MOST_REST_NS);
    end_run(diagnosis);
    return NULL;
}

static int64_t checkpoint_period_ns(const cw_diagnosis_run *run)
{
    int64_t ranks = (int64_t)run->judge.state.ranks.items.count;
    return cw_max(LEAST_REST_NS, cw_min(ranks * CHECKPOINT_NS_PER_RANK, MOST_REST_NS));
}

static bool may_wait(const cw_diagnosis *diagnosis, const cw_diagnosis_goal *goal)
{
    const cw_diagnosis_run *run = diagnosis->run;
    int64_t now_ns = cw_monotonic_ns();
    /* A young rhythm is checked whenever the job has doubled. */
    if (has_young_rhythm(run) &&
        (run->judge.state.job.cut >= 2 * run->first_count || now_ns - run->began_ns > MOST_REST_NS))
        return false;
    double step_ns = fmin(fmax(0, run->judge.graph.length_ns), MOST_REST_NS);
    return goal->filed_by_ns == CW_NULL && !run->is_overtaken && diagnosis->filed_ns != CW_NULL &&
           now_ns - diagnosis->filed_ns < QUIET_NS &&
           now_ns - run->moved_ns < PATIENCE_NS + diagnosis->margin_ns + 2 * (int64_t)step_ns;
}

static cw_error *wait_for_records(cw_diagnosis *diagnosis, cw_dataset *data, cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run;
    int64_t now_ns = cw_monotonic_ns();
    run->is_waiting = true;
    if (run->moved_ns <= run->reported_ns || now_ns - run->reported_ns < REPORT_EVERY_NS)
        return NULL;
    if (run->unsaved.steps && now_ns - run->saved_ns >= checkpoint_period_ns(run)) {
        CW_TRY(save(diagnosis, data, write));
        CW_TRY(cw_write_commit(write, false));
    }
    CW_TRY(report(diagnosis, data, false, write));
    return cw_write_commit(write, false);
}

static cw_error *take_step(cw_diagnosis *diagnosis, cw_dataset *data, const cw_diagnosis_goal *goal,
                           cw_write *write)
{
    cw_diagnosis_run *run = diagnosis->run;
    cw_judge *judge = &run->judge;
    int64_t began_ns = cw_monotonic_ns();
    check_catalog(run, &data->catalog);
    run->is_waiting = false;
    bool is_found = cw_judge_find_step(judge), runs_out = !is_found || judge->cut.ran_out;
    cw_error *error = judge->queues.error;
    judge->queues.error = NULL;
    CW_TRY(error);
    if (!run->is_ending && (runs_out || cw_judge_is_near_end(judge, diagnosis->margin_ns))) {
        run->is_ending = !may_wait(diagnosis, goal) || (runs_out && judge->cut.has_discarded);
        if (!run->is_ending && !judge->cut.has_discarded)
            return wait_for_records(diagnosis, data, write);
    }
    bool saves = wants_checkpoint(run, runs_out);
    if (saves)
        CW_TRY(save(diagnosis, data, write));
    run->any_ran_out |= runs_out;
    if (is_found) {
        cw_judge_step(judge);
        run->moved_ns = began_ns;
        run->unsaved.steps++;
        run->unsaved.calls += (int64_t)judge->graph.nodes.count;
        run->unsaved.job_ns += fmax(0, judge->graph.length_ns);
    }
    int64_t work_ns = cw_monotonic_ns() - began_ns;
    run->unsaved.work_ns += work_ns;
    run->redone_ns += judge->state.job.cut <= diagnosis->steps_reached ? work_ns : 0;
    if (!is_found)
        CW_TRY(finish_run(diagnosis, data, write));
    return saves || !is_found ? cw_write_commit(write, false) : NULL;
}

static bool has_work(const cw_diagnosis *diagnosis, const cw_diagnosis_goal *goal)
{
    if (goal->filed_by_ns == CW_NULL && diagnosis->run)
        return !diagnosis->run->is_waiting || !may_wait(diagnosis, goal);
    if (goal->filed_by_ns == CW_NULL)
        return diagnosis->due_ns != CW_NULL && cw_monotonic_ns() >= diagnosis->resting_ns;
    int64_t due_ns = diagnosis->run ? diagnosis->run->due_ns : diagnosis->due_ns;
    return due_ns != CW_NULL && due_ns <= goal->filed_by_ns;
}

cw_error *cw_diagnose(cw_diagnosis *diagnosis, cw_dataset *data, const cw_diagnosis_goal *goal,
                      cw_write *write, bool *finished)
{
    while (has_work(diagnosis, goal)) {
        CW_TRY(diagnosis->run ? take_step(diagnosis, data, goal, write)
                              : start_run(diagnosis, data, goal->attempt_key, write));
        if (cw_monotonic_ns() >= goal->deadline_ns) {
            *finished &= !has_work(diagnosis, goal);
            break;
        }
    }
    return NULL;
}
