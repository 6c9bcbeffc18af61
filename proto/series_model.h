/* What the writer and the reader of series both expect of the next operation. All of it is part of
 * the format. The arithmetic wraps, so a prediction from nonsense costs bits and stays exact. */
#pragma once

#include "proto/bits.h"
#include "proto/model.h"
#include "proto/op_types.h"
#include "proto/unit.h"
#include "proto/varint.h"

#define CW_OP_PLACE(member) (offsetof(cw_op, member) / sizeof(int64_t))

/* The fields that vary within a series. A prediction may use those before its own. */
enum {
    START,
    END,
    SEQ,
    STEP,
    BYTES,
    ORDER,
    ENQUEUE,
    BLOCKED,
    OUTSIDE,
    COUNT,
    CONNECTION,
    TRANSIT,
    WAIT,
    SYNC,
    POSITION,
    VARYING,
};

static const uint8_t varying_places[VARYING] = {
    CW_OP_PLACE(start_ns),   CW_OP_PLACE(end_ns),  CW_OP_PLACE(seq),        CW_OP_PLACE(step),
    CW_OP_PLACE(bytes),      CW_OP_PLACE(order),   CW_OP_PLACE(enqueue_ns), CW_OP_PLACE(blocked_ns),
    CW_OP_PLACE(outside_ns), CW_OP_PLACE(count),   CW_OP_PLACE(connection), CW_OP_PLACE(transit_ns),
    CW_OP_PLACE(wait_ns),    CW_OP_PLACE(sync_ns), CW_OP_PLACE(position)};

/* The others, from those in which series differ most often. */
static const uint8_t fixed_places[] = {
    CW_OP_PLACE(rank),   CW_OP_PLACE(peer),   CW_OP_PLACE(group), CW_OP_PLACE(type),
    CW_OP_PLACE(name),   CW_OP_PLACE(flags),  CW_OP_PLACE(dtype), CW_OP_PLACE(algorithm),
    CW_OP_PLACE(stream), CW_OP_PLACE(caller), CW_OP_PLACE(space), CW_OP_PLACE(origin),
    CW_OP_PLACE(epoch),  CW_OP_PLACE(model),
};

enum {
    FIXED = sizeof fixed_places,
    TIMES = 1 << START | 1 << END,
    /* A series' *form* has these two bits, and above them one for each known varying field. */
    OVERLAPS = 1, /* It begins before the rank's previous operation has ended. */
    COARSE = 2,   /* Its times are whole units from their predictions. */
    FORM_SHIFT = 2,
    RANK_SLOTS = 32,
    KIN_TRIED = 12,
    USUAL_LENGTH = 8, /* Of a series, on the short side. */
    CENTRE_BITS = 2,  /* After the point. Each running mean also moves by such a part. */
    SCALE_BITS = 3,
    MOST_FIRST_ORDER = 31, /* A larger error is the clock's, and says nothing of the next ones. */
    USUAL_ORDER = 20,
};

/* An operation begins with a code. 0 says that its series is the one that followed the last
 * operation's before, and one above these counts back to its series. */
enum {
    NEW_SERIES = 1,
    SURPRISING, /* It has errors in fields that are not lively. */
};

_Static_assert(sizeof(cw_op) == (VARYING + FIXED) * sizeof(int64_t),
               "a new field follows the series as a column, which older readers skip");

typedef struct {
    const cw_op *latest;
    const cw_op *numbered; /* The latest of all the series whose `kin` this is. */
    uint32_t kin;          /* The first series that draws on the same numbers. */
    uint32_t form;
    uint32_t lively;   /* A bit for each varying field that has a code in every operation. */
    uint32_t follower; /* The series that came after it last time. */
    bool blocks;       /* Its latest surprising operation blocked for as long as it lasted, */
    uint8_t element;   /* and had 2 to this power of bytes for each of `count`. */
    uint16_t scales[VARYING];  /* Running means: of the logarithm of each field's code, */
    uint64_t centres[VARYING]; /* and of its miss. */
} series;

/* Series 0 has no operations, and stands before all others. */
typedef struct {
    cw_array series;
    cw_op blank;
    const cw_op *last;                /* Of all operations, */
    const cw_op *last_of[RANK_SLOTS]; /* and of each rank's, or NULL. */
    uint32_t number;                  /* The series of `last`. */
} history;

CW_INLINE uint64_t field_of(const cw_op *op, size_t field)
{
    return ((const uint64_t *)op)[varying_places[field]];
}

static inline void history_init(history *h, size_t op_count)
{
    *h = (history){.last = &h->blank};
    for (size_t i = 0; i < FIXED; i++)
        ((int64_t *)&h->blank)[fixed_places[i]] = CW_NULL;
    cw_array_reserve(&h->series, sizeof(series), op_count / USUAL_LENGTH + 1);
    series *first = CW_PUSH(&h->series, series);
    *first = (series){&h->blank, &h->blank, .form = ((1 << VARYING) - 1) << FORM_SHIFT};
    first->centres[SEQ] = first->centres[POSITION] = 1 << CENTRE_BITS;
}

CW_INLINE series *series_at(const history *h, size_t number)
{
    return CW_AT(&h->series, series, number);
}

/* Not cw_op_is_paired(), which may learn of more types. */
static inline bool is_message(const cw_op *op)
{
    cw_op_type type = cw_op_type_of(op->type);
    return type == CW_SEND || type == CW_RECV;
}

/* For two of one rank. */
static inline bool shares_numbers(const cw_op *a, const cw_op *b)
{
    if (a->group != b->group || a->space != b->space)
        return false;
    if (a->type == b->type && a->peer == b->peer)
        return true;
    return a->space != CW_SPACE_FUNCTION && !is_message(a) && !is_message(b);
}

/* Only the fixed fields of `op` count. */
CW_INLINE uint32_t add_series(history *h, uint32_t model, uint32_t form, const cw_op *op)
{
    uint32_t number = (uint32_t)h->series.count;
    series *added = CW_PUSH(&h->series, series);
    *added = *series_at(h, model);
    if ((added->form ^ form) & (OVERLAPS | COARSE)) {
        added->lively &= ~(uint32_t)TIMES;
        added->centres[START] = added->centres[END] = 0;
    }
    if ((added->form ^ form) & COARSE) {
        added->lively &= ~(UINT32_C(1) << ENQUEUE);
        added->centres[ENQUEUE] = 0;
    }
    added->form = form;
    added->lively &= form >> FORM_SHIFT;
    added->numbered = added->latest;
    added->kin = added->follower = number;
    for (uint32_t back = 1; back < number && back <= KIN_TRIED && added->kin == number; back++) {
        if (added[-(int)back].latest->rank != op->rank)
            break;
        if (shares_numbers(added[-(int)back].latest, op))
            added->kin = added[-(int)back].kin;
    }
    return number;
}

CW_INLINE const cw_op *op_before(const history *h, int64_t rank)
{
    const cw_op *own = h->last_of[(uint64_t)rank % RANK_SLOTS];
    return own ? own : h->last;
}

CW_INLINE void note_op(history *h, uint32_t number, const cw_op *op)
{
    series_at(h, h->number)->follower = number;
    h->number = number;
    series *s = series_at(h, number);
    s->latest = series_at(h, s->kin)->numbered = op;
    h->last = h->last_of[(uint64_t)op->rank % RANK_SLOTS] = op;
}

CW_INLINE uint64_t predict_start(bool overlaps, const cw_op *before)
{
    return (uint64_t)(overlaps ? before->start_ns : cw_or(before->end_ns, before->start_ns));
}

CW_INLINE uint64_t predict_end(bool overlaps, const cw_op *op, const cw_op *before)
{
    return (uint64_t)(overlaps ? before->end_ns : op->start_ns);
}

CW_INLINE uint64_t length_of(const cw_op *op)
{
    return field_of(op, END) - field_of(op, START);
}

/* What a value exceeds this by is its *miss*, and what that exceeds its centre by, its *error*. */
CW_INLINE uint64_t predict(size_t field, const history *h, const series *s, const cw_op *op,
                           const cw_op *before)
{
    switch (field) {
    case START:
        return predict_start(s->form & OVERLAPS, before);
    case END:
        return predict_end(s->form & OVERLAPS, op, before);
    case ENQUEUE:
        return field_of(op, START);
    case SEQ:
        return field_of(series_at(h, s->kin)->numbered, SEQ);
    case ORDER:
        return field_of(series_at(h, s->kin)->numbered, ORDER) + field_of(op, SEQ) -
               field_of(series_at(h, s->kin)->numbered, SEQ);
    case STEP:
        return field_of(before->step == CW_NULL ? s->latest : before, STEP);
    case BYTES:
    case CONNECTION:
        return field_of(s->latest, field);
    case BLOCKED:
        return s->blocks ? length_of(op) : 0;
    case OUTSIDE:
        return before->outside_ns == CW_NULL ? field_of(s->latest, OUTSIDE)
                                             : field_of(before, OUTSIDE) + field_of(op, START) -
                                                   predict_start(s->form & OVERLAPS, before);
    case POSITION:
        return field_of(before->position == CW_NULL ? s->latest : before, POSITION);
    case COUNT:
        return field_of(op, BYTES) >> s->element;
    default:
        return 0;
    }
}

CW_INLINE bool is_in_units(size_t field, const series *s)
{
    return (field <= END || field == ENQUEUE) && s->form & COARSE;
}

CW_INLINE uint64_t centre_of(const series *s, size_t field)
{
    return (uint64_t)((int64_t)(s->centres[field] + (1 << CENTRE_BITS) / 2) >> CENTRE_BITS);
}

CW_INLINE unsigned order_of(const series *s, size_t field)
{
    return s->scales[field] >> SCALE_BITS;
}

/* After the code of a lively field. An outlier moves the centre no more than a usual error. */
CW_INLINE void learn(series *s, size_t field, uint64_t code)
{
    unsigned order = order_of(s, field);
    /* Without a branch, as it is a matter of chance. */
    uint64_t sign = code & 1, half = code >> 1, most = (UINT64_C(1) << order) - sign;
    s->centres[field] += (half < most ? half : most) ^ -sign;
    s->scales[field] += cw_top_bit(code) - order;
}

/* After an operation with errors in fields that were not lively. They become so, unless they only
 * show that the series had its habits wrong. Of a series' first operation, only the times do. */
CW_INLINE void learn_surprises(series *s, const cw_op *op, bool is_first, uint32_t fields,
                               const uint64_t *codes)
{
    uint8_t element = 0;
    while (op->count > 0 && op->bytes >> element > op->count)
        element++;
    bool blocks = field_of(op, BLOCKED) == length_of(op);
    fields &=
        ~((uint32_t)(element != s->element) << COUNT | (uint32_t)(blocks > s->blocks) << BLOCKED);
    s->element = element;
    s->blocks = blocks;
    if (is_first)
        fields &= TIMES;
    s->lively |= fields;
    for (; fields; fields &= fields - 1) {
        int field = __builtin_ctz(fields);
        unsigned order = cw_top_bit(codes[field] >> 1);
        bool is_far = order > MOST_FIRST_ORDER;
        s->scales[field] = (uint16_t)((is_far ? USUAL_ORDER : order) << SCALE_BITS);
        s->centres[field] += is_far ? 0 : (uint64_t)cw_unzigzag(codes[field]) << (CENTRE_BITS - 1);
    }
}
