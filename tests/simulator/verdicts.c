#include "tests/simulator/verdicts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/memory.h"
#include "tests/simulator/costs.h"
#include "tests/simulator/timeline.h"

/* How a job went. A step ends when its last rank has finished it. */
typedef struct {
    int64_t steps; /* That every rank finished. */
    int64_t affected_ns[CW_SIM_MAX_FAULTS];
    cw_sim_status status;
} rehearsal;

static rehearsal rehearse(const cw_sim_options *options, int64_t steps)
{
    rehearsal run = {0};
    cw_symbols symbols = {0};
    cw_sim_timeline *timeline = cw_sim_timeline_new(options, &symbols, NULL, NULL, false);
    const cw_sim_status *status = cw_sim_timeline_status(timeline);
    for (int64_t before_ns = 0; run.steps < steps && cw_sim_timeline_step(timeline); run.steps++) {
        for (size_t i = 0; i < options->fault_count; i++) {
            if (cw_sim_fault_is_on(&options->faults[i], run.steps))
                run.affected_ns[i] += status->latest_ns - before_ns;
        }
        before_ns = status->latest_ns;
    }
    run.status = *status;
    cw_sim_timeline_free(timeline);
    cw_symbols_free(&symbols);
    return run;
}

static double cost_percent(const cw_sim_options *options, size_t index, const rehearsal *with)
{
    cw_sim_options mended = *options;
    mended.faults[index].percent = 0;
    rehearsal without = rehearse(&mended, cw_min(with->steps, options->faults[index].to));
    return 100 * (1 - (double)without.affected_ns[index] / (double)with->affected_ns[index]);
}

/* Of two culprits only the slower may cost anything, until it is mended. */
static double unmasked_percent(const cw_sim_options *options, size_t index, double cost)
{
    cw_sim_options alone = *options;
    bool masked = false;
    for (size_t i = 0; i < options->fault_count; i++) {
        if (i != index && options->faults[i].kind <= CW_SIM_SLOW_LINK) {
            alone.faults[i].percent = 0;
            masked = true;
        }
    }
    if (!masked)
        return cost;
    rehearsal with = rehearse(&alone, alone.steps);
    return cost_percent(&alone, index, &with);
}

static const char *incident_kind(const cw_sim_options *options, const cw_sim_fault *fault)
{
    static const char *const kinds[CW_SIM_FAULT_KINDS] = {
        [CW_SIM_SLOW_RANK] = "slow_rank",
        [CW_SIM_INPUT_STALL] = "slow_rank",
        [CW_SIM_SLOW_HOST] = "slow_host",
        [CW_SIM_SLOW_LINK] = "slow_link",
        [CW_SIM_HEAVY_STAGE] = "stage_imbalance",
        [CW_SIM_DATA_IMBALANCE] = "data_imbalance",
        [CW_SIM_HOT_EXPERT] = "data_imbalance",
        [CW_SIM_JOB_SLOWDOWN] = "job_slowdown",
        [CW_SIM_HANG] = "hang",
        [CW_SIM_STUCK_DEVICE] = "hang",
        [CW_SIM_WRONG_TYPE] = "mismatch",
        [CW_SIM_WRONG_SIZE] = "mismatch",
        [CW_SIM_WRONG_ORDER] = "deadlock",
        [CW_SIM_DEATH] = "dead_rank",
        [CW_SIM_DEATH_IN_CALL] = "dead_rank",
    };
    if (fault->kind == CW_SIM_SLOW_HOST && !options->hosts)
        return kinds[CW_SIM_SLOW_RANK];
    if (fault->kind == CW_SIM_SLOW_LINK && !options->transfers)
        return "slow_transfer";
    return kinds[fault->kind];
}

static void write_number(const char *key, int64_t value, FILE *out)
{
    if (value == CW_NULL)
        fprintf(out, ",\"%s\":null", key);
    else
        fprintf(out, ",\"%s\":%" PRId64, key, value);
}

static void write_text(const char *key, const char *text, FILE *out)
{
    if (text)
        fprintf(out, ",\"%s\":\"%s\"", key, text);
    else
        write_number(key, CW_NULL, out);
}

static void write_culprits(const cw_sim_options *options, const cw_sim_fault *fault, FILE *out)
{
    fputs(",\"ranks\":[", out);
    if (cw_sim_fault_stops(fault))
        fprintf(out, "%" PRId64, fault->rank);
    bool blames = fault->kind <= CW_SIM_SLOW_HOST;
    for (int64_t rank = 0, count = 0; blames && rank < cw_sim_ranks(options); rank++) {
        if (cw_sim_fault_slows(options, fault, rank))
            fprintf(out, "%s%" PRId64, count++ ? "," : "", rank);
    }
    fputs("],\"links\":[", out);
    if (fault->kind == CW_SIM_SLOW_LINK)
        fprintf(out, "[%" PRId64 ",%" PRId64 "]", fault->rank,
                cw_sim_neighbour(options, (cw_sim_axis)fault->axis, fault->rank));
    fputs("]", out);
}

/* Whether the rank's group on that axis sends more than scalars over the slow link. */
static bool uses_link(const cw_sim_options *options, const cw_sim_fault *fault, cw_sim_axis axis)
{
    int64_t peer = cw_sim_neighbour(options, (cw_sim_axis)fault->axis, fault->rank);
    if (axis == CW_SIM_EP)
        return cw_sim_group_of(options, axis, peer).index ==
               cw_sim_group_of(options, axis, fault->rank).index;
    return axis != CW_SIM_WORLD && cw_sim_neighbour(options, axis, fault->rank) == peer;
}

static void write_groups(const cw_sim_options *options, const cw_sim_fault *fault,
                         cw_sim_strike strike, FILE *out)
{
    fputs(",\"groups\":[", out);
    const char *comma = "";
    for (cw_sim_axis axis = 0; axis < CW_SIM_AXIS_COUNT; axis++) {
        if (fault->kind == CW_SIM_SLOW_LINK ? !uses_link(options, fault, axis)
                                            : axis != strike.axis)
            continue;
        cw_sim_group group = cw_sim_group_of(options, axis, fault->rank);
        char *name = cw_sim_group_name(options, axis, group.index);
        fprintf(out, "%s{\"group\":\"%s\",\"role\":\"%s\",\"ranks\":[", comma, name,
                cw_sim_roles[axis]);
        for (int64_t place = 0; place < group.size; place++)
            fprintf(out, "%s%" PRId64, place ? "," : "", cw_sim_member(&group, place));
        fputs("]}", out);
        free(name);
        comma = ",";
    }
    fputs("]", out);
}

static void write_verdict(const cw_sim_options *options, size_t index, const rehearsal *run,
                          FILE *out)
{
    const cw_sim_fault *fault = &options->faults[index];
    cw_sim_strike strike = run->status.strikes[index];
    bool stops = cw_sim_fault_stops(fault);
    bool happened = stops ? strike.step != CW_NULL : run->affected_ns[index] > 0;
    fprintf(out, "%s\n{\"fault\":\"%s\"", index ? "," : "", cw_sim_fault_name(fault));
    write_text("kind", happened ? incident_kind(options, fault) : NULL, out);
    write_culprits(options, fault, out);
    write_groups(options, fault, strike, out);
    write_number("host", fault->host, out);
    write_number("stage", fault->stage, out);
    write_number("onset_step", stops ? strike.step : fault->from, out);
    write_number("end_step", !stops && fault->to < run->steps ? fault->to : CW_NULL, out);
    if (stops || !happened) {
        fputs(",\"cost_percent\":null,\"unmasked_percent\":null}", out);
        return;
    }
    double cost = cost_percent(options, index, run);
    fprintf(out, ",\"cost_percent\":%.4f,\"unmasked_percent\":%.4f}", cost,
            unmasked_percent(options, index, cost));
}

void cw_sim_write_verdicts(const cw_sim_options *options, FILE *out)
{
    fputs("[", out);
    if (options->fault_count) {
        rehearsal run = rehearse(options, options->steps);
        for (size_t i = 0; i < options->fault_count; i++)
            write_verdict(options, i, &run, out);
    }
    fputs("]", out);
}
