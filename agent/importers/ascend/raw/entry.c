#include "agent/importers/ascend/raw/entry.h"

#include <string.h>

#include "proto/model.h"
#include "proto/varint.h"

enum {
    NUMBERS = offsetof(cw_entry, name) / sizeof(int64_t),
    TEXTS = (sizeof(cw_entry) - offsetof(cw_entry, name)) / sizeof(const char *),
    MAX_TEXT_SIZE = 4096,
    BUDGET_SIZE = 24 << 20,
};

typedef union {
    cw_entry entry;
    struct {
        int64_t numbers[NUMBERS];
        const char *texts[TEXTS];
    };
} fields;

cw_entry cw_entry_of(cw_entry_kind kind)
{
    fields blank = {0};
    for (size_t i = 0; i < NUMBERS; i++)
        blank.numbers[i] = CW_NULL;
    blank.entry.kind = kind;
    return blank.entry;
}

bool cw_entry_set_span(cw_entry *entry, int64_t start_ns, int64_t duration_ns)
{
    entry->start_ns = start_ns;
    entry->end_ns = cw_sum(start_ns, duration_ns);
    return start_ns >= 0 && duration_ns >= 0 && entry->end_ns < CW_MAX_TIME_NS;
}

cw_sorter *cw_entry_sorter(void)
{
    return cw_sorter_new(BUDGET_SIZE);
}

/* A row is a bit for each field that is known, and then those fields. */
void cw_entry_add(cw_sorter *sorter, const cw_entry *entry)
{
    const fields all = {.entry = *entry};
    uint8_t row[sizeof(uint32_t) + (size_t)NUMBERS * CW_MAX_VARINT_SIZE +
                (size_t)TEXTS * (MAX_TEXT_SIZE + 1)];
    uint32_t known = 0;
    _Static_assert(NUMBERS + TEXTS <= 32, "a bit for each field");
    uint8_t *at = row + sizeof known;
    for (size_t i = 0; i < NUMBERS; i++) {
        if (all.numbers[i] == CW_NULL)
            continue;
        known |= 1U << i;
        at = cw_varint_write(at, cw_zigzag(all.numbers[i]));
    }
    for (size_t i = 0; i < TEXTS; i++) {
        if (!all.texts[i])
            continue;
        known |= 1U << (NUMBERS + i);
        at = mempcpy(at, all.texts[i], strnlen(all.texts[i], MAX_TEXT_SIZE));
        *at++ = '\0';
    }
    memcpy(row, &known, sizeof known);
    cw_sorter_add(sorter, (cw_sort_key){entry->start_ns, entry->kind}, row, (size_t)(at - row));
}

bool cw_entry_next(cw_sorter *sorter, cw_entry *entry)
{
    cw_sort_key key;
    cw_bytes row;
    if (!cw_sorter_next(sorter, &key, &row))
        return false;
    uint32_t known;
    memcpy(&known, row.data, sizeof known);
    cw_cursor cursor = cw_cursor_over(row.data + sizeof known, row.size - sizeof known);
    fields all = {0};
    for (size_t i = 0; i < NUMBERS; i++, known >>= 1)
        all.numbers[i] = known & 1 ? cw_get_signed(&cursor) : CW_NULL;
    const char *text = (const char *)cursor.at;
    for (size_t i = 0; known; i++, known >>= 1) {
        all.texts[i] = known & 1 ? text : NULL;
        text += known & 1 ? strlen(text) + 1 : 0;
    }
    *entry = all.entry;
    return true;
}
