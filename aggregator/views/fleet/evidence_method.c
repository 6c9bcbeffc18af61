/* The sections of `evidence` on how its incidents were found, and what they do not show. */
#include "aggregator/views/fleet/evidence.h"
#include "common/plural.h"

static const char *const methods[CW_INCIDENT_KINDS] = {
    [CW_SLOW_RANK] =
        "a rank's own time in each step, without its waits for others, is compared with that of "
        "ranks doing the same work. It is blamed only if it is slower in most steps of a stretch, "
        "and if replaying those steps with it at their pace makes the job faster. That gain is the "
        "cost.",
    [CW_SLOW_HOST] =
        "all the ranks of one host took longer over their own work than ranks elsewhere doing the "
        "same, in most steps of a stretch. The cost is what the job gains when those steps are "
        "replayed with the host at the others' pace.",
    [CW_SLOW_LINK] = "transfers between two ranks, timed without any waiting, were steadily slower "
                     "than comparable ones over other links of that kind.",
    [CW_SLOW_TRANSFER] = "one group's exchanges were steadily slow even after all its members had "
                         "arrived. No timing of single links was available.",
    [CW_HANG] = "operations stood unfinished for much longer than the job's normal pauses. The "
                "waits were followed to the rank that waits for nobody: one that never joined, or "
                "whose device did not finish its work.",
    [CW_MISMATCH] = "members of one group issued different operations at the same point. The "
                    "minority is named.",
    [CW_DEADLOCK] = "ranks wait for each other in a circle.",
    [CW_DEAD_RANK] = "a rank's process ended without finishing. Only the first failure is blamed, "
                     "since the others follow from it.",
    [CW_STAGE_IMBALANCE] = "all the ranks of one pipeline stage take longer than the other stages.",
    [CW_DATA_IMBALANCE] = "the slowest rank changes from step to step, as it does when the work is "
                          "shared out unevenly.",
    [CW_JOB_SLOWDOWN] = "steps take longer than they did before, and no rank or link explains it.",
};

void cw_evidence_method(cw_evidence *evidence)
{
    int64_t kinds = 0;
    CW_EACH (const cw_exhibit, exhibit, &evidence->found.exhibits)
        kinds |= INT64_C(1) << exhibit->listed.incident.facts.kind;
    evidence->prose.section = "Method";
    for (int kind = 0; kind < CW_INCIDENT_KINDS; kind++) {
        if (kinds >> kind & 1)
            cw_prose_line(&evidence->prose, CW_NO_VALUE, "%s: %s", cw_incident_kind_name(kind),
                          methods[kind]);
    }
}

/* Counts the incidents that deserve each caution. */
typedef struct {
    size_t uncertain, on_host, unplaced, stops;
} doubts;

static doubts count_doubts(const cw_case *found)
{
    doubts counts = {0};
    CW_EACH (const cw_exhibit, exhibit, &found->exhibits) {
        const cw_incident_facts *facts = &exhibit->listed.incident.facts;
        counts.uncertain += facts->confidence != CW_HIGH_CONFIDENCE;
        if (cw_blame_of(facts->kind) != CW_BLAMES_HARDWARE)
            continue;
        counts.on_host += facts->side == CW_SIDE_HOST;
        counts.unplaced += facts->side == CW_NULL && facts->kind == CW_SLOW_RANK;
        counts.stops += cw_incident_kind_stops(facts->kind);
    }
    return counts;
}

static void caution(cw_evidence *evidence, size_t count, const char *noun, const char *text)
{
    if (count)
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "In %zu %s%s, %s", count, noun,
                      cw_plural(count), text);
}

void cw_evidence_limits(cw_evidence *evidence)
{
    const cw_case *found = &evidence->found;
    cw_prose *prose = &evidence->prose;
    prose->section = "Limits";
    cw_prose_line(prose, CW_NO_VALUE,
                  "This rests on the timing of real jobs, not on a hardware test. It shows where "
                  "time was lost and not why: temperatures, clock rates, power and error counters "
                  "were not read. Times are from the hosts' own clocks.");
    doubts counts = count_doubts(found);
    caution(evidence, counts.on_host, "incident",
            "the trouble was on the host's side (input, processor or software), not the device's.");
    caution(evidence, counts.unplaced, "incident",
            "the records cannot tell the device from the host process that feeds it.");
    caution(evidence, counts.stops, "incident",
            "a process hung or died, which software can cause as well as hardware.");
    caution(evidence, counts.uncertain, "incident", "the confidence is less than high.");
    size_t lossy = 0;
    CW_EACH (const cw_run, run, &found->runs)
        lossy += run->dropped > 0;
    caution(evidence, lossy, "attempt",
            "some records were lost. That never counts against a rank, but can hide an incident.");
    if (found->asset)
        caution(evidence, (size_t)found->asset->program_faults, "further incident",
                "its rank was named in a mismatch or deadlock. That is a program's fault, and is "
                "left out here.");
    if (found->asset && !found->is_of_host && found->asset->key.uuid == CW_NULL)
        cw_prose_line(prose, CW_NO_VALUE,
                      "No UUID was reported, so this is the history of a host's device index. If "
                      "the device was ever swapped, it covers more than one.");
}
