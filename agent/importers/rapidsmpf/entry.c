#include "agent/importers/rapidsmpf/entry.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/rapidsmpf/forms.h"
#include "common/memory.h"

#define LARGEST_COUNT 0x1p62

enum {
    MAX_PREFIX_SIZE = 512, /* With the next, it bounds the work on a line that is no entry. */
    MAX_NAME_SIZE = 1024,
    MEMORY_COLUMNS = 4, /* Releases of 2025 lack the last. */
};

static const char bytes[] = "bytes", seconds[] = "seconds";

static const struct {
    const char *word, *unit;
    double scale;
} units[] = {
    {"B", bytes, 1},        {"KiB", bytes, 0x1p10}, {"MiB", bytes, 0x1p20}, {"GiB", bytes, 0x1p30},
    {"TiB", bytes, 0x1p40}, {"PiB", bytes, 0x1p50}, {"EiB", bytes, 0x1p60}, {"ZiB", bytes, 0x1p70},
    {"YiB", bytes, 0x1p80}, {"ns", seconds, 1e-9},  {"us", seconds, 1e-6},  {"ms", seconds, 1e-3},
    {"s", seconds, 1},      {"min", seconds, 60},   {"h", seconds, 3600},   {"d", seconds, 86400},
    {"µs", seconds, 1e-6}, /* As builds of early 2026 spell it. */
};

typedef struct {
    double value;
    const char *unit; /* NULL for a plain number. */
} amount;

/* These move `*at` past blanks and what they accept. */

static bool take_word(const char **at, const char *word)
{
    const char *first = *at + strspn(*at, " \t");
    if (strncmp(first, word, strlen(word)) != 0)
        return false;
    *at = first + strlen(word);
    return true;
}

static bool take_amount(const char **at, amount *found)
{
    const char *first = *at + strspn(*at, " \t");
    char *end;
    *found = (amount){strtod(first, &end), NULL};
    if (end == first || (size_t)(end - first) > strspn(first, "0123456789.e+-"))
        return false;
    *at = end;
    for (size_t i = 0; i < CW_COUNT(units) && !found->unit; i++) {
        const char *next = end;
        if (*next == ' ' && take_word(&next, units[i].word) && strchr(" \t)", *next)) {
            *found = (amount){found->value * units[i].scale, units[i].unit};
            *at = next;
        }
    }
    return true;
}

static bool take_in(const char **at, const char *unit, double *value)
{
    amount found;
    bool is_taken = take_amount(at, &found) && found.unit == unit;
    *value = found.value + 0.0; /* Minus zero has the bits of CW_NULL. */
    return is_taken;
}

static bool take_count(const char **at, int64_t *count)
{
    double value;
    if (!take_in(at, NULL, &value) || value < 0 || value >= LARGEST_COUNT)
        return false;
    *count = (int64_t)value;
    return (double)*count == value;
}

static cw_counter *add_part(cw_report_entry *entry, const char *suffix, const char *unit,
                            cw_counter_style style)
{
    cw_entry_part *part = &entry->parts[entry->part_count++];
    *part = (cw_entry_part){suffix, unit, cw_blank_counter()};
    part->counter.style = style;
    part->counter.flags = CW_ROUNDED;
    return &part->counter;
}

/* "max 4 | avg 1.8 (27 samples)", and formerly "max 3 GiB | avg 2 GiB | count 981". */
static bool read_gauge(const char *at, cw_report_entry *entry)
{
    amount max;
    double mean;
    int64_t count;
    if (!take_amount(&at, &max) || !take_word(&at, "| avg") || !take_in(&at, max.unit, &mean))
        return false;
    entry->may_be_cut = take_word(&at, "| count");
    if (entry->may_be_cut ? !take_count(&at, &count)
                          : !take_word(&at, "(") || !take_count(&at, &count) ||
                                (!take_word(&at, "samples)") && !take_word(&at, "sample)")))
        return false;
    cw_counter *counter = add_part(entry, "", max.unit, CW_STYLE_GAUGE);
    counter->count = count;
    counter->sum_bits = cw_real_bits(mean * (double)count + 0.0);
    counter->max_bits = cw_real_bits(max.value + 0.0);
    return !*at;
}

/* After "73/". */
static bool read_hit_rate(const char *at, double hits, cw_report_entry *entry)
{
    cw_counter *counter = add_part(entry, "", NULL, CW_STYLE_HIT_RATE);
    counter->sum_bits = cw_real_bits(hits);
    return take_count(&at, &counter->count) && take_word(&at, "(hits/lookups)") && !*at;
}

/* After "2 GiB |". The rate follows from the rest, and nothing gives the count. */
static bool read_throughput(const char *at, double size, cw_report_entry *entry)
{
    double time, delay;
    if (!take_in(&at, seconds, &time) || !take_word(&at, "|"))
        return false;
    at += strcspn(at, "|");
    if (!take_word(&at, "| avg-stream-delay") || !take_in(&at, seconds, &delay))
        return false;
    add_part(entry, "-bytes", bytes, CW_STYLE_THROUGHPUT)->sum_bits = cw_real_bits(size);
    add_part(entry, "-stream-delay", seconds, CW_STYLE_THROUGHPUT)->mean_bits = cw_real_bits(delay);
    add_part(entry, "-time", seconds, CW_STYLE_THROUGHPUT)->sum_bits = cw_real_bits(time);
    return !*at;
}

/* After the total: nothing for one sample, else "(count 6)", "| avg X" or formerly "(avg X)". */
static bool read_total(const char *at, amount total, cw_report_entry *entry)
{
    cw_counter *counter = add_part(entry, "", total.unit, CW_STYLE_TOTAL);
    counter->sum_bits = cw_real_bits(total.value);
    if (!*at) {
        entry->may_be_cut = true;
        entry->is_distinctive = false;
        counter->count = 1;
        counter->max_bits = counter->sum_bits;
        return true;
    }
    if (take_word(&at, "(count")) {
        entry->is_distinctive = false;
        return take_count(&at, &counter->count) && take_word(&at, ")") && !*at;
    }
    double mean;
    bool is_old = take_word(&at, "(avg");
    if ((!is_old && !take_word(&at, "| avg")) || !take_in(&at, total.unit, &mean) ||
        (is_old && !take_word(&at, ")")) || *at)
        return false;
    entry->is_distinctive = total.unit && !is_old;
    double count = mean != 0 ? round(total.value / mean) : 0;
    counter->count = count >= 1 && count < LARGEST_COUNT ? (int64_t)count : CW_NULL;
    counter->mean_bits = cw_real_bits(mean);
    return true;
}

static bool read_value(const char *at, cw_report_entry *entry)
{
    entry->is_distinctive = true;
    if (take_word(&at, "No data collected")) {
        entry->is_distinctive = false;
        return !*at;
    }
    if (take_word(&at, "max "))
        return read_gauge(at, entry);
    amount first;
    if (!take_amount(&at, &first))
        return false;
    first.value += 0.0;
    if (!first.unit && take_word(&at, "/"))
        return read_hit_rate(at, first.value, entry);
    if (first.unit == bytes && strstr(at, "avg-stream-delay") && take_word(&at, "|"))
        return read_throughput(at, first.value, entry);
    return read_total(at, first, entry);
}

/* The dash of an entry is the last before its colon, since a logger's prefix may have some too. */
static const char *name_before(const char *line, const char *colon)
{
    for (const char *at = colon - 2; at >= line && colon - at < MAX_NAME_SIZE; at--) {
        if (at[0] == '-' && at[1] == ' ' && (at == line || at[-1] == ' ' || at[-1] == '\t'))
            return at + 2 < colon ? at + 2 : NULL;
    }
    return NULL;
}

/* No formatter prints a colon, so the last one ends the name. */
bool cw_report_entry_parse(const char *line, cw_report_entry *entry)
{
    const char *colon = strrchr(line, ':');
    bool has_value = colon && colon - line > 2 && (colon[1] == ' ' || colon[1] == '\t');
    const char *name = has_value ? name_before(line, colon) : NULL;
    if (!name)
        return false;
    *entry = (cw_report_entry){.name = {name, (size_t)(colon - name)},
                               .is_padded = colon[1] == '\t' || colon[2] == ' '};
    entry->is_readable = read_value(colon + 1, entry);
    entry->is_distinctive &= entry->is_readable;
    return true;
}

static int64_t whole_bytes(double size)
{
    return size >= 0 && size < LARGEST_COUNT ? llround(size) : CW_NULL;
}

static bool read_row(const char *at, cw_report_entry *entry)
{
    int64_t calls;
    double sizes[MEMORY_COLUMNS];
    size_t count = 0;
    if (!take_count(&at, &calls))
        return false;
    for (const char *next = at; count < MEMORY_COLUMNS && take_in(&next, bytes, &sizes[count]);
         count++)
        at = next;
    at += strspn(at, " \t");
    if (count < MEMORY_COLUMNS - 1 || !*at)
        return false;
    *entry = (cw_report_entry){{at, strlen(at)}, .is_readable = true, .may_be_cut = true};
    cw_counter *counter = add_part(entry, "", NULL, CW_STYLE_MEMORY);
    counter->count = calls;
    counter->peak_bytes = whole_bytes(sizes[0]);
    counter->global_peak_bytes = whole_bytes(sizes[1]);
    counter->sum_bits = cw_real_bits(sizes[2]);
    counter->max_bits = count == MEMORY_COLUMNS ? cw_real_bits(sizes[3]) : CW_NULL;
    return true;
}

bool cw_memory_row_parse(const char *line, cw_report_entry *entry)
{
    for (const char *at = line; *at && at - line < MAX_PREFIX_SIZE; at++) {
        bool begins_word = at == line || at[-1] == ' ' || at[-1] == '\t';
        if (begins_word && isdigit((unsigned char)*at) && read_row(at, entry))
            return true;
    }
    return false;
}
