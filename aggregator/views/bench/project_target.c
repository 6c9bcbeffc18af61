#include <stdlib.h>
#include <string.h>

#include "aggregator/views/bench/project.h"
#include "aggregator/views/filters.h"
#include "common/plural.h"

enum {
    MOST_SPEEDUP = 32
};

const cw_parameter cw_target_ranks_parameter = {
    "ranks-per-node", "N", "of the projected system; by default those of the largest run"};
const cw_parameter cw_link_speed_parameter = {
    "link-speed", "OLD:NEW",
    "a node's bandwidth to the network, measured and projected, as in 800:1600 or 2x"};
const cw_parameter cw_node_link_speed_parameter = {"node-link-speed", "OLD:NEW",
                                                   "the same for the links inside a node"};
const cw_parameter cw_ring_parameter = {"ring", NULL, "model all_reduce as a ring, not as a tree"};

/* A bare number is refused: 400 may be meant as Gb/s. */
static cw_error *read_speedup(const cw_query *query, const char *name, double *speedup)
{
    const char *text = cw_query_argument(query, name);
    *speedup = 1;
    if (!text)
        return NULL;
    char *end;
    double first = strtod(text, &end);
    bool is_pair = *end == ':' && first > 0;
    *speedup = is_pair ? strtod(end + 1, &end) / first : first;
    if (strcmp(end, is_pair ? "" : "x") != 0 || !(*speedup > 0))
        return cw_error_new(CW_USAGE,
                            "%s must be the measured and the projected speed in one unit, as in "
                            "800:1600, or a factor, as in 2x; not '%s'",
                            name, text);
    if (*speedup > MOST_SPEEDUP || *speedup < 1.0 / MOST_SPEEDUP)
        return cw_error_new(CW_USAGE, "%s '%s' differs from the measured by more than %d times",
                            name, text, MOST_SPEEDUP);
    return NULL;
}

static cw_error *read_count(const cw_query *query, const char *name, int64_t *count)
{
    *count = CW_NULL;
    CW_TRY(cw_integer_argument(query, name, count));
    if (*count != CW_NULL && (*count < 1 || *count > CW_MAX_RANKS))
        return cw_error_new(CW_USAGE, "%s must be from 1 to %ld", name, (long)CW_MAX_RANKS);
    return NULL;
}

static cw_error *read_target(const cw_request *request, const cw_bench_system *system,
                             const char *nodes_name, cw_projection_target *target)
{
    const cw_query *query = request->query;
    CW_TRY(read_count(query, nodes_name, &target->nodes));
    if (target->nodes == CW_NULL)
        return cw_error_new(CW_USAGE, "say how many nodes the projected system has: --%s N",
                            nodes_name);
    CW_TRY(read_count(query, cw_target_ranks_parameter.name, &target->ranks_per_node));
    CW_TRY(read_speedup(query, cw_link_speed_parameter.name, &target->link_speedup));
    CW_TRY(read_speedup(query, cw_node_link_speed_parameter.name, &target->node_link_speedup));
    CW_TRY(cw_request_switch(request, cw_ring_parameter.name, &target->reduces_in_ring));
    return cw_request_memory(request, cw_bench_memory_of(system), &target->memory);
}

static cw_error *check_enough(const cw_bench_system *system, const cw_projection *projection)
{
    CW_EACH (const cw_projected_case, projected, &projection->cases) {
        if (projected->sizes.count)
            return NULL;
    }
    const cw_projected_case *first = projection->cases.items;
    size_t count = projection->cases.count;
    if (count)
        return cw_error_new(
            CW_NOT_FOUND, "too little data to project %s: %s%s", cw_projected_case_name(first).text,
            first->refusal.text,
            count > 1 ? cw_phrase_of(". Nor can the other %zu be projected", count - 1).text : "");
    if (projection->unplaced_runs)
        return cw_error_new(CW_NOT_FOUND,
                            "too little data to project '%s': its logs do not say on how many "
                            "nodes and ranks they ran. Import them again with --nodes and --ranks",
                            system->name);
    return cw_error_new(CW_NOT_FOUND,
                        "too little data to project '%s': it has no sound %s run. Run the "
                        "script of 'bench plan' on 2, 4 and 8 nodes, and import its logs",
                        system->name, cw_bench_memory_name(projection->target.memory));
}

cw_error *cw_request_projection(const cw_request *request, const cw_bench_system *system,
                                const char *nodes_name, cw_projection *projection)
{
    cw_projection_target target = {0};
    *projection = (cw_projection){0};
    CW_TRY(read_target(request, system, nodes_name, &target));
    *projection = cw_project(system, &target);
    if (cw_projection_is_too_large(projection))
        return cw_error_new(CW_USAGE, "a projected system can have at most %ld ranks",
                            (long)CW_MAX_RANKS);
    return check_enough(system, projection);
}

/* How many of the projected cases each caveat is about. */
typedef struct {
    size_t projected, not_worst_case, out_of_place, split, two_scales, denser, blind_inside,
        like_ring, assumed_mask, below_an_element;
} tally;

static bool is_below_an_element(const cw_projected_case *projected)
{
    const cw_series *series = projected->series;
    int64_t share =
        CW_AT(&projected->sizes, cw_projected_size, 0)->size_bytes / projected->reach.ranks;
    return cw_bench_is_shared_out(series->collective) && share < cw_bench_dtype_size(series->dtype);
}

static tally count_cases(const cw_projection *projection)
{
    tally t = {0};
    CW_EACH (const cw_projected_case, each, &projection->cases) {
        if (!each->sizes.count)
            continue;
        t.projected++;
        t.not_worst_case += !each->series->is_worst_case;
        t.out_of_place += !each->series->is_in_place;
        t.split += each->series->mask > 0 || each->series->groups > 1;
        t.assumed_mask += each->series->assumes_mask;
        t.below_an_element += is_below_an_element(each);
        t.like_ring += each->grows_like_ring;
        t.two_scales += each->scale_count == 2;
        t.denser += each->series->ranks_per_node != projection->target.ranks_per_node;
        t.blind_inside += !each->knows_node_links;
    }
    return t;
}

static void say_of(cw_array *sentences, const tally *t, size_t count, const char *text)
{
    if (count == t->projected)
        *CW_PUSH(sentences, cw_phrase) = cw_phrase_of("%s", text);
    else if (count)
        *CW_PUSH(sentences, cw_phrase) =
            cw_phrase_of("for %zu of %zu cases, %s", count, t->projected, text);
}

void cw_projection_caveats(const cw_projection *projection, cw_array *sentences)
{
    const cw_projection_target *target = &projection->target;
    tally t = count_cases(projection);
    if (target->memory == CW_BENCH_HOST_MEMORY)
        say_of(sentences, &t, t.projected, "these are host-memory times, not accelerators'");
    say_of(sentences, &t, t.not_worst_case,
           "the runs are not known to give the maximum over ranks, so this is no worst case");
    say_of(sentences, &t, t.out_of_place, "the times are out of place");
    say_of(sentences, &t, t.assumed_mask,
           "runs that do not show their groups are taken for a single one: import with --mask to "
           "state it");
    say_of(sentences, &t, t.below_an_element,
           "the smallest sizes leave a rank less than one element, so they cannot be run at that "
           "scale");
    say_of(sentences, &t, t.two_scales,
           "there are only two scales, so a congested one would go unnoticed: run a third");
    say_of(sentences, &t, t.like_ring,
           "all_reduce is modelled as a tree and grows like a ring, which only the range allows "
           "for: give --ring if the library will go on using one");
    say_of(sentences, &t, t.split, "split groups assume that ranks fill one node after another");
    say_of(sentences, &t, t.denser,
           "the runs had another number of ranks per node; a node's bandwidth is taken to stay the "
           "same, so give --link-speed if more ranks bring more network cards");
    if (target->link_speedup != 1)
        say_of(sentences, &t, t.projected,
               "the link speed changes the time per byte, and latency is taken to stay the same");
    if (target->link_speedup != target->node_link_speedup)
        say_of(sentences, &t, t.blind_inside,
               "no run on one node shows what the links inside it allow, so they are taken to set "
               "no limit");
    if (projection->unplaced_runs)
        *CW_PUSH(sentences, cw_phrase) =
            cw_phrase_of("left out: %zu run%s whose nodes or ranks are unknown; import again with "
                         "--nodes and --ranks",
                         projection->unplaced_runs, cw_plural(projection->unplaced_runs));
}

const char *cw_series_aggregation(const cw_series *series)
{
    cw_bench_aggregation first = (*CW_AT(&series->runs, const cw_bench_run *, 0))->aggregation;
    CW_EACH (const cw_bench_run *, run, &series->runs) {
        if ((*run)->aggregation != first)
            return NULL;
    }
    return cw_bench_aggregation_name(first);
}
