/* The first failure. A launcher kills the other ranks moments after it, and a cancellation kills
 * all at once, so deaths are taken in *waves*: a new one starts when a rank was seen alive after
 * all of the wave before were seen gone. */
#include "aggregator/analysis/stall/causes.h"

/* A signal to all ranks reaches those of one host within this, and those of all hosts within that.
 */
#define SIGNAL_SPREAD_NS (100 * CW_MILLISECOND)
#define HOSTS_SPREAD_NS (500 * CW_MILLISECOND)
/* Pods that are deleted together may end this far apart. */
#define EVICTION_SPREAD_NS (30 * CW_SECOND)
/* Ranks that are still falling silent one by one after this long are no longer being evicted. */
#define TRICKLE_NS (100 * CW_SECOND)

typedef struct {
    cw_party *party;
    int64_t alive_ns, gone_ns; /* On its own clock. */
} death;

typedef struct {
    const death *first, *end;
    const death *last_gone;
} wave;

typedef struct {
    cw_symbol host;
    size_t ranks, dead;
} host_count;

static death death_of(cw_party *party)
{
    const cw_last_seen *seen = party->seen;
    if (party->presence == CW_CEASED)
        return (death){party, seen->heard_ns, cw_sum(seen->heard_ns, cw_beat_interval(party))};
    if (cw_has_flag(seen->beat.flags, CW_ABORTED) && seen->beat.gone_ns != CW_NULL)
        return (death){party, seen->beat.gone_ns, seen->beat.gone_ns};
    int64_t alive_ns = cw_max(seen->beat.start_ns, seen->moved_ns);
    return (death){party, alive_ns, cw_max(alive_ns, seen->beat.gone_ns)};
}

static int earliest_first(const void *left, const void *right)
{
    const death *a = left, *b = right;
    int order = cw_compare(cw_sum(a->alive_ns, a->party->offset_ns),
                           cw_sum(b->alive_ns, b->party->offset_ns));
    return order ? order : cw_compare(a->party->rank, b->party->rank);
}

static int64_t outlived_by(const death *dead, const cw_party *party, int64_t alive_ns)
{
    return cw_time_between(dead->party, dead->gone_ns, party, alive_ns);
}

static wave wave_from(const death *first, const death *end)
{
    wave found = {first, first + 1, first};
    for (; found.end < end; found.end++) {
        const death *next = found.end;
        if (outlived_by(found.last_gone, next->party, next->alive_ns) > SIGNAL_SPREAD_NS)
            break;
        if (cw_sum(next->gone_ns, next->party->offset_ns) >
            cw_sum(found.last_gone->gone_ns, found.last_gone->party->offset_ns))
            found.last_gone = next;
    }
    return found;
}

static void mark(wave dead, cw_fault fault)
{
    for (const death *each = dead.first; each < dead.end; each++)
        each->party->fault = fault;
}

/* A rank that ends without a goodbye, in no operation and awaited by none, had finished. */
static bool was_needed(wave dead)
{
    for (const death *each = dead.first; each < dead.end; each++) {
        if (each->party->firm_waits)
            return true;
        for (const cw_seat *seat = each->party->seats; seat; seat = seat->next) {
            if (seat->state == CW_SEAT_ABSENT && seat->meeting->waiting)
                return true;
        }
    }
    return false;
}

static int64_t time_outlived(const cw_scene *scene, wave dead)
{
    int64_t longest_ns = CW_NULL;
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (!party->seen || party->fault == CW_DIED_FIRST || party->presence == CW_LEFT)
            continue;
        int64_t alive_ns =
            party->presence == CW_DEAD ? death_of(party).alive_ns : party->seen->heard_ns;
        longest_ns = cw_max(longest_ns, outlived_by(dead.last_gone, party, alive_ns));
    }
    return longest_ns;
}

/* Whether they had all been waiting, in a job that stood still, when they died. */
static bool died_of_the_stall(const cw_scene *scene, wave dead)
{
    for (const death *each = dead.first; each < dead.end; each++) {
        if (!each->party->waits)
            return false;
    }
    const death *first = dead.first;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->seen && party->seen->moved_ns != CW_NULL &&
            party->clock == first->party->clock &&
            cw_time_between(party, party->seen->moved_ns, first->party, first->alive_ns) <
                CW_STALL_AFTER_NS)
            return false;
    }
    return first->party->quiet_ns >= CW_STALL_AFTER_NS;
}

/* The most ranks on a host that lost all of its own, if no host lost only some; else 0. */
static size_t size_of_lost_hosts(const cw_scene *scene)
{
    cw_map hosts = CW_MAP(host_count, 1);
    CW_EACH (const cw_party, party, &scene->parties.items) {
        cw_symbol host = cw_catalog_process(scene->tail->catalog, party->rank).host;
        host_count *count = cw_map_insert(&hosts, &host, NULL);
        count->ranks++;
        count->dead += party->fault == CW_DIED_FIRST;
    }
    size_t largest = 0;
    bool all_whole = true;
    CW_EACH (const host_count, count, &hosts.items) {
        all_whole &= !count->dead || (count->dead == count->ranks && count->host != CW_NULL);
        largest = count->dead > largest ? count->dead : largest;
    }
    cw_map_free(&hosts);
    return all_whole ? largest : 0;
}

/* Those that a failure leaves waiting are heard until they end together, while an eviction takes
 * them one after another. */
static int64_t spread_of_silence(const cw_scene *scene)
{
    size_t others = 0, heard_last = 0;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (cw_party_is_unknown(party) || party->fault == CW_DIED_FIRST)
            continue;
        others++;
        heard_last += party->silent_ns - CW_SECOND <= cw_beat_interval(party);
    }
    if (heard_last == others && others > 1 && size_of_lost_hosts(scene) <= 1)
        return SIGNAL_SPREAD_NS;
    return 2 * heard_last > others ? EVICTION_SPREAD_NS : TRICKLE_NS;
}

/* Processes that vanish together from a host that lives on were signalled. That is news only if
 * the rest of the job is left waiting. */
static bool weigh(const cw_scene *scene, wave dead, cw_verdict *verdict)
{
    size_t count = (size_t)(dead.end - dead.first);
    bool is_reported = dead.first->party->presence == CW_DEAD;
    size_t host_size = is_reported ? size_of_lost_hosts(scene) : 0;
    bool was_signalled = is_reported && (host_size > 1 || 2 * count > scene->parties.items.count);
    int64_t spread_ns = !is_reported    ? spread_of_silence(scene)
                        : was_signalled ? EVICTION_SPREAD_NS
                        : host_size     ? HOSTS_SPREAD_NS
                                        : SIGNAL_SPREAD_NS;
    int64_t outlived_ns = time_outlived(scene, dead);
    if (outlived_ns <= spread_ns)
        return false;
    bool may_be_eviction =
        host_size && outlived_ns < EVICTION_SPREAD_NS && cw_scene_has_ended(scene);
    verdict->cause = CW_CAUSE_DEATH;
    verdict->accuses = !was_signalled;
    verdict->outlived_ns = outlived_ns;
    verdict->confidence = was_signalled || may_be_eviction ? CW_LOW_CONFIDENCE
                          : !is_reported || count > 1      ? CW_MEDIUM_CONFIDENCE
                                                           : CW_HIGH_CONFIDENCE;
    return true;
}

static bool judge_wave(cw_scene *scene, wave dead, cw_verdict *verdict)
{
    mark(dead, CW_DIED_FIRST);
    bool applies = false;
    if (died_of_the_stall(scene, dead))
        verdict->gave_up = time_outlived(scene, dead) > SIGNAL_SPREAD_NS;
    else
        applies = weigh(scene, dead, verdict);
    if (!applies)
        mark(dead, CW_NO_FAULT);
    return applies;
}

/* One that crashes inside an operation may have done so over the loss of a peer. */
static bool failed_by_itself(const cw_party *party)
{
    int64_t flags = party->seen->beat.flags;
    return cw_has_flag(flags, CW_ABORTED) ||
           (cw_has_flag(flags, CW_CRASHED) && !cw_has_flag(flags, CW_INSIDE_LIBRARY) &&
            !party->firm_waits);
}

/* Some launchers kill the others too soon for times to tell. Then it counts how a rank ended, if no
 * other is known to have gone before it. */
static bool judge_failures(cw_scene *scene, wave dead, const death *end, cw_verdict *verdict)
{
    cw_array failures = {0};
    for (const death *each = dead.first; each < dead.end; each++) {
        if (failed_by_itself(each->party) &&
            outlived_by(dead.first, each->party, each->alive_ns) <= 0)
            *CW_PUSH(&failures, death) = *each;
    }
    if (!failures.count)
        return false;
    wave failed = {failures.items, CW_AT(&failures, death, failures.count)};
    bool applies = 2 * failures.count <= scene->parties.items.count &&
                   (failures.count < (size_t)(end - dead.first) || was_needed(failed)) &&
                   !died_of_the_stall(scene, failed);
    if (applies) {
        mark(failed, CW_DIED_FIRST);
        verdict->cause = CW_CAUSE_DEATH;
        verdict->accuses = true;
        verdict->confidence = failures.count > 1 ? CW_MEDIUM_CONFIDENCE : CW_HIGH_CONFIDENCE;
    }
    cw_array_free(&failures);
    return applies;
}

static bool ended_with(const death *dead, int64_t flags)
{
    return cw_has_flag(dead->party->seen->beat.flags, flags);
}

/* A cancellation gives all ranks the same signal, and kills only those that stay. So one that was
 * killed while all others ended in some other way, and no sooner, was singled out. */
static bool judge_kill(cw_scene *scene, wave dead, cw_verdict *verdict)
{
    const death *killed = NULL;
    for (const death *each = dead.first; each < dead.end; each++) {
        if (ended_with(each, CW_NOT_KILLED | CW_CRASHED | CW_ABORTED))
            continue;
        if (killed || !ended_with(each, CW_KILLED))
            return false;
        killed = each;
    }
    if (!killed || dead.end - dead.first < 2)
        return false;
    for (const death *each = dead.first; each < dead.end; each++) {
        if (each != killed && outlived_by(each, killed->party, killed->alive_ns) > 0)
            return false;
    }
    wave alone = {killed, killed + 1, killed};
    if (!was_needed(alone) || died_of_the_stall(scene, alone))
        return false;
    mark(alone, CW_DIED_FIRST);
    verdict->cause = CW_CAUSE_DEATH;
    verdict->accuses = true;
    verdict->outlived_ns = CW_NULL;
    verdict->confidence = CW_MEDIUM_CONFIDENCE;
    return true;
}

static bool judge_waves(cw_scene *scene, const death *first, const death *end, cw_verdict *verdict)
{
    while (first < end) {
        wave dead = wave_from(first, end);
        if (judge_failures(scene, dead, end, verdict) || judge_kill(scene, dead, verdict))
            return true;
        if (was_needed(dead))
            return judge_wave(scene, dead, verdict);
        first = dead.end;
    }
    return false;
}

bool cw_find_death(cw_scene *scene, bool doubtful_too, cw_verdict *verdict)
{
    cw_array deaths = {0};
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (!party->fault &&
            (party->presence == CW_DEAD || (party->presence == CW_CEASED && doubtful_too)))
            *CW_PUSH(&deaths, death) = death_of(party);
    }
    if (!deaths.count)
        return false;
    cw_array_sort(&deaths, sizeof(death), earliest_first);
    bool applies = judge_waves(scene, deaths.items, CW_AT(&deaths, death, deaths.count), verdict);
    cw_array_free(&deaths);
    return applies;
}
