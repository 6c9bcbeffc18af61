/* One call leaves a nest of events on its thread, and its work elsewhere:
 *
 *     c10d::allreduce_                      c10d::allreduce_
 *       record_param_comms                       :  (type, size and order)
 *         nccl:all_reduce                        :
 *           cudaLaunchKernel                gloo:all_reduce, on a worker
 *                :  (correlation)
 *     ncclDevKernel_..., on a stream
 *
 * The calls of a batch launch nothing. One kernel, launched after the last, serves them all. */
#include "agent/importers/kineto/calls.h"

#include <stdlib.h>

#include "agent/importers/kineto/steps.h"
#include "common/memory.h"
#include "proto/op_types.h"

typedef struct {
    int64_t thread;
    int64_t start_ns, end_ns;
    cw_facts facts;
    bool is_annotated; /* So it is NCCL's. */
    bool has_run;
} nest;

typedef struct {
    int64_t external_id;
    size_t nest;
} nest_id;

typedef struct {
    cw_trace *trace;
    cw_array nests; /* By thread and time. */
    cw_map ids;     /* nest_id */
    cw_array *calls;
} joiner;

static int outermost_first(const void *left, const void *right)
{
    const cw_host_event *a = left, *b = right;
    int orders[] = {cw_compare(a->thread, b->thread), cw_compare(a->start_ns, b->start_ns),
                    cw_compare(b->end_ns, a->end_ns)};
    return cw_first_order(orders, CW_COUNT(orders));
}

/* A barrier is an all-reduce inside, and only one of the layers may know. */
static void add_nest(joiner *j, const cw_host_event *first, const cw_host_event *end)
{
    nest made = {first->thread, first->start_ns, first->end_ns, .facts = cw_no_facts()};
    for (cw_host_layer layer = 0; layer < CW_HOST_LAYERS; layer++) {
        for (const cw_host_event *event = first; event < end; event++) {
            if (event->layer != layer)
                continue;
            cw_facts_fill(&made.facts, &event->facts);
            made.is_annotated |= layer != CW_HOST_OPERATOR;
            if (cw_op_type_of(event->facts.type) == CW_BARRIER)
                made.facts.type = event->facts.type;
            if (event->external_id > 0)
                ((nest_id *)cw_map_insert(&j->ids, &event->external_id, NULL))->nest =
                    j->nests.count;
        }
    }
    *CW_PUSH(&j->nests, nest) = made;
}

static void list_nests(joiner *j)
{
    cw_array *events = &j->trace->host_events;
    cw_array_sort(events, sizeof(cw_host_event), outermost_first);
    const cw_host_event *all = events->items;
    for (size_t first = 0, end; first < events->count; first = end) {
        for (end = first + 1; end < events->count && all[end].thread == all[first].thread &&
                              all[end].start_ns < all[first].end_ns;
             end++)
            continue;
        add_nest(j, all + first, all + end);
    }
}

/* The thread's last one that had begun by then, or NULL. */
static nest *nest_before(const joiner *j, int64_t thread, int64_t time_ns)
{
    nest *all = j->nests.items;
    size_t low = 0, high = j->nests.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].thread != thread ? all[middle].thread < thread
                                         : all[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && all[low - 1].thread == thread ? &all[low - 1] : NULL;
}

/* Either may be NULL. */
static cw_trace_call *add_call(joiner *j, const cw_execution *ran, nest *host)
{
    static const cw_execution nothing = {CW_NULL, CW_NULL, CW_NULL, CW_NULL,
                                         CW_NULL, CW_NULL, CW_NULL, .carrier = CW_BY_NCCL};
    const cw_execution *work = ran ? ran : &nothing;
    cw_trace_call *call = CW_PUSH(j->calls, cw_trace_call);
    *call = (cw_trace_call){.issue_ns = host ? host->start_ns : work->start_ns,
                            .enqueue_ns = host ? host->start_ns : CW_NULL,
                            .start_ns = work->start_ns,
                            .end_ns = work->end_ns,
                            .correlation = work->correlation,
                            .track = work->track,
                            .name = work->name,
                            .carrier = work->carrier,
                            .facts = ran ? ran->facts : cw_no_facts()};
    if (host) {
        cw_facts_fill(&call->facts, &host->facts);
        if (cw_op_type_of(host->facts.type) == CW_BARRIER)
            call->facts.type = host->facts.type;
        call->is_annotated = host->is_annotated;
        call->is_uncountable = host->has_run;
        host->has_run = true;
    }
    call->facts.type = cw_or(call->facts.type, work->named_type);
    /* A barrier's tensor is the library's own, and a call's size counts once. */
    if (call->is_uncountable || cw_op_type_of(call->facts.type) == CW_BARRIER)
        call->facts.count = call->facts.dtype = call->facts.splits = CW_NULL;
    return call;
}

static bool is_message(const nest *call)
{
    return cw_op_type_is_p2p(cw_op_type_of(call->facts.type));
}

/* Only messages are taken for a batch without an event that says so. Anything else that launched
 * nothing may be a call of a group of one. */
static bool add_batch(joiner *j, const cw_execution *kernel, nest *last, bool is_declared)
{
    nest *first = last + 1;
    while (first > (nest *)j->nests.items && first[-1].thread == last->thread &&
           !first[-1].has_run && first[-1].is_annotated && first[-1].facts.group_size != 1 &&
           (is_message(last) ? is_message(&first[-1])
                             : is_declared && first[-1].facts.type == last->facts.type &&
                                   first[-1].facts.group == last->facts.group))
        first--;
    if (first > last)
        return false;
    cw_execution shared = *kernel;
    shared.facts = cw_no_facts();
    for (nest *part = first; part <= last; part++) {
        if (is_message(part) || part == last) {
            add_call(j, &shared, part);
        } else {
            part->has_run = true;
            last->facts.count = cw_sum(last->facts.count, part->facts.count);
        }
    }
    return true;
}

static void add_launched(joiner *j, const cw_execution *kernel, const cw_launch *launch)
{
    nest *host = nest_before(j, launch->thread, launch->start_ns);
    bool is_inside = host && launch->start_ns <= host->end_ns;
    bool closes_batch = is_inside && host->facts.type == cw_symbol_of("coalesced");
    if (closes_batch && !host->has_run && host > (nest *)j->nests.items &&
        host[-1].thread == host->thread && add_batch(j, kernel, host - 1, true)) {
        host->has_run = true;
    } else if (is_inside) {
        add_call(j, kernel, host);
    } else if (!host || kernel->carrier != CW_BY_NCCL || !add_batch(j, kernel, host, false)) {
        cw_trace_call *call = add_call(j, kernel, NULL);
        call->issue_ns = call->enqueue_ns = launch->start_ns;
    }
}

static void add_kernel(joiner *j, const cw_execution *kernel)
{
    const cw_launch *launch = cw_launch_before(j->trace, kernel->correlation);
    const nest_id *id = cw_map_find(&j->ids, &kernel->external_id);
    if (launch && launch->correlation == kernel->correlation) {
        add_launched(j, kernel, launch);
    } else if (id) {
        add_call(j, kernel, CW_AT(&j->nests, nest, id->nest));
    } else {
        cw_trace_call *call = add_call(j, kernel, NULL);
        call->is_uncountable =
            !launch && j->trace->launches.count && kernel->correlation != CW_NULL;
        if (call->is_uncountable)
            call->issue_ns = j->trace->envelope.first_ns - 1;
    }
}

/* The operators of one type that no worker has taken up yet. */
typedef struct {
    cw_symbol type;
    cw_array nests; /* nest *, by time. */
} backlog;

enum {
    MOST_QUEUED = 256
};

/* The latest that fits, so that one whose work is missing does not shift all that follow. */
static nest *take_operator(backlog *waiting, const cw_execution *work)
{
    nest **all = waiting->nests.items;
    size_t count = waiting->nests.count;
    for (size_t i = count; i > 0 && count - i < MOST_QUEUED; i--) {
        nest *found = all[i - 1];
        int64_t size = found->facts.count;
        if (size != CW_NULL && cw_or(work->facts.count, size) != size)
            continue;
        memmove(all + i - 1, all + i, (count - i) * sizeof(nest *));
        waiting->nests.count--;
        return found;
    }
    return NULL;
}

static int by_start(const void *left, const void *right)
{
    return cw_compare((*(nest *const *)left)->start_ns, (*(nest *const *)right)->start_ns);
}

static void add_host_executions(joiner *j)
{
    cw_array operators = {0};
    CW_EACH (nest, each, &j->nests) {
        if (!each->is_annotated && !each->has_run)
            *CW_PUSH(&operators, nest *) = each;
    }
    cw_array_sort(&operators, sizeof(nest *), by_start);
    cw_map backlogs = CW_MAP(backlog, 1);
    nest **next = operators.items;
    size_t left = operators.count;
    CW_EACH (const cw_execution, work, &j->trace->executions) {
        if (work->carrier != CW_BY_HOST)
            continue;
        for (; left && (*next)->start_ns <= work->start_ns; left--, next++) {
            backlog *waiting = cw_map_insert(&backlogs, &(*next)->facts.type, NULL);
            *CW_PUSH(&waiting->nests, nest *) = *next;
        }
        nest *host = take_operator(cw_map_insert(&backlogs, &work->facts.type, NULL), work);
        add_call(j, work, host)->is_on_worker =
            !nest_before(j, work->track, INT64_MAX) && work->track != j->trace->envelope.pid;
    }
    CW_EACH (backlog, each, &backlogs.items)
        cw_array_free(&each->nests);
    cw_map_free(&backlogs);
    cw_array_free(&operators);
}

static int by_issue(const void *left, const void *right)
{
    const cw_trace_call *a = left, *b = right;
    int orders[] = {cw_compare(a->issue_ns, b->issue_ns), cw_compare(a->start_ns, b->start_ns),
                    cw_compare(a->track, b->track)};
    return cw_first_order(orders, CW_COUNT(orders));
}

/* A batch is told by what has launched nothing so far, so kernels go in the order of launch. */
static int by_launch(const void *left, const void *right)
{
    const cw_execution *a = left, *b = right;
    int orders[] = {cw_compare(a->correlation, b->correlation),
                    cw_compare(a->start_ns, b->start_ns), cw_compare(a->track, b->track)};
    return cw_first_order(orders, CW_COUNT(orders));
}

void cw_list_calls(cw_trace *trace, cw_array *calls)
{
    joiner j = {trace, .ids = CW_MAP(nest_id, 1), .calls = calls};
    list_nests(&j);
    cw_array_sort(&trace->executions, sizeof(cw_execution), by_launch);
    CW_EACH (const cw_execution, work, &trace->executions) {
        if (work->carrier != CW_BY_HOST)
            add_kernel(&j, work);
    }
    add_host_executions(&j);
    CW_EACH (nest, host, &j.nests) {
        if (!host->has_run && host->is_annotated && host->facts.group_size != 1 &&
            trace->envelope.world_size != 1 && host->facts.type != cw_symbol_of("coalesced"))
            add_call(&j, NULL, host);
    }
    cw_array_sort(calls, sizeof(cw_trace_call), by_issue);
    cw_array_free(&j.nests);
    cw_map_free(&j.ids);
}
