#include "aggregator/analysis/stall/posted.h"

#include "proto/op_types.h"

/* A rank that has gone on past an operation for so many steps, or without marks for so long, is
 * taken not to need it. */
#define STANDING_STEPS 3
#define STANDING_NS (30 * CW_SECOND)

typedef struct {
    cw_sequence_key sequence;
    int64_t count;
} sequence_count;

static int by_issue(const void *left, const void *right)
{
    const cw_op *a = *(const cw_op *const *)left, *b = *(const cw_op *const *)right;
    if (cw_issued_ns(a) != cw_issued_ns(b))
        return cw_compare(cw_issued_ns(a), cw_issued_ns(b));
    return cw_row_compare(cw_kind_schema(CW_OP), a, b, 0);
}

bool cw_is_overtaken(const cw_party *party, const cw_op *op)
{
    return party->seen->finished_issue_ns > cw_issued_ns(op);
}

/* Such as a receive that is kept posted for a rare message. */
static bool is_standing(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    int64_t went_on_ns = cw_minus(party->seen->finished_issue_ns, cw_issued_ns(op));
    return scene->step_ns == CW_NULL ? went_on_ns > STANDING_NS
                                     : went_on_ns / STANDING_STEPS > scene->step_ns;
}

/* The rank has said that it finished, by a record or by counters that show nothing in flight, or it
 * went on from something that the others have finished. */
static bool is_over(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    cw_sequence_key key = cw_sequence_key_of(op);
    const cw_sequence *sequence = cw_map_find(&scene->tail->sequences, &key);
    int64_t position = cw_position_of(op);
    bool is_counted = op->order != CW_NULL && !scene->is_dump && sequence->completed > op->order &&
                      sequence->completed >= sequence->enqueued;
    return is_counted || cw_sequence_find(sequence, position) ||
           (cw_is_overtaken(party, op) && position <= cw_scene_frontier(scene, key));
}

bool cw_is_numbered(const cw_op *op)
{
    return !cw_has_flag(op->flags, CW_UNNUMBERED) && cw_op_type_of(op->type) != CW_BATCH_SEND_RECV;
}

/* Messages that have no common number are paired in the order in which they are pending. */
static void post(cw_scene *scene, const cw_op *op, cw_map *unnumbered)
{
    cw_party *party = cw_party_of(scene, op->rank);
    if (cw_party_is_unknown(party) || party->presence == CW_LEFT || is_over(scene, party, op))
        return;
    cw_posted_op posted = {cw_sequence_key_of(op), cw_position_of(op), op};
    if (!cw_is_numbered(op))
        posted.position =
            ((sequence_count *)cw_map_insert(unnumbered, &posted.sequence, NULL))->count++;
    *(cw_posted_op *)cw_map_insert(&scene->posted, &posted, NULL) = posted;
    if (is_standing(scene, party, op))
        return;
    party->oldest = party->oldest ? party->oldest : op;
    party->newest = op;
}

static void post_pending(cw_scene *scene)
{
    cw_array ops = {0};
    CW_EACH (const cw_op, op, &scene->tail->pending)
        *CW_PUSH(&ops, const cw_op *) = op;
    cw_array_sort(&ops, sizeof(const cw_op *), by_issue);
    cw_map unnumbered = CW_MAP(sequence_count, 4);
    CW_EACH (const cw_op *, op, &ops)
        post(scene, *op, &unnumbered);
    cw_map_free(&unnumbered);
    cw_array_free(&ops);
}

static void find_lossy(cw_scene *scene)
{
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (party->oldest || party->lost_until_ns == CW_NULL)
            continue;
        /* An earlier loss can hide neither a call that it has made since, nor a later heartbeat. */
        const cw_last_seen *seen = party->seen;
        if ((party->presence == CW_PRESENT && party->lost_until_ns >= seen->moved_ns) ||
            (party->presence == CW_CEASED &&
             party->lost_until_ns > cw_sum(seen->heard_ns, cw_beat_interval(party))))
            party->presence = CW_LOSSY;
    }
}

bool cw_may_wait_in(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    return !cw_party_was_stopped_early(party) &&
           !(cw_party_is_outside(party) && op->outside_ns != CW_NULL) &&
           !is_standing(scene, party, op);
}

const cw_op *cw_find_posted(const cw_scene *scene, cw_sequence_key sequence, int64_t position)
{
    const cw_posted_op *posted = cw_map_find(&scene->posted, &(cw_posted_op){sequence, position});
    return posted ? posted->op : NULL;
}

void cw_scene_post(cw_scene *scene)
{
    scene->posted = CW_MAP(cw_posted_op, 5);
    post_pending(scene);
    find_lossy(scene);
}
