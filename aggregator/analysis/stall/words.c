#include "aggregator/analysis/stall/words.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/rank_list.h"
#include "common/memory.h"

enum {
    MOST_SIDES = 4,
    MOST_FRAMES = 6,
};

typedef struct {
    const cw_scene *scene;
    const cw_verdict *verdict;
    const cw_seat *witness; /* NULL for a death that nobody had come to wait for. */
    cw_incident *incident;
    cw_array evidence; /* Bytes. */
} writing;

/* Each follows a list of ranks, so none has a verb that tells one from many. */
static const struct {
    const char *summary, *evidence, *next_step;
} fault_words[CW_FAULTS] = {
    [CW_NEVER_CAME] = {"never came to", "alive, with nothing in flight: stuck on the host side",
                       "Take a stack trace of the process (py-spy dump or gdb -p) before you "
                       "restart the job: look for a blocked data loader, file system or lock, or "
                       "a branch that skips the call."},
    [CW_IN_OTHER_CALL] = {"never came to",
                          "inside the library, in a call that is not recorded, such as a probe, "
                          "the making of a group or the shutdown",
                          "Take a stack trace of the process (gdb -p) before you restart the job, "
                          "and find why it makes a call that the others do not."},
    [CW_NEVER_WAITED] = {"never got to",
                         "operations posted and not waited for: stuck on the host side",
                         "Take a stack trace of the process (py-spy dump or gdb -p) before you "
                         "restart the job: it is held between a non-blocking call and its wait."},
    [CW_IS_STOPPED] = {"stopped, blocking", "process stopped by a signal or a debugger",
                       "Resume the process with kill -CONT, or detach the debugger, and find out "
                       "who stopped it."},
    [CW_DEVICE_STUCK] = {"stuck on the device in",
                         "still pending in an operation that the other members got further with",
                         "Look for errors of the device in the host's kernel log, and restart the "
                         "job without it until it has passed its diagnostics."},
    [CW_DIED_FIRST] = {"died, blocking", "the first to go",
                       "Read the process's output and the host's kernel log (out of memory, "
                       "device errors), and then restart the job."},
    [CW_DIFFERS] = {"made a different call at", NULL,
                    "Find where the program takes another branch or passes other arguments on "
                    "these ranks. The fault is in the code or its data, not in the hardware."},
    [CW_IN_CYCLE] = {"deadlocked at", "waiting for ranks that wait in turn for them",
                     "Make every rank issue these operations in the same order. The fault is in "
                     "the code, not in the hardware."},
    [CW_LEFT_EARLY] = {"exited before", "exited in good order while others still had calls to make",
                       "Find why the program ends earlier there, such as uneven input. No hardware "
                       "is to blame."},
    [CW_IS_UNKNOWN] = {"cannot be seen, and may be blocking", NULL,
                       "Check that their hosts are up and that their records arrive, before you "
                       "drain anything."},
};

CW_PRINTF(2) static void say(writing *w, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *sentence = cw_vformat(format, args);
    va_end(args);
    if (w->evidence.count)
        cw_array_append(&w->evidence, " ", 1);
    if (strncmp(sentence, "rank", strlen("rank")) == 0)
        *sentence = 'R';
    cw_array_append_text(&w->evidence, sentence);
    free(sentence);
}

static void doubt(writing *w, cw_confidence most)
{
    w->incident->facts.confidence = cw_min(w->incident->facts.confidence, most);
}

static const char *text_of(const writing *w, cw_symbol symbol)
{
    const char *text = cw_symbols_text(&w->scene->tail->symbols, symbol);
    return text ? text : "?";
}

static cw_phrase call_phrase(const writing *w, const cw_op *op)
{
    return cw_phrase_of("%s#%ld", text_of(w, op->type), (long)op->seq);
}

static cw_phrase place_phrase(const writing *w, const cw_op *op)
{
    return cw_phrase_of("%s in group %s", call_phrase(w, op).text, text_of(w, op->group));
}

/* Empty if there are no ranks. Frees them. */
static cw_phrase take_ranks(cw_array *ranks)
{
    cw_phrase phrase = ranks->count ? cw_ranks_phrase(ranks) : (cw_phrase){0};
    cw_array_free(ranks);
    return phrase;
}

/* Those with this fault, or with any other. */
static cw_phrase ranks_at_fault(const writing *w, cw_fault fault, bool this_one)
{
    cw_array ranks = {0};
    CW_EACH (const cw_party, party, &w->scene->parties.items) {
        if (party->fault && (party->fault == fault) == this_one)
            *CW_PUSH(&ranks, int64_t) = party->rank;
    }
    return take_ranks(&ranks);
}

static cw_phrase ranks_seated(const cw_open_meeting *meeting, cw_seat_state state)
{
    cw_array ranks = {0};
    for (size_t i = 0; i < meeting->seat_count; i++) {
        if (meeting->seats[i].state == state)
            *CW_PUSH(&ranks, int64_t) = meeting->seats[i].party->rank;
    }
    cw_array_sort(&ranks, sizeof(int64_t), cw_by_integer);
    return take_ranks(&ranks);
}

/* The one that the summary and the next step speak of. A stuck device may make others look late. */
static const cw_party *foremost_at_fault(const cw_scene *scene)
{
    const cw_party *found = NULL;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->fault > (found ? found->fault : CW_NO_FAULT))
            found = party;
    }
    return found;
}

static void say_blocked(writing *w)
{
    static const char *const states[CW_SEAT_STATES] = {"not entered by", "pending on",
                                                       "finished on", "unknown on"};
    static const cw_seat_state order[] = {CW_SEAT_PENDING, CW_SEAT_ABSENT, CW_SEAT_FINISHED,
                                          CW_SEAT_UNKNOWN};
    char *list = cw_strdup("");
    for (size_t i = 0; i < CW_COUNT(order); i++) {
        cw_phrase ranks = ranks_seated(w->witness->meeting, order[i]);
        if (!*ranks.text)
            continue;
        char *longer =
            cw_format("%s%s%s %s", list, *list ? "; " : "", states[order[i]], ranks.text);
        free(list);
        list = longer;
    }
    say(w, "The operation %s is %s.", place_phrase(w, w->witness->op).text, list);
    free(list);
    if (w->witness->op->caller != CW_NULL)
        say(w, "rank %ld called it from %s.", (long)w->witness->op->rank,
            text_of(w, w->witness->op->caller));
    if (w->scene->stalled_ns >= CW_SECOND)
        say(w, "No rank involved has moved for %s.",
            cw_duration_phrase((double)w->scene->stalled_ns).text);
}

static cw_phrase arguments_phrase(const writing *w, const cw_call_side *side)
{
    const cw_op *op = side->op;
    cw_phrase phrase = cw_phrase_of("%s", text_of(w, op->type));
    if (op->bytes != CW_NULL)
        phrase = cw_phrase_of("%s of %ld bytes", phrase.text, (long)op->bytes);
    if (op->count != CW_NULL && op->dtype != CW_NULL)
        phrase = cw_phrase_of("%s (%ld x %s)", phrase.text, (long)op->count, text_of(w, op->dtype));
    else if (op->dtype != CW_NULL)
        phrase = cw_phrase_of("%s (%s)", phrase.text, text_of(w, op->dtype));
    else if (op->count != CW_NULL)
        phrase = cw_phrase_of("%s (%ld elements)", phrase.text, (long)op->count);
    if (side->root != CW_NULL)
        phrase = cw_phrase_of("%s with root %ld", phrase.text, (long)side->root);
    return op->caller == CW_NULL ? phrase
                                 : cw_phrase_of("%s from %s", phrase.text, text_of(w, op->caller));
}

static void say_sides(writing *w)
{
    cw_array sides = {0};
    cw_list_sides(w->witness->meeting, &sides);
    for (size_t i = 0; i < sides.count && i < MOST_SIDES; i++) {
        const cw_call_side *side = CW_AT(&sides, cw_call_side, i);
        say(w, "%s called %s.", cw_ranks_phrase(&side->ranks).text, arguments_phrase(w, side).text);
    }
    if (sides.count > MOST_SIDES)
        say(w, "There are %zu different calls in all.", sides.count);
    if (!w->verdict->accuses)
        say(w, "No side is the majority, so none is blamed.");
    cw_sides_free(&sides);
}

static void say_death(writing *w, const cw_party *first)
{
    cw_phrase outlived = cw_time_phrase((double)w->verdict->outlived_ns);
    if (first->presence == CW_CEASED)
        say(w,
            "The heartbeats from there stopped, and the others' went on for %s more. A broken "
            "source of records would look the same.",
            cw_time_phrase((double)first->silent_ns).text);
    else if (cw_has_flag(first->seen->beat.flags, CW_ABORTED))
        say(w, "The program itself gave up there, by MPI_Abort or an uncaught exception.");
    else if (cw_has_flag(first->seen->beat.flags, CW_CRASHED))
        say(w, "It crashed, with a signal such as SIGSEGV or SIGABRT.");
    else if (cw_has_flag(first->seen->beat.flags, CW_KILLED) && w->verdict->outlived_ns == CW_NULL)
        say(w, "It alone got SIGKILL, as from the kernel when memory runs out. The others ended "
               "a moment later in other ways, and are not blamed.");
    else if (w->verdict->cause == CW_CAUSE_DEATH)
        say(w, "Others lived at least %s longer; those that have died since are not blamed.",
            outlived.text);
    if (!w->verdict->accuses)
        say(w, "So many ended together that they were most likely signalled, as in a preemption, "
               "and no hardware is blamed.");
    else if (w->verdict->confidence == CW_LOW_CONFIDENCE)
        say(w, "It was alone on its host, and pods that are deleted one by one look the same.");
}

static void say_faults(writing *w)
{
    for (int fault = CW_NEVER_CAME; fault < CW_FAULTS; fault++) {
        cw_phrase ranks = ranks_at_fault(w, (cw_fault)fault, true);
        if (*ranks.text && fault_words[fault].evidence)
            say(w, "%s: %s.", ranks.text, fault_words[fault].evidence);
    }
    if (w->verdict->gave_up) {
        say(w, "Ranks died while they waited, as at a timeout, and are not blamed for that.");
        doubt(w, CW_MEDIUM_CONFIDENCE);
    }
}

static void say_stack(writing *w, const cw_party *party)
{
    const char *at = cw_symbols_text(&w->scene->tail->symbols, party->seen->beat.stack);
    cw_array frames = {0};
    for (int i = 0; at && *at && i < MOST_FRAMES; i++) {
        if (i)
            cw_array_append_text(&frames, ", from ");
        size_t size = strcspn(at, "\n");
        cw_array_append(&frames, at, size);
        at += size + strspn(at + size, "\n");
    }
    if (frames.count)
        say(w, "rank %ld stands in %.*s.", (long)party->rank, (int)frames.count,
            (const char *)frames.items);
    cw_array_free(&frames);
}

static void say_unknown(writing *w)
{
    static const char *const reasons[] = {
        [CW_CEASED] = "the heartbeats stopped",
        [CW_SILENT] = "the agent is silent",
        [CW_OUTDATED] = "the records end before the others' do",
        [CW_LOSSY] = "records were lost",
        [CW_UNRECORDED] = "there are no records",
    };
    for (cw_presence presence = CW_CEASED; presence <= CW_UNRECORDED; presence++) {
        cw_array ranks = {0};
        CW_EACH (const cw_party, party, &w->scene->parties.items) {
            if (party->presence == presence && party->fault != CW_DIED_FIRST)
                *CW_PUSH(&ranks, int64_t) = party->rank;
        }
        if (!ranks.count)
            continue;
        const cw_catalog *catalog = w->scene->tail->catalog;
        const char *host = cw_symbols_text(
            &catalog->symbols, cw_catalog_process(catalog, *CW_AT(&ranks, int64_t, 0)).host);
        say(w, "Nothing can be said of %s: %s%s.", take_ranks(&ranks).text, reasons[presence],
            host ? cw_phrase_of(" (first host: %s)", host).text : "");
        doubt(w, CW_MEDIUM_CONFIDENCE);
    }
}

static void say_doubts(writing *w, const cw_party *first, cw_patience patience)
{
    say_unknown(w);
    if (w->verdict->cause == CW_CAUSE_MISMATCH || w->verdict->cause == CW_CAUSE_DEATH)
        return;
    if (w->scene->is_dump) {
        say(w, "A dump does not say how long anything was pending: this holds if the job was "
               "stuck when it was taken.");
        doubt(w, CW_MEDIUM_CONFIDENCE);
    } else if (patience.pause_ns >= w->scene->stalled_ns) {
        say(w, "The job has come out of a wait of %s before, so this may be a pause.",
            cw_time_phrase((double)patience.pause_ns).text);
        doubt(w, CW_LOW_CONFIDENCE);
    }
    if (!first || first->fault != CW_NEVER_CAME)
        return;
    int64_t covers = cw_catalog_process(w->scene->tail->catalog, first->rank).covers;
    if (covers != CW_NULL && !(covers & CW_COVERS_P2P)) {
        say(w, "Sends and receives are not recorded, and it may be waiting in one.");
        doubt(w, CW_MEDIUM_CONFIDENCE);
    }
}

static cw_phrase summary_of(const writing *w, const cw_party *first)
{
    if (!w->witness)
        return cw_phrase_of("%s died, and the job with it",
                            ranks_at_fault(w, CW_DIED_FIRST, true).text);
    cw_phrase place = place_phrase(w, w->witness->op);
    if (w->verdict->cause == CW_CAUSE_MISMATCH && !w->verdict->accuses)
        return cw_phrase_of("the members made different calls at %s", place.text);
    if (first) {
        cw_phrase others = ranks_at_fault(w, first->fault, false);
        return cw_phrase_of("%s %s %s%s%s", ranks_at_fault(w, first->fault, true).text,
                            fault_words[first->fault].summary, place.text,
                            *others.text ? "; the job also waits for " : "", others.text);
    }
    return cw_phrase_of(w->verdict->cause == CW_CAUSE_TRANSFER
                            ? "every member entered %s, and it does not finish"
                            : "%s does not finish, and not all of its members are known",
                        place.text);
}

static const char *next_step_of(const writing *w, const cw_party *first)
{
    if (w->verdict->cause == CW_CAUSE_TRANSFER)
        return "Check the links, network cards and devices of this group's members, and the "
               "library's own log. No one rank can be singled out.";
    if (w->verdict->cause == CW_CAUSE_DEATH && !w->verdict->accuses)
        return "Ask the scheduler whether it preempted or evicted them, and read their output. "
               "The rest of the job will wait until it is restarted.";
    return fault_words[first ? first->fault : CW_IS_UNKNOWN].next_step;
}

void cw_word_stall(const cw_stall *stall, const cw_seat *witness, cw_patience patience,
                   cw_incident *incident)
{
    writing w = {&stall->scene, &stall->verdict, witness, incident};
    const cw_party *first = foremost_at_fault(&stall->scene);
    if (stall->verdict.cause == CW_CAUSE_MISMATCH)
        say_sides(&w);
    say_faults(&w);
    if (first && first->fault == CW_DIED_FIRST)
        say_death(&w, first);
    if (first && first->seen && first->fault != CW_IS_UNKNOWN && first->fault != CW_DIED_FIRST)
        say_stack(&w, first);
    if (witness)
        say_blocked(&w);
    say_doubts(&w, first, patience);

    cw_symbols *symbols = &incident->symbols;
    if (witness)
        incident->facts.operation = cw_symbols_add(symbols, call_phrase(&w, witness->op).text);
    incident->facts.summary = cw_symbols_add(symbols, summary_of(&w, first).text);
    incident->facts.evidence = cw_symbols_add_bytes(symbols, w.evidence.items, w.evidence.count);
    incident->facts.next_step = cw_symbols_add(symbols, next_step_of(&w, first));
    cw_array_free(&w.evidence);
}
