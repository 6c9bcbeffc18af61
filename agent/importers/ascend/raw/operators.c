#include "agent/importers/ascend/raw/operators.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/importers/ascend/raw/tasks.h"
#include "agent/importers/ascend/vocabulary.h"
#include "proto/op_types.h"

enum {
    MAX_OPEN = 512,
    MAX_EARLY = 256,
    MAX_HELD_TASKS = 1 << 17,
    MAX_KEPT_TEXTS = 1 << 14,
    ROUNDING_NS = 1000, /* By which a task may seem to outlast its operator. */
};

typedef struct {
    cw_op op;
    int64_t lane, owner;
    int64_t group_size;
    int64_t reached_ns; /* The latest end of a task. */
    bool is_partial;    /* Some of its tasks could not be held. */
    cw_array tasks;     /* cw_held_task */
} open_op;

typedef struct {
    cw_held_task held;
    int64_t lane;
} early_task;

typedef struct {
    cw_symbol group;
    int64_t lane;
    bool is_shared;
} suffix_use;

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static cw_symbol group_by_suffix(cw_operators *operators, const cw_entry *entry, const char *suffix)
{
    cw_ascend_reading *reading = operators->capture->reading;
    cw_symbol group = cw_ascend_group_by_suffix(reading, suffix);
    if (!operators->suffixes.item_size)
        operators->suffixes = CW_MAP(suffix_use, 1);
    bool added;
    suffix_use *use = cw_map_insert(&operators->suffixes, &group, &added);
    use->lane = added ? entry->lane : use->lane;
    if (use->lane != entry->lane && !use->is_shared)
        cw_ascend_warn(reading, reading->files,
                       "two of its groups count as one, for it gives only the last digits of their "
                       "hashes and both are %s",
                       suffix);
    use->is_shared |= use->lane != entry->lane;
    return group;
}

/* An older trace numbers its groups from 0 instead of naming them. All that is known of the
 * hash then is its last digits, in the operator's name. */
static cw_symbol group_of(cw_operators *operators, const cw_entry *entry)
{
    cw_ascend_name name = cw_ascend_parse_name(entry->name);
    const char *id = name.hash ? name.hash : entry->group;
    char hash[CW_ASCEND_HASH_SIZE] = "0";
    if (cw_ascend_is_stated(id) && is_number(id))
        snprintf(hash, sizeof hash, "%s", id);
    else if (cw_ascend_is_stated(id))
        cw_ascend_group_hash(id, hash);
    if (strlen(hash) <= strlen(name.suffix))
        return group_by_suffix(operators, entry, name.suffix);
    return cw_symbols_add(operators->capture->reading->symbols, hash);
}

static void write_tasks(cw_operators *operators, open_op *owner, bool counted)
{
    const cw_op *op = &owner->op;
    int64_t local_rank = CW_NULL, highest = CW_NULL;
    CW_EACH (cw_held_task, held, &owner->tasks) {
        cw_task *task = &held->task;
        task->group = op->group;
        task->seq = op->seq;
        task->type = op->type;
        if (!counted)
            cw_task_discount(task);
        local_rank = cw_or(local_rank, task->local_rank);
        highest = cw_max(highest, cw_max(task->peer, task->local_rank));
        cw_ascend_add_from(operators->capture->reading, CW_TASK, task, &operators->symbols);
    }
    int64_t size = cw_max(owner->group_size, highest == CW_NULL ? CW_NULL : highest + 1);
    cw_ascend_member(operators->capture->reading, op->group, local_rank, size);
    operators->held_count -= owner->tasks.count;
    cw_array_free(&owner->tasks);
}

/* The stream of the first task, and for a message the peer that all its tasks agree on. */
static void learn_from_tasks(open_op *owner)
{
    cw_op *op = &owner->op;
    int64_t lowest = CW_NULL, highest = CW_NULL;
    CW_EACH (const cw_held_task, held, &owner->tasks) {
        const cw_task *task = &held->task;
        op->stream = cw_or(op->stream, task->stream);
        if (task->peer != task->local_rank) {
            lowest = cw_min(lowest, task->peer);
            highest = cw_max(highest, task->peer);
        }
    }
    cw_op_type type = cw_op_type_of(op->type);
    if ((type == CW_SEND || type == CW_RECV) && lowest != CW_NULL && lowest == highest) {
        op->peer = lowest;
        op->flags |= CW_PEER_IS_LOCAL;
    }
}

/* An operator lasts as long as its tasks do. So where planes may be missing, one that they do
 * not reach the end of has lost some. */
static bool has_all_tasks(const cw_capture *capture, const open_op *owner)
{
    if (owner->is_partial ||
        cw_stretch_meets(capture->tasks_in_doubt, owner->op.start_ns, owner->op.end_ns))
        return false;
    return !capture->may_lack_planes || owner->reached_ns >= owner->op.end_ns - ROUNDING_NS;
}

static void write_operator(cw_operators *operators, open_op *owner)
{
    learn_from_tasks(owner);
    bool counted = has_all_tasks(operators->capture, owner);
    operators->held_count -= owner->tasks.count;
    if (counted)
        cw_tasks_interpret(&owner->tasks, cw_symbols_text(&operators->symbols, owner->op.name),
                           &operators->symbols);
    operators->held_count += owner->tasks.count;
    write_tasks(operators, owner, counted);
    cw_ascend_add_from(operators->capture->reading, CW_OP, &owner->op, &operators->symbols);
}

/* Every operator has a name of its own, so the texts would grow with the capture. */
static void forget_texts(cw_operators *operators)
{
    size_t in_use = operators->held_count + operators->open.count + operators->early.count;
    const cw_schema *task_schema = cw_kind_schema(CW_TASK);
    if (operators->symbols.texts.items.count < MAX_KEPT_TEXTS + in_use * task_schema->field_count)
        return;
    cw_symbols kept = {0};
    CW_EACH (const open_op, each, &operators->open) {
        cw_symbols_copy_row(&kept, &operators->symbols, cw_kind_schema(CW_OP), &each->op);
        CW_EACH (const cw_held_task, held, &each->tasks)
            cw_symbols_copy_row(&kept, &operators->symbols, task_schema, &held->task);
    }
    CW_EACH (const early_task, early, &operators->early)
        cw_symbols_copy_row(&kept, &operators->symbols, task_schema, &early->held.task);
    cw_symbols_free(&operators->symbols);
    operators->symbols = kept;
}

static void close_before(cw_operators *operators, int64_t time_ns)
{
    size_t kept = 0;
    CW_EACH (open_op, each, &operators->open) {
        bool crowded_out = operators->open.count == MAX_OPEN && each == operators->open.items;
        each->is_partial |= crowded_out && each->op.end_ns >= time_ns;
        if (each->op.end_ns < time_ns || crowded_out)
            write_operator(operators, each);
        else if (each != CW_AT(&operators->open, open_op, kept++))
            *CW_AT(&operators->open, open_op, kept - 1) = *each;
    }
    operators->open.count = kept;

    kept = 0;
    CW_EACH (const early_task, early, &operators->early) {
        if (early->held.task.end_ns > time_ns)
            *CW_AT(&operators->early, early_task, kept++) = *early;
    }
    operators->early.count = kept;
    forget_texts(operators);
}

static void hold(cw_operators *operators, open_op *owner, cw_held_task held)
{
    held.arrival = operators->arrivals++;
    *CW_PUSH(&owner->tasks, cw_held_task) = held;
    owner->reached_ns = cw_max(owner->reached_ns, held.task.end_ns);
    if (++operators->held_count < MAX_HELD_TASKS)
        return;
    CW_EACH (open_op, each, &operators->open) {
        if (each->tasks.count > owner->tasks.count)
            owner = each;
    }
    operators->oversized += !owner->is_partial;
    owner->is_partial = true;
    write_tasks(operators, owner, false);
}

/* A side plane may be waiting already when its operator starts. It counts from there. */
static void adopt_early_tasks(cw_operators *operators, open_op *owner)
{
    CW_EACH (early_task, early, &operators->early) {
        if (early->lane != owner->lane || early->held.task.end_ns > owner->op.end_ns + ROUNDING_NS)
            continue;
        early->held.task.start_ns = owner->op.start_ns;
        hold(operators, owner, early->held);
        early->held.task.end_ns = CW_NULL;
        operators->ownerless--;
    }
}

/* Tasks find their operation by group, number and time, so two that meet need different numbers. */
static void keep_numbers_apart(cw_operators *operators, cw_op *op)
{
    CW_EACH (open_op, each, &operators->open) {
        cw_op *other = &each->op;
        if (other == op || other->group != op->group || other->seq != op->seq ||
            other->type != op->type)
            continue;
        if (cw_has_flag(op->flags, CW_UNNUMBERED))
            op->seq = cw_sum(op->seq, 1);
        else if (cw_has_flag(other->flags, CW_UNNUMBERED))
            other->seq = cw_sum(other->seq, MAX_OPEN);
    }
}

void cw_operators_open(cw_operators *operators, const cw_entry *entry, int64_t step)
{
    close_before(operators, entry->start_ns);
    cw_symbols *symbols = &operators->symbols;
    open_op *added = CW_PUSH(&operators->open, open_op);
    bool has_size = entry->group_size > 0 && entry->group_size <= CW_MAX_RANKS;
    *added = (open_op){.lane = entry->lane,
                       .owner = entry->owner,
                       .group_size = has_size ? entry->group_size : CW_NULL};
    cw_op *op = &added->op;
    cw_row_clear(cw_kind_schema(CW_OP), op);
    op->start_ns = entry->start_ns;
    op->end_ns = entry->end_ns;
    op->flags = entry->flags;
    cw_ascend_name_op(op, entry->name, step, symbols);
    op->group = group_of(operators, entry);
    cw_symbols_copy(symbols, operators->capture->reading->symbols, op->group);
    op->connection = cw_ascend_id(entry->connection);
    op->model = cw_ascend_id(entry->model);
    op->count = entry->count < 0 ? CW_NULL : entry->count;
    op->dtype = cw_symbols_add(symbols, cw_ascend_dtype(entry->dtype));
    op->bytes = cw_ascend_bytes(op->type, op->count, entry->dtype, added->group_size);
    if (cw_ascend_is_stated(entry->algorithm))
        op->algorithm = cw_symbols_add(symbols, entry->algorithm);
    keep_numbers_apart(operators, op);
    adopt_early_tasks(operators, added);
}

/* Higher is better, and 0 will not do. A send and a receive of one group can run at once, but then
 * on different streams. */
static int fit(const open_op *candidate, const cw_entry *task)
{
    if (candidate->lane != task->lane)
        return 0;
    const cw_held_task *first = candidate->tasks.count ? candidate->tasks.items : NULL;
    bool is_named = task->owner != CW_NULL && task->owner == candidate->owner;
    bool holds_it = task->end_ns <= candidate->op.end_ns + ROUNDING_NS;
    bool has_its_stream = first && first->task.stream == task->stream;
    if (task->start_ns == candidate->op.end_ns)
        return is_named ? 16 : task->end_ns == task->start_ns;
    return 2 + 16 * is_named + 4 * holds_it + 2 * has_its_stream;
}

void cw_operators_add_task(cw_operators *operators, const cw_entry *entry)
{
    close_before(operators, entry->start_ns);
    open_op *owner = NULL;
    int best = 1;
    CW_EACH (open_op, candidate, &operators->open) {
        int quality = fit(candidate, entry);
        if (quality >= best) {
            best = quality;
            owner = candidate;
        }
    }
    cw_held_task held = cw_task_of(entry, &operators->symbols);
    if (owner) {
        hold(operators, owner, held);
        return;
    }
    operators->ownerless++;
    if (operators->early.count < MAX_EARLY)
        *CW_PUSH(&operators->early, early_task) = (early_task){held, entry->lane};
}

void cw_operators_finish(cw_operators *operators)
{
    close_before(operators, INT64_MAX);
    cw_ascend_reading *reading = operators->capture->reading;
    if (operators->ownerless)
        cw_ascend_warn(reading, reading->files,
                       "communication tasks that lie in no operator and are left out: %" PRIu64,
                       operators->ownerless);
    if (operators->oversized)
        cw_ascend_warn(reading, reading->files,
                       "operators with too many tasks for their time to be split: %" PRIu64,
                       operators->oversized);
    cw_array_free(&operators->open);
    cw_array_free(&operators->early);
    cw_map_free(&operators->suffixes);
    cw_symbols_free(&operators->symbols);
}
