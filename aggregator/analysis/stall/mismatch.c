/* Members that made different calls at the same place in their group's order. */
#include "aggregator/analysis/match.h"
#include "aggregator/analysis/stall/causes.h"
#include "proto/op_types.h"

enum {
    SIDE_KEY_WORDS = offsetof(cw_call_side, op) / sizeof(int64_t)
};

static bool reduces(cw_op_type type)
{
    return type == CW_ALL_REDUCE || type == CW_REDUCE || type == CW_REDUCE_SCATTER;
}

static bool has_root(cw_op_type type)
{
    return type == CW_BROADCAST || type == CW_REDUCE || type == CW_GATHER || type == CW_SCATTER;
}

/* Their buffers are equal as `bytes` defines them, but a source may give each member's share. */
static bool has_shares(cw_op_type type)
{
    return type == CW_ALL_GATHER || type == CW_REDUCE_SCATTER;
}

/* Data that is only moved may be typed differently at each end, as long as the bytes agree. The
 * frameworks that write dumps do not allow even that. */
static cw_call_side side_of(const cw_op *op, bool is_dumped)
{
    cw_op_type type = cw_op_type_of(op->type);
    cw_call_side side = {op->type, CW_NULL, CW_NULL, CW_NULL, CW_NULL, op};
    if (type == CW_ALLTOALLV)
        side.type = cw_symbol_of(cw_op_type_name(CW_ALLTOALL));
    if (reduces(type) || has_shares(type) || type == CW_BROADCAST)
        side.bytes = op->bytes;
    if (reduces(type)) {
        side.count = op->count;
        side.dtype = op->dtype;
    }
    if (is_dumped && side.bytes != CW_NULL)
        side.dtype = op->dtype;
    if (has_root(type))
        side.root = op->peer;
    return side;
}

/* A member whose source leaves something out does not differ from those whose sources give it. */
static cw_call_side fields_known_to_all(const cw_open_meeting *meeting, cw_symbol type)
{
    cw_call_side known = {0};
    for (size_t i = 0; i < meeting->seat_count; i++) {
        const cw_op *op = meeting->seats[i].op;
        if (!op || op->type != type)
            continue;
        bool takes_no_part = cw_op_type_of(type) != CW_ALL_REDUCE && op->bytes == 0 &&
                             cw_has_flag(op->flags, CW_NOT_SYNCHRONISING);
        known.bytes = op->bytes == CW_NULL || takes_no_part ? CW_NULL : known.bytes;
        known.count = op->count == CW_NULL || takes_no_part ? CW_NULL : known.count;
        known.dtype = op->dtype == CW_NULL ? CW_NULL : known.dtype;
        known.root = op->peer == CW_NULL ? CW_NULL : known.root;
    }
    return known;
}

static cw_call_side comparable_side(const cw_seat *seat, cw_map *known_by_type)
{
    const cw_op *op = seat->op;
    bool added;
    cw_call_side *known = cw_map_insert(known_by_type, &op->type, &added);
    if (added) {
        *known = fields_known_to_all(seat->meeting, op->type);
        known->type = op->type;
    }
    cw_call_side side = side_of(op, cw_has_flag(seat->party->seen->beat.flags, CW_DUMPED));
    side.bytes = known->bytes == CW_NULL ? CW_NULL : side.bytes;
    side.count = known->count == CW_NULL ? CW_NULL : side.count;
    side.dtype = known->dtype == CW_NULL ? CW_NULL : side.dtype;
    side.root = known->root == CW_NULL ? CW_NULL : side.root;
    return side;
}

static int largest_first(const void *left, const void *right)
{
    const cw_call_side *a = left, *b = right;
    if (a->ranks.count != b->ranks.count)
        return a->ranks.count > b->ranks.count ? -1 : 1;
    return cw_compare(a->op->rank, b->op->rank);
}

void cw_list_sides(const cw_open_meeting *meeting, cw_array *sides)
{
    cw_map found = CW_MAP(cw_call_side, SIDE_KEY_WORDS), known_by_type = CW_MAP(cw_call_side, 1);
    for (size_t i = 0; i < meeting->seat_count; i++) {
        const cw_op *op = meeting->seats[i].op;
        if (!op)
            continue;
        cw_call_side wanted = comparable_side(&meeting->seats[i], &known_by_type);
        cw_call_side *side = cw_map_insert(&found, &wanted, NULL);
        side->op = side->op ? side->op : op;
        *CW_PUSH(&side->ranks, int64_t) = op->rank;
    }
    CW_EACH (const cw_call_side, side, &found.items)
        *CW_PUSH(sides, cw_call_side) = *side;
    cw_array_sort(sides, sizeof(cw_call_side), largest_first);
    cw_map_free(&found);
    cw_map_free(&known_by_type);
}

void cw_sides_free(cw_array *sides)
{
    CW_EACH (cw_call_side, side, sides)
        cw_array_free(&side->ranks);
    cw_array_free(sides);
}

static bool differ_in_size_alone(const cw_array *sides)
{
    const cw_call_side *first = sides->items;
    CW_EACH (const cw_call_side, side, sides) {
        if (side->type != first->type || side->dtype != first->dtype || side->root != first->root)
            return false;
    }
    return true;
}

/* Whether members' sizes also differed in a call of this type that finished. */
static bool was_uneven_before(const cw_scene *scene, const cw_array *sides)
{
    const cw_call_side *first = sides->items;
    cw_sequence_key keys[] = {cw_sequence_key_of(first[0].op), cw_sequence_key_of(first[1].op)};
    const cw_sequence *sequence = cw_map_find(&scene->tail->sequences, &keys[0]);
    const cw_sequence *other = cw_map_find(&scene->tail->sequences, &keys[1]);
    CW_EACH (const cw_op, op, &sequence->recent) {
        const cw_op *twin = cw_sequence_find(other, cw_position_of(op));
        if (twin && op->type == first->type && twin->bytes != op->bytes)
            return true;
    }
    return false;
}

static void mark_sides(cw_scene *scene, const cw_array *sides, size_t first)
{
    for (size_t i = first; i < sides->count; i++) {
        CW_EACH (const int64_t, rank, &CW_AT(sides, cw_call_side, i)->ranks)
            cw_party_of(scene, *rank)->fault = CW_DIFFERS;
    }
}

static bool judge_sides(cw_scene *scene, const cw_open_meeting *meeting, const cw_array *sides,
                        bool doubtful_too, cw_verdict *verdict)
{
    const cw_call_side *side = sides->items;
    size_t lead = side[0].ranks.count - side[1].ranks.count;
    size_t missing = meeting->in_state[CW_SEAT_ABSENT] + meeting->in_state[CW_SEAT_UNKNOWN];
    bool by_size = differ_in_size_alone(sides);
    bool by_shares = by_size && !scene->is_dump && has_shares(cw_op_type_of(side[0].type));
    if ((by_size && was_uneven_before(scene, sides)) ||
        (by_shares && (missing || 2 * side[0].ranks.count < meeting->seat_count)))
        return false;
    if ((by_shares || !lead) && (!doubtful_too || !meeting->waiting))
        return false;
    if (verdict->blocked && (!lead || !verdict->accuses))
        return true; /* One that names a culprit is not diluted by one that does not. */
    mark_sides(scene, sides, lead > 0);
    if (!verdict->blocked) {
        verdict->blocked = meeting;
        verdict->accuses = lead > 0;
        verdict->cannot_end = side[0].type != side[1].type &&
                              !meeting->in_state[CW_SEAT_FINISHED] &&
                              !cw_origin_is_profile(meeting->op->origin);
        verdict->confidence = !lead                          ? CW_LOW_CONFIDENCE
                              : by_shares || missing >= lead ? CW_MEDIUM_CONFIDENCE
                                                             : CW_HIGH_CONFIDENCE;
    }
    verdict->cause = CW_CAUSE_MISMATCH;
    return true;
}

bool cw_find_mismatch(cw_scene *scene, bool doubtful_too, cw_verdict *verdict)
{
    cw_symbol spoiled = CW_NULL; /* After its first mismatch a group's order means nothing. */
    CW_EACH (const cw_open_meeting, meeting, &scene->meetings.items) {
        if (cw_op_is_paired(meeting->op) || meeting->group == spoiled ||
            cw_has_flag(meeting->op->flags, CW_UNNUMBERED))
            continue;
        cw_array sides = {0};
        cw_list_sides(meeting, &sides);
        if (sides.count > 1 && judge_sides(scene, meeting, &sides, doubtful_too, verdict))
            spoiled = meeting->group;
        cw_sides_free(&sides);
    }
    return verdict->cause == CW_CAUSE_MISMATCH;
}
