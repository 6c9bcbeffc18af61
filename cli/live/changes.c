#include "cli/live/changes.h"

#include <stdlib.h>

#include "cli/render/text.h"
#include "common/clock.h"
#include "common/json_sink.h"
#include "proto/symbols.h"

typedef struct {
    cw_symbol id;
    cw_symbol blame;
    bool is_open;
    bool is_listed; /* In the listing that is being taken. */
    cw_value row;   /* A copy; null until the incident has been reported. */
} known_incident;

static known_incident outline_of(const cw_value *row)
{
    static const char *const keys[] = {"kind", "ranks", "hosts", "links"};
    cw_array text = {0};
    for (size_t i = 0; i < CW_COUNT(keys); i++)
        cw_json_append(&text, cw_field_value(row, keys[i]));
    char *blame = cw_text_finish(&text);
    known_incident outline = {cw_symbol_of(cw_field_text(row, "id")),
                              cw_symbol_of(blame),
                              cw_field_is(row, "state", "open"),
                              true,
                              {0}};
    free(blame);
    return outline;
}

cw_changes cw_changes_new(cw_change_fn *report, void *context, int64_t history_ns)
{
    return (cw_changes){report, context, history_ns, CW_MAP(known_incident, 1), false};
}

static void report(cw_changes *changes, known_incident *known, cw_change change,
                   const cw_value *row)
{
    changes->report(changes->context, change, row);
    cw_value_free(&known->row);
    known->row = cw_value_copy(row);
}

static void take_row(cw_changes *changes, const cw_value *row)
{
    known_incident now = outline_of(row);
    bool is_new;
    known_incident *known = cw_map_insert(&changes->known, &now.id, &is_new);
    bool is_news = now.is_open || cw_field_integer(row, "closed_at") >= changes->history_ns;
    bool opens = is_new ? is_news : now.is_open && !known->is_open;
    bool was_reported = known->row.type != CW_VALUE_NULL;
    if (opens)
        report(changes, known, CW_CHANGE_OPENED, row);
    else if (was_reported && known->blame != now.blame)
        report(changes, known, CW_CHANGE_REVISED, row);
    if (!now.is_open && (opens || known->is_open))
        report(changes, known, CW_CHANGE_CLOSED, row);
    now.row = known->row;
    *known = now;
}

static void withdraw_unlisted(cw_changes *changes, const cw_array *rows)
{
    CW_EACH (const cw_value, row, rows) {
        cw_symbol id = cw_symbol_of(cw_field_text(row, "id"));
        known_incident *known = cw_map_find(&changes->known, &id);
        if (known)
            known->is_listed = true;
    }
    size_t kept = 0;
    CW_EACH (known_incident, known, &changes->known.items) {
        if (known->is_listed) {
            *CW_AT(&changes->known.items, known_incident, kept++) = *known;
            continue;
        }
        if (known->row.type != CW_VALUE_NULL)
            changes->report(changes->context, CW_CHANGE_WITHDRAWN, &known->row);
        cw_value_free(&known->row);
    }
    changes->known.items.count = kept;
    cw_map_reindex(&changes->known);
}

/* A listing has the open ones first and then the newest, so it is read backwards. Withdrawals come
 * before all else: where a slow host replaces its slow ranks, the last word must be the blame. */
void cw_changes_take(cw_changes *changes, const cw_array *rows)
{
    CW_EACH (known_incident, known, &changes->known.items)
        known->is_listed = changes->is_partial;
    withdraw_unlisted(changes, rows);
    for (size_t i = rows->count; i > 0; i--)
        take_row(changes, CW_AT(rows, cw_value, i - 1));
    cw_changes_end_history(changes);
}

void cw_changes_end_history(cw_changes *changes)
{
    if (!changes->is_partial)
        changes->history_ns = CW_NULL;
    else if (changes->history_ns != CW_NULL)
        changes->history_ns = cw_min(changes->history_ns, cw_wall_ns());
}

bool cw_changes_are_in(const cw_changes *changes, const cw_array *rows)
{
    CW_EACH (const cw_value, row, rows) {
        known_incident now = outline_of(row);
        const known_incident *known = cw_map_find(&changes->known, &now.id);
        if (!known || known->is_open != now.is_open || known->blame != now.blame)
            return true;
    }
    return !changes->is_partial && rows->count != changes->known.items.count;
}

void cw_changes_free(cw_changes *changes)
{
    CW_EACH (known_incident, known, &changes->known.items)
        cw_value_free(&known->row);
    cw_map_free(&changes->known);
}

const char *cw_change_name(cw_change change)
{
    static const char *const names[] = {[CW_CHANGE_OPENED] = "opened",
                                        [CW_CHANGE_REVISED] = "revised",
                                        [CW_CHANGE_CLOSED] = "closed",
                                        [CW_CHANGE_WITHDRAWN] = "withdrawn"};
    return names[change];
}
