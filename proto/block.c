#include "proto/block.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/speed.h"
#include "proto/column.h"
#include "proto/compress.h"
#include "proto/gaps.h"
#include "proto/series.h"

enum {
    FORMAT_VERSION = 1,
    STORED = 0,
    ZSTD = 1,
    SMALLEST_COMPRESSED = 512,
    /* zstd takes microseconds to start on a block, which for a second's events of one rank is more
     * than all the rest of its way costs. */
    SMALLEST_COMPRESSED_IN_TRANSIT = 4096,
    SMALL_BLOCK = 1000,
    MAX_TABLES = 16,
    /* Rows are cut into sections this long, so that turning them to columns stays in the cache. */
    SECTION_ROWS = 2048,
    MAX_FIELDS = 64,
    FEW_TEXTS = 256,
    SERIES_TAG = 0, /* In place of a column's: all the section's rows are here. */
    FEWEST_IN_SERIES = 8,
    GAPS_TAG = 63, /* In place of the column of starts. */
};

/* Moves values between their own and their distance from their base. The arithmetic
 * wraps, and steps once more if it lands on CW_NULL, so it is exact both ways for any values. */
static void shift_by_bases(int64_t *values, const int64_t *bases, size_t stride, size_t count,
                           int sign)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] == CW_NULL || bases[i * stride] == CW_NULL)
            continue;
        uint64_t shift = (uint64_t)bases[i * stride] * (uint64_t)sign;
        uint64_t shifted = (uint64_t)values[i] + shift;
        values[i] = (int64_t)((int64_t)shifted == CW_NULL ? shifted + shift : shifted);
    }
}

typedef struct {
    cw_coding coding;
    bool makes_series;
    size_t series_size; /* Of all so far, which zstd could not shorten. */
    cw_map used;        /* Symbols in the order of their numbers in this block. */
    cw_array sections, section, column;
    int64_t values[SECTION_ROWS];
} encoder;

static void number_symbols(encoder *e, size_t count)
{
    cw_symbol last = CW_NULL;
    int64_t number = CW_NULL;
    for (size_t i = 0; i < count; i++) {
        if (e->values[i] != last) {
            last = e->values[i];
            number = CW_NULL;
            if (last != CW_NULL) {
                const cw_symbol *entry = cw_map_insert(&e->used, &last, NULL);
                number = entry - (const cw_symbol *)e->used.items.items;
            }
        }
        e->values[i] = number;
    }
}

static void encode_gaps(encoder *e, const cw_schema *schema, const int64_t *rows, size_t count)
{
    cw_gaps_measure(schema, rows, count, e->values);
    e->column.count = 0;
    cw_put_signed(&e->column, rows[CW_START_PLACE]);
    cw_column_encode(e->values, count, e->coding, &e->column);
    cw_put_varint(&e->section, GAPS_TAG);
    cw_put_bytes(&e->section, e->column.items, e->column.count);
}

CW_TUNED static void encode_columns(encoder *e, const cw_schema *schema, const int64_t *rows,
                                    size_t count)
{
    size_t stride = schema->field_count;
    /* Most columns are constant, and one pass along the rows finds them all. */
    int64_t varies[MAX_FIELDS] = {0};
    assert(stride <= MAX_FIELDS);
    for (const int64_t *row = rows; row < rows + count * stride; row += stride) {
        for (size_t f = 0; f < stride; f++)
            varies[f] |= row[f] ^ rows[f];
    }
    bool takes_gaps = e->coding == CW_DENSE && cw_gaps_would_repay(schema, rows, count);
    for (size_t f = 0; f < stride; f++) {
        const cw_field *field = &schema->fields[f];
        if (takes_gaps && f == CW_START_PLACE) {
            encode_gaps(e, schema, rows, count);
            continue;
        }
        if (!varies[f] && rows[f] == CW_NULL)
            continue;
        size_t taken = varies[f] || field->base ? count : 1;
        for (size_t i = 0; i < taken; i++)
            e->values[i] = rows[i * stride + f];
        if (field->type == CW_FIELD_SYMBOL)
            number_symbols(e, taken);
        else if (field->base)
            shift_by_bases(e->values, rows + f - field->base, stride, taken, -1);
        e->column.count = 0;
        cw_column_encode(e->values, taken, e->coding, &e->column);
        cw_put_varint(&e->section, field->tag);
        cw_put_bytes(&e->section, e->column.items, e->column.count);
    }
}

static bool has_series(const cw_schema *schema)
{
    return schema == cw_kind_schema(CW_OP) || schema == cw_kind_schema(CW_STEP);
}

static bool takes_series(const encoder *e, const cw_schema *schema, const void *rows, size_t count)
{
    return e->makes_series && has_series(schema) && count >= FEWEST_IN_SERIES &&
           (schema != cw_kind_schema(CW_OP) || cw_series_would_repay(rows, count));
}

static void encode_series(encoder *e, const cw_schema *schema, const void *rows, size_t count)
{
    e->column.count = 0;
    if (schema == cw_kind_schema(CW_OP))
        cw_series_encode(rows, count, &e->used, &e->column);
    else
        cw_series_encode_marks(rows, count, &e->column);
    cw_put_varint(&e->section, SERIES_TAG);
    cw_put_bytes(&e->section, e->column.items, e->column.count);
    e->series_size += e->column.count;
}

static void encode_section(encoder *e, const cw_schema *schema, const int64_t *rows, size_t count)
{
    e->section.count = 0;
    cw_put_varint(&e->section, count);
    if (takes_series(e, schema, rows, count))
        encode_series(e, schema, rows, count);
    else
        encode_columns(e, schema, rows, count);
    cw_put_varint(&e->sections, schema->tag);
    cw_put_bytes(&e->sections, e->section.items, e->section.count);
}

static void encode_block(const cw_block_table *tables, size_t table_count,
                         const cw_symbols *symbols, cw_coding coding, bool makes_series,
                         cw_array *bytes)
{
    encoder e;
    e.coding = coding;
    e.makes_series = makes_series;
    e.series_size = 0;
    e.used = CW_MAP(cw_symbol, 1);
    e.sections = e.section = e.column = (cw_array){0};
    /* Growing by steps would be most of a small block's cost. */
    cw_array_reserve(&e.sections, 1, SMALL_BLOCK);
    cw_array_reserve(&e.section, 1, SMALL_BLOCK);
    cw_array_reserve(&e.column, 1, SMALL_BLOCK);
    for (const cw_block_table *table = tables; table < tables + table_count; table++) {
        const int64_t *rows = table->rows->items;
        for (size_t done = 0; done < table->rows->count; done += SECTION_ROWS) {
            size_t left = table->rows->count - done;
            encode_section(&e, table->schema, rows + done * table->schema->field_count,
                           left < SECTION_ROWS ? left : SECTION_ROWS);
        }
    }

    cw_array body = {0};
    cw_array_reserve(&body, 1, e.sections.count + SMALL_BLOCK / 2);
    cw_put_varint(&body, e.used.items.count);
    CW_EACH (const cw_symbol, symbol, &e.used.items) {
        const char *text = cw_symbols_text(symbols, *symbol);
        assert(text); /* Whoever puts a symbol in a row also keeps its text. */
        cw_put_bytes(&body, text, strlen(text));
    }
    cw_array_append(&body, e.sections.items, e.sections.count);

    size_t smallest = coding == CW_QUICK ? SMALLEST_COMPRESSED_IN_TRANSIT : SMALLEST_COMPRESSED;
    uint8_t header[] = {FORMAT_VERSION, body.count - e.series_size < smallest ? STORED : ZSTD};
    cw_array_append(bytes, header, sizeof header);
    if (header[1] == ZSTD)
        cw_compress(body.items, body.count, bytes);
    else
        cw_array_append(bytes, body.items, body.count);
    cw_array_free(&body);
    cw_array_free(&e.sections);
    cw_array_free(&e.section);
    cw_array_free(&e.column);
    cw_map_free(&e.used);
}

void cw_block_encode(const cw_block_table *tables, size_t table_count, const cw_symbols *symbols,
                     cw_array *bytes)
{
    encode_block(tables, table_count, symbols, CW_DENSE, false, bytes);
}

void cw_block_encode_plainly(const cw_block_table *table, const cw_symbols *symbols,
                             cw_array *bytes)
{
    encode_block(table, 1, symbols, CW_PLAIN, false, bytes);
}

typedef struct {
    cw_symbol *numbered; /* The block's symbols: `few`, or allocated. */
    size_t text_count;
    cw_symbol few[FEW_TEXTS];
    size_t rows_left;
    int64_t values[SECTION_ROWS];
} decoder;

static bool resolve_symbols(decoder *d, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (d->values[i] == CW_NULL)
            continue;
        if ((uint64_t)d->values[i] >= d->text_count)
            return false;
        d->values[i] = d->numbered[d->values[i]];
    }
    return true;
}

/* Sets `columns` of the fields that the section has, and returns a bit for each of them. Sets
 * `*first_ns` if the column of starts holds gaps. */
static uint64_t find_columns(cw_cursor *section, const cw_schema *schema, cw_cursor *columns,
                             int64_t *first_ns)
{
    uint64_t present = 0;
    /* They mostly come in the schema's order, so each search goes on from the last find. */
    for (size_t f = 0; cw_cursor_left(section) && !section->failed;) {
        uint64_t tag = cw_get_varint(section);
        cw_cursor column = cw_get_bytes(section);
        if (tag == GAPS_TAG && cw_gaps_apply_to(schema)) {
            *first_ns = cw_get_signed(&column);
            tag = schema->fields[CW_START_PLACE].tag;
        }
        for (size_t tried = 0; tried < schema->field_count; tried++) {
            if (schema->fields[f].tag == tag) {
                columns[f] = column;
                present |= UINT64_C(1) << f;
                break;
            }
            f = f + 1 < schema->field_count ? f + 1 : 0;
        }
    }
    return present;
}

static cw_error *decode_values(decoder *d, cw_cursor column, size_t count, const cw_schema *schema,
                               size_t f)
{
    const cw_field *field = &schema->fields[f];
    if (cw_column_decode(column, d->values, count) &&
        (field->type != CW_FIELD_SYMBOL || resolve_symbols(d, count)))
        return NULL;
    return cw_error_new(CW_CORRUPT, "bad column %s.%s", schema->name, field->name);
}

/* By doubling, since a few long copies are much faster than many short ones. */
static void repeat_row(void *rows, const void *row, size_t size, size_t count)
{
    enum {
        LONGEST_COPY = 8 /* In rows: the C library turns to a slower way at a few kilobytes. */
    };
    if (count)
        memcpy(rows, row, size);
    for (size_t done = 1, more; done < count; done += more) {
        more = done < LONGEST_COPY ? done : LONGEST_COPY;
        more = more < count - done ? more : count - done;
        memcpy((char *)rows + done * size, rows, more * size);
    }
}

CW_TUNED static cw_error *decode_columns(decoder *d, cw_cursor section, const cw_block_table *table,
                                         size_t count)
{
    const cw_schema *schema = table->schema;
    size_t stride = schema->field_count;
    assert(stride <= MAX_FIELDS);
    cw_cursor columns[MAX_FIELDS];
    int64_t first_ns = CW_NULL;
    uint64_t left = find_columns(&section, schema, columns, &first_ns);
    if (section.failed)
        return cw_error_new(CW_CORRUPT, "the %s table is cut short", schema->name);

    /* Every row starts as a copy of the constant columns. */
    int64_t shared[MAX_FIELDS];
    for (size_t f = 0; f < stride; f++) {
        shared[f] = CW_NULL;
        if (left >> f & 1 && cw_column_is_constant(columns[f]) && !schema->fields[f].base) {
            CW_TRY(decode_values(d, columns[f], 1, schema, f));
            shared[f] = d->values[0];
            left &= ~(UINT64_C(1) << f);
        }
    }
    int64_t *rows = cw_array_grow(table->rows, cw_row_size(schema), count);
    repeat_row(rows, shared, cw_row_size(schema), count);
    for (; left; left &= left - 1) {
        size_t f = (size_t)__builtin_ctzll(left);
        CW_TRY(decode_values(d, columns[f], count, schema, f));
        if (schema->fields[f].base)
            shift_by_bases(d->values, rows + f - schema->fields[f].base, stride, count, 1);
        for (size_t i = 0; i < count; i++)
            rows[i * stride + f] = d->values[i];
    }
    if (first_ns != CW_NULL)
        cw_gaps_line_up(schema, rows, count, first_ns);
    return NULL;
}

static cw_error *decode_section(decoder *d, cw_cursor section, const cw_block_table *table)
{
    const cw_schema *schema = table->schema;
    uint64_t count = cw_get_varint(&section);
    if (count > SECTION_ROWS || count > d->rows_left)
        return cw_error_new(CW_CORRUPT, "too many %s rows", schema->name);
    d->rows_left -= count;
    if (!cw_cursor_left(&section) || *section.at != SERIES_TAG || !has_series(schema))
        return decode_columns(d, section, table, count);
    section.at++;
    cw_cursor series = cw_get_bytes(&section);
    void *rows = cw_array_grow(table->rows, cw_row_size(schema), count);
    bool is_read =
        schema == cw_kind_schema(CW_OP)
            ? cw_series_decode(series, &(cw_array){d->numbered, d->text_count}, rows, count)
            : cw_series_decode_marks(series, rows, count);
    return is_read ? NULL : cw_error_new(CW_CORRUPT, "bad series of %s rows", schema->name);
}

static cw_error *decode_body(decoder *d, cw_cursor body, const cw_block_table *tables,
                             size_t table_count, cw_symbols *symbols)
{
    uint64_t text_count = cw_get_varint(&body);
    if (text_count / MAX_FIELDS > d->rows_left)
        return cw_error_new(CW_CORRUPT, "too many texts");
    body.failed |= text_count > cw_cursor_left(&body);
    if (text_count > FEW_TEXTS && !body.failed)
        d->numbered = cw_resize(NULL, text_count, sizeof(cw_symbol));
    while (d->text_count < text_count && !body.failed) {
        cw_cursor text = cw_get_bytes(&body);
        d->numbered[d->text_count++] =
            cw_symbols_add_bytes(symbols, (const char *)text.at, cw_cursor_left(&text));
    }
    while (cw_cursor_left(&body) && !body.failed) {
        uint64_t tag = cw_get_varint(&body);
        cw_cursor section = cw_get_bytes(&body);
        for (size_t t = 0; t < table_count && !body.failed; t++) {
            if (tables[t].schema->tag == tag)
                CW_TRY(decode_section(d, section, &tables[t]));
        }
    }
    return body.failed ? cw_error_new(CW_CORRUPT, "it is cut short") : NULL;
}

bool cw_block_is_recognised(const void *data, size_t size)
{
    const uint8_t *header = data;
    return size >= 2 && header[0] == FORMAT_VERSION && header[1] <= ZSTD;
}

cw_error *cw_block_decode(const void *data, size_t size, size_t max_rows,
                          const cw_block_table *tables, size_t table_count, cw_symbols *symbols)
{
    const uint8_t *header = data;
    if (!cw_block_is_recognised(data, size))
        return cw_error_new(CW_CORRUPT, "not a block of format %d", FORMAT_VERSION);
    assert(table_count <= MAX_TABLES);
    size_t counts_before[MAX_TABLES];
    for (size_t t = 0; t < table_count; t++)
        counts_before[t] = tables[t].rows->count;

    cw_array inflated = {0};
    cw_error *error = NULL;
    cw_cursor body = cw_cursor_over(header + 2, size - 2);
    if (header[1] == ZSTD) {
        size_t max_size = max_rows == CW_TRUSTED ? SIZE_MAX / 4 : CW_MAX_BLOCK_SIZE;
        error = cw_decompress(header + 2, size - 2, max_size, &inflated);
        body = cw_cursor_over(inflated.items, inflated.count);
    }
    decoder d;
    d.numbered = d.few;
    d.text_count = 0;
    d.rows_left = max_rows;
    if (!error)
        error = decode_body(&d, body, tables, table_count, symbols);
    for (size_t t = 0; error && t < table_count; t++)
        tables[t].rows->count = counts_before[t];
    if (d.numbered != d.few)
        free(d.numbered);
    cw_array_free(&inflated);
    return cw_error_wrap(error, "damaged block");
}

static void list_tables(cw_records *records, cw_block_table *tables)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        tables[kind] = (cw_block_table){cw_kind_schema(kind), &records->of[kind]};
}

void cw_records_encode(const cw_records *records, cw_array *bytes)
{
    cw_block_table tables[CW_KIND_COUNT];
    list_tables((cw_records *)records, tables);
    encode_block(tables, CW_KIND_COUNT, &records->symbols, CW_DENSE, true, bytes);
}

void cw_records_encode_for_transit(const cw_records *records, cw_array *bytes)
{
    cw_block_table tables[CW_KIND_COUNT];
    list_tables((cw_records *)records, tables);
    encode_block(tables, CW_KIND_COUNT, &records->symbols, CW_QUICK, true, bytes);
}

cw_error *cw_records_decode_kinds(const void *data, size_t size, size_t max_rows, unsigned kinds,
                                  cw_records *records)
{
    cw_block_table tables[CW_KIND_COUNT];
    size_t count = 0;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        if (kinds >> kind & 1)
            tables[count++] = (cw_block_table){cw_kind_schema(kind), &records->of[kind]};
    }
    return cw_block_decode(data, size, max_rows, tables, count, &records->symbols);
}

cw_error *cw_records_decode(const void *data, size_t size, size_t max_rows, cw_records *records)
{
    return cw_records_decode_kinds(data, size, max_rows, CW_ALL_KINDS, records);
}
