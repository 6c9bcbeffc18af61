#include "aggregator/analysis/projection/cost.h"

#include <math.h>

#include "common/memory.h"

enum {
    TERMS = 3,
    FIXED = 1, /* A bit for each term. */
    STEPS = 2,
    LOAD = 4,
    ROUNDS = 30,
    LATENCY_BOUND_BYTES = 64 << 10, /* Passes any cluster's link in a few microseconds. */
};

static const struct {
    const char *name, *formula;
} patterns[] = {
    [CW_PATTERN_TREE] = {"tree", "log2(nodes) steps, 2(n-1)/n x size through a link"},
    [CW_PATTERN_TWO_RINGS] = {"ring", "2(n-1) steps, 2(n-1)/n x size through a link"},
    [CW_PATTERN_RING] = {"ring", "n-1 steps, (n-1)/n x size through a link"},
    [CW_PATTERN_CHAIN] = {"chain", "n-1 steps, the size through a link"},
    [CW_PATTERN_FAN] = {"tree", "log2(nodes) steps, the size through a link"},
    [CW_PATTERN_DIRECT] = {"direct", "a step for each rank of another node, (nodes-1)/nodes x size "
                                     "from each rank of a node"},
    [CW_PATTERN_ROOTED] = {"direct", "a step for each rank of another node, (nodes-1)/nodes x size "
                                     "through the root's link"},
    [CW_PATTERN_NEIGHBOUR] = {"neighbour", "one step, the size through a link"},
};

cw_cost_terms cw_cost_terms_of(cw_cost_pattern pattern, cw_reach reach, double bytes)
{
    double ranks = (double)reach.ranks, nodes = (double)reach.nodes, local = ranks / nodes;
    double passed_on = bytes * (ranks - 1) / ranks, remote = bytes * (nodes - 1) / nodes;
    switch (pattern) {
    case CW_PATTERN_TREE:
        return (cw_cost_terms){log2(nodes), 2 * passed_on, bytes};
    case CW_PATTERN_TWO_RINGS:
        return (cw_cost_terms){2 * (ranks - 1), 2 * passed_on, bytes / ranks};
    case CW_PATTERN_RING:
        return (cw_cost_terms){ranks - 1, passed_on, bytes / ranks};
    case CW_PATTERN_CHAIN:
        return (cw_cost_terms){ranks - 1, bytes, bytes / ranks};
    case CW_PATTERN_FAN:
        return (cw_cost_terms){log2(nodes), bytes, bytes};
    case CW_PATTERN_DIRECT:
        return (cw_cost_terms){ranks - local, local * remote, bytes / nodes};
    case CW_PATTERN_ROOTED:
        return (cw_cost_terms){ranks - local, remote, bytes / ranks};
    case CW_PATTERN_NEIGHBOUR:
        break;
    }
    return (cw_cost_terms){1, bytes, bytes};
}

/* A timing's terms over its time, so that a perfect fit sums to 1. */
typedef struct {
    double terms[TERMS];
    double weight;
} equation;

static double miss(const equation *e, const double *coefficients)
{
    double sum = 0;
    for (int i = 0; i < TERMS; i++)
        sum += coefficients[i] * e->terms[i];
    return fabs(sum - 1);
}

/* Weighted least squares over the terms in `used`. False if the data cannot tell them apart, or one
 * comes out negative. */
static bool solve(const cw_array *equations, int used, double *coefficients)
{
    double m[TERMS][TERMS + 1] = {{0}}, diagonal[TERMS];
    for (int i = 0; i < TERMS; i++) {
        m[i][i] = used >> i & 1 ? 0 : 1;
        CW_EACH (const equation, e, equations) {
            double term = used >> i & 1 ? e->weight * e->terms[i] : 0;
            for (int j = 0; j < TERMS; j++)
                m[i][j] += used >> j & 1 ? term * e->terms[j] : 0;
            m[i][TERMS] += term;
        }
        diagonal[i] = m[i][i];
    }
    for (int i = 0; i < TERMS; i++) {
        if (!(m[i][i] > 1e-9 * diagonal[i]))
            return false;
        for (int row = 0; row < TERMS; row++) {
            double factor = row == i ? 0 : m[row][i] / m[i][i];
            for (int j = 0; j <= TERMS; j++)
                m[row][j] -= factor * m[i][j];
        }
    }
    for (int i = 0; i < TERMS; i++) {
        coefficients[i] = m[i][TERMS] / m[i][i];
        if (!(coefficients[i] >= 0))
            return false;
    }
    return true;
}

/* With three terms, trying every subset is the simplest exact way to keep them non-negative. In a
 * tie the earlier wins, so that a latency seen at one scale only is taken to grow with the steps.
 */
static void solve_best(const cw_array *equations, int allowed, double *best)
{
    static const int subsets[] = {
        LOAD, STEPS, STEPS | LOAD, FIXED, FIXED | STEPS, FIXED | LOAD, FIXED | STEPS | LOAD,
    };
    double least = INFINITY;
    for (size_t i = 0; i < CW_COUNT(subsets); i++) {
        double coefficients[TERMS], sum = 0;
        if (subsets[i] & ~allowed || !solve(equations, subsets[i], coefficients))
            continue;
        CW_EACH (const equation, e, equations)
            sum += e->weight * pow(miss(e, coefficients), 2);
        if (sum < least * (1 - 1e-6)) {
            least = sum;
            for (int j = 0; j < TERMS; j++)
                best[j] = coefficients[j];
        }
    }
}

/* One size cannot determine three terms: a small one is taken for latency, and a large one has no
 * fixed part. */
static int allowed_terms(const cw_array *timings)
{
    if (cw_timings_span_sizes(timings))
        return FIXED | STEPS | LOAD;
    return CW_AT(timings, cw_timing, 0)->bytes <= LATENCY_BOUND_BYTES ? FIXED | STEPS
                                                                      : STEPS | LOAD;
}

cw_cost cw_cost_fit(cw_cost_pattern pattern, const cw_array *timings)
{
    cw_array equations = {0};
    CW_EACH (const cw_timing, timing, timings) {
        cw_cost_terms terms = cw_cost_terms_of(pattern, timing->reach, timing->bytes);
        double seconds = timing->seconds;
        *CW_PUSH(&equations, equation) =
            (equation){{1 / seconds, terms.steps / seconds, terms.load / seconds}, 1};
    }
    int allowed = allowed_terms(timings);
    double best[TERMS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        solve_best(&equations, allowed, best);
        CW_EACH (equation, e, &equations)
            e->weight = 1 / fmax(miss(e, best), 1e-3);
    }
    cw_array_free(&equations);
    return (cw_cost){pattern, best[0], best[1], best[2]};
}

double cw_cost_seconds(const cw_cost *cost, cw_reach reach, double bytes)
{
    cw_cost_terms terms = cw_cost_terms_of(cost->pattern, reach, bytes);
    return cost->fixed_s + cost->per_step_s * terms.steps + cost->per_byte_s * terms.load;
}

bool cw_timings_span_sizes(const cw_array *timings)
{
    double least = INFINITY, most = 0;
    CW_EACH (const cw_timing, timing, timings) {
        least = fmin(least, timing->bytes);
        most = fmax(most, timing->bytes);
    }
    return most > 3 * least;
}

const char *cw_cost_pattern_name(cw_cost_pattern pattern)
{
    return patterns[pattern].name;
}

const char *cw_cost_pattern_formula(cw_cost_pattern pattern)
{
    return patterns[pattern].formula;
}
