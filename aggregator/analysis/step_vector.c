#include "aggregator/analysis/step_vector.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "proto/bits.h"
#include "proto/varint.h"

#define AT(member) (offsetof(cw_activity, member) / sizeof(int64_t))

enum {
    FIELDS = sizeof(cw_activity) / sizeof(int64_t),
    /* Two more places in `latest`, which never change. */
    ZERO = FIELDS,
    MINUS_ONE,
    PLACES,
};

enum {
    FETCHED_AHEAD = 2 /* Vectors. */
};

/* The latest known value of each field. The arithmetic wraps, so any values come back exactly. */
typedef struct {
    uint64_t of[PLACES];
} latest;

/* A field is expected to be one place of `latest` less another. Fields before it have this row's
 * values by then. Those not listed are expected to stay as they were. */
static const struct {
    uint8_t plus, minus;
} expectations[FIELDS] = {
    [AT(step)] = {AT(step), MINUS_ONE},
    [AT(first_ns)] = {AT(last_ns), ZERO},
    [AT(last_ns)] = {AT(first_ns), ZERO},
    [AT(mark_start_ns)] = {AT(first_ns), ZERO},
    [AT(mark_end_ns)] = {AT(last_ns), ZERO},
    [AT(elapsed_ns)] = {AT(communication_ns), ZERO},
    [AT(wait_ns)] = {AT(elapsed_ns), AT(transit_ns)},
};

CW_INLINE uint64_t expected(const latest *values, size_t field)
{
    return expectations[field].minus
               ? values->of[expectations[field].plus] - values->of[expectations[field].minus]
               : values->of[field];
}

/* A bit for each field. */
typedef struct {
    int64_t known;
    int64_t stated; /* Those that are not as expected. */
} shape;

_Static_assert(FIELDS < 64, "a shape has a bit for each field");

/* A row gives the sizes of all its errors first. Varints would be no shorter, and each could be
 * read only after the one before. */
enum {
    SIZE_BITS = 3, /* For one less than the size. */
    MOST_SIZES_SIZE = (FIELDS * SIZE_BITS + 7) / 8,
    MOST_ROW_SIZE = MOST_SIZES_SIZE + (FIELDS + 1) * sizeof(uint64_t),
};

static size_t sizes_size(shape of)
{
    return ((size_t)__builtin_popcountll((uint64_t)of.stated) * SIZE_BITS + 7) / 8;
}

CW_INLINE uint64_t word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static const latest nothing_yet = {.of[MINUS_ONE] = UINT64_MAX};

/* Each rank starts from here, so its first row is expected to be like the model. */
static latest before(latest model)
{
    model.of[AT(step)]--;
    model.of[AT(last_ns)] = model.of[AT(first_ns)];
    return model;
}

CW_TUNED static void put_row(const cw_activity *activity, latest *values, cw_map *shapes,
                             cw_array *bytes)
{
    const int64_t *row = (const int64_t *)activity;
    uint8_t sizes[MOST_SIZES_SIZE + CW_BITS_SLACK], errors[MOST_ROW_SIZE], *end = errors;
    cw_bit_writer out = {sizes};
    shape own = {0};
#pragma GCC unroll 64
    for (size_t f = 0; f < FIELDS; f++) {
        if (row[f] == CW_NULL || f == AT(rank))
            continue;
        uint64_t error = (uint64_t)row[f] - expected(values, f);
        values->of[f] = (uint64_t)row[f];
        own.known |= INT64_C(1) << f;
        if (error) {
            own.stated |= INT64_C(1) << f;
            uint64_t code = cw_zigzag((int64_t)error), word = htole64(code);
            unsigned less_one = cw_top_bit(code) / 8;
            cw_put_bits(&out, less_one, SIZE_BITS);
            memcpy(end, &word, sizeof word);
            end += less_one + 1;
        }
    }
    const shape *listed = cw_map_insert(shapes, &own, NULL);
    cw_put_varint(bytes, (uint64_t)(listed - CW_AT(&shapes->items, shape, 0)));
    cw_array_append(bytes, sizes, sizes_size(own));
    cw_array_append(bytes, errors, (size_t)(end - errors));
}

static int by_step(const void *left, const void *right)
{
    return cw_compare((*(const cw_activity *const *)left)->step,
                      (*(const cw_activity *const *)right)->step);
}

/* `rows` holds pointers, and is freed. */
static void put_rank(cw_array *rows, latest values, cw_map *shapes, cw_array *bytes)
{
    cw_array own = {0};
    CW_EACH (const cw_activity *, row, rows)
        put_row(*row, &values, shapes, &own);
    cw_put_bytes(bytes, own.items, own.count);
    cw_array_free(&own);
    cw_array_free(rows);
}

void cw_step_vector_encode(const cw_array *rows, cw_array *bytes)
{
    if (!rows->count)
        return;
    cw_array of_rank[CW_BAND_RANKS] = {0}, body = {0};
    uint32_t ranks = 0;
    CW_EACH (const cw_activity, row, rows) {
        *CW_PUSH(&of_rank[row->rank % CW_BAND_RANKS], const cw_activity *) = row;
        ranks |= UINT32_C(1) << row->rank % CW_BAND_RANKS;
    }
    for (size_t place = 0; place < CW_BAND_RANKS; place++)
        cw_array_sort(&of_rank[place], sizeof(const cw_activity *), by_step);

    cw_map shapes = CW_MAP(shape, 2);
    latest model = nothing_yet;
    put_row(*CW_AT(&of_rank[__builtin_ctz(ranks)], const cw_activity *, 0), &model, &shapes, &body);
    cw_put_varint(&body, ranks);
    for (size_t place = 0; place < CW_BAND_RANKS; place++) {
        if (of_rank[place].count)
            put_rank(&of_rank[place], before(model), &shapes, &body);
    }
    cw_put_varint(bytes, shapes.items.count);
    CW_EACH (const shape, each, &shapes.items) {
        cw_put_varint(bytes, (uint64_t)each->known);
        cw_put_varint(bytes, (uint64_t)each->stated);
    }
    cw_array_append(bytes, body.items, body.count);
    cw_array_free(&body);
    cw_map_free(&shapes);
}

typedef struct {
    latest start; /* For each rank. */
    size_t first_shape, shape_count;
    struct {
        size_t offset, size;
    } of_rank[CW_BAND_RANKS]; /* In the vectors' bytes. */
} head;

/* Leaves the rank unknown. It may read MOST_ROW_SIZE bytes past the cursor's end. */
CW_INLINE void get_row(cw_cursor *cursor, const shape *shapes, size_t shape_count, latest *values,
                       int64_t *row)
{
    uint64_t index = cw_get_varint(cursor);
    cursor->failed |= index >= shape_count;
    shape own = cursor->failed ? (shape){0} : shapes[index];
    const uint8_t *sizes = cursor->at, *at = sizes + sizes_size(own);
    size_t bit = 0;
    /* Unrolled, each field's expectation is a constant, and its branches are its own. */
#pragma GCC unroll 64
    for (size_t f = 0; f < FIELDS; f++) {
        row[f] = CW_NULL;
        if (!(own.known >> f & 1))
            continue;
        uint64_t value = expected(values, f);
        if (own.stated >> f & 1) {
            size_t less_one = cw_low_bits(word_at(sizes + bit / 8) >> bit % 8, SIZE_BITS);
            value += (uint64_t)cw_unzigzag(word_at(at) & UINT64_MAX >> (56 - 8 * less_one));
            at += less_one + 1;
            bit += SIZE_BITS;
        }
        row[f] = (int64_t)(values->of[f] = value);
    }
    cw_get_span(cursor, (uint64_t)(at - sizes));
}

static cw_error *damaged(void)
{
    return cw_error_new(CW_CORRUPT, "damaged vector of steps");
}

cw_error *cw_step_vectors_add(cw_step_vectors *vectors, const void *data, size_t size)
{
    if (!size)
        return NULL;
    cw_array_reserve(&vectors->bytes, 1, size + MOST_ROW_SIZE);
    uint8_t *copy = CW_AT(&vectors->bytes, uint8_t, vectors->bytes.count);
    memset(mempcpy(copy, data, size), 0, MOST_ROW_SIZE);
    cw_cursor cursor = cw_cursor_over(copy, size);
    head added = {.start = nothing_yet, .first_shape = vectors->shapes.count};
    for (uint64_t count = cw_get_varint(&cursor); added.shape_count < count && !cursor.failed;
         added.shape_count++) {
        shape *each = CW_PUSH(&vectors->shapes, shape);
        each->known = (int64_t)cw_get_varint(&cursor);
        each->stated = (int64_t)cw_low_bits(cw_get_varint(&cursor), FIELDS);
    }
    int64_t model[FIELDS];
    get_row(&cursor, CW_AT(&vectors->shapes, shape, added.first_shape), added.shape_count,
            &added.start, model);
    added.start = before(added.start);
    uint64_t ranks = cw_get_varint(&cursor);
    for (size_t place = 0; place < CW_BAND_RANKS; place++) {
        if (!(ranks >> place & 1))
            continue;
        cw_cursor rows = cw_get_bytes(&cursor);
        added.of_rank[place].offset = vectors->bytes.count + (size_t)(rows.at - copy);
        added.of_rank[place].size = cw_cursor_left(&rows);
    }
    if (cursor.failed)
        return damaged();
    vectors->bytes.count += size;
    *CW_PUSH(&vectors->heads, head) = added;
    return NULL;
}

static void fetch(const cw_step_vectors *vectors, const head *vector, size_t place)
{
    const char *rows = CW_AT(&vectors->bytes, char, vector->of_rank[place].offset);
    cw_prefetch(rows, vector->of_rank[place].size);
}

CW_TUNED cw_error *cw_step_vectors_read(const cw_step_vectors *vectors, int64_t rank,
                                        const cw_filter *filter, cw_array *rows)
{
    size_t place = (size_t)(rank % CW_BAND_RANKS);
    CW_EACH (const head, vector, &vectors->heads) {
        cw_cursor cursor =
            cw_cursor_over(CW_AT(&vectors->bytes, uint8_t, vector->of_rank[place].offset),
                           vector->of_rank[place].size);
        /* A rank's rows lie too far apart for the processor to foresee. */
        if (vector_end - vector > FETCHED_AHEAD)
            fetch(vectors, vector + FETCHED_AHEAD, place);
        const shape *shapes = CW_AT(&vectors->shapes, shape, vector->first_shape);
        latest values = vector->start;
        while (cw_cursor_left(&cursor)) {
            cw_activity *row = CW_PUSH(rows, cw_activity);
            get_row(&cursor, shapes, vector->shape_count, &values, (int64_t *)row);
            row->rank = rank;
            if (!cw_filter_takes_step(filter, row->step)) {
                rows->count--;
            } else if (rows->count > 1 && row[-1].step == row->step && row[-1].rank == rank) {
                cw_row_fold(&cw_activity_schema, row - 1, row);
                rows->count--;
            }
            if (cursor.failed)
                return damaged();
        }
    }
    return NULL;
}

void cw_step_vectors_free(cw_step_vectors *vectors)
{
    cw_array_free(&vectors->bytes);
    cw_array_free(&vectors->shapes);
    cw_array_free(&vectors->heads);
}

/* False if a row has to come before the one that it follows. */
static bool fold_neighbours(cw_array *rows)
{
    cw_activity *all = rows->items;
    bool is_in_order = true;
    size_t kept = rows->count > 0;
    for (size_t i = 1; i < rows->count; i++) {
        if (all[i].step == all[kept - 1].step) {
            cw_row_fold(&cw_activity_schema, &all[kept - 1], &all[i]);
        } else if (kept > 1 && all[i].step == all[kept - 2].step) {
            /* An operation has ended in the window after that in which the next step began. */
            cw_row_fold(&cw_activity_schema, &all[kept - 2], &all[i]);
        } else {
            is_in_order &= all[i].step > all[kept - 1].step;
            if (kept++ != i)
                all[kept - 1] = all[i];
        }
    }
    rows->count = kept;
    return is_in_order;
}

void cw_fold_steps(cw_array *rows)
{
    if (fold_neighbours(rows))
        return;
    cw_array_sort(rows, sizeof(cw_activity), cw_by_integer);
    fold_neighbours(rows);
}
