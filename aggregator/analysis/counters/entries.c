#include "aggregator/analysis/counters/entries.h"

#include <string.h>

#include "common/memory.h"

#define NO_DATA "No data collected"

enum {
    BYTES,
    TIME,
    DELAY,
    PARTS,
};

static const char *const part_endings[PARTS] = {"-bytes", "-time", "-stream-delay"};

typedef struct {
    cw_symbol label;
    const cw_statistic *parts[PARTS];
} throughput;

/* Two decimals, unless both are zero. */
static cw_phrase with_unit(double number, const char *unit)
{
    cw_phrase digits = cw_phrase_of("%.2f", number);
    char *point = strchr(digits.text, '.');
    if (point && strcmp(point, ".00") == 0)
        *point = '\0';
    return isnan(number) ? cw_phrase_of("-") : cw_phrase_of("%s %s", digits.text, unit);
}

cw_phrase cw_binary_size_phrase(double bytes)
{
    static const char *const units[] = {"B",   "KiB", "MiB", "GiB", "TiB",
                                        "PiB", "EiB", "ZiB", "YiB"};
    size_t unit = 0;
    for (; isfinite(bytes) && fabs(bytes) >= 1024 && unit + 1 < CW_COUNT(units); unit++)
        bytes /= 1024;
    return with_unit(bytes, units[unit]);
}

cw_phrase cw_seconds_phrase(double seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"d", 86400}, {"h", 3600},  {"min", 60}, {"s", 1},
                 {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}};
    for (size_t i = 0; i < CW_COUNT(units) && isfinite(seconds); i++) {
        if (fabs(seconds) >= units[i].seconds)
            return with_unit(seconds / units[i].seconds, units[i].name);
    }
    return with_unit(seconds, "s");
}

static bool is_scaled(cw_symbol unit)
{
    return unit == cw_symbol_of("bytes") || unit == cw_symbol_of("seconds");
}

cw_phrase cw_figure_phrase(double figure, cw_symbol unit, const cw_symbols *symbols)
{
    if (unit == cw_symbol_of("seconds"))
        return cw_seconds_phrase(figure);
    if (is_scaled(unit) || isnan(figure))
        return cw_binary_size_phrase(figure);
    return unit == CW_NULL ? cw_phrase_of("%g", figure)
                           : cw_phrase_of("%g %.32s", figure, cw_symbols_text(symbols, unit));
}

static cw_phrase count_phrase(int64_t count)
{
    return count == CW_NULL ? cw_phrase_of("-") : cw_phrase_of("%ld", (long)count);
}

static cw_phrase scope_phrase(const cw_amount *amount)
{
    double peak = amount->peak_bytes == CW_NULL ? NAN : (double)amount->peak_bytes;
    double global = amount->global_peak_bytes == CW_NULL ? NAN : (double)amount->global_peak_bytes;
    return cw_phrase_of("%8s%12s%12s%12s%12s", count_phrase(amount->count).text,
                        cw_binary_size_phrase(peak).text, cw_binary_size_phrase(global).text,
                        cw_binary_size_phrase(amount->sum).text,
                        cw_binary_size_phrase(amount->max).text);
}

static cw_phrase plain_phrase(const cw_amount *amount, cw_phrase sum)
{
    return amount->count > 1 || (isnan(amount->sum) && amount->count != CW_NULL)
               ? cw_phrase_of("%s (count %ld)", sum.text, (long)amount->count)
               : sum;
}

cw_phrase cw_statistic_phrase(const cw_statistic *statistic, const cw_symbols *symbols)
{
    const cw_amount *amount = &statistic->amount;
    if (statistic->is_scope)
        return scope_phrase(amount);
    if (cw_amount_is_empty(amount))
        return cw_phrase_of(NO_DATA);
    cw_phrase sum = cw_figure_phrase(amount->sum, statistic->unit, symbols);
    cw_phrase mean = cw_figure_phrase(cw_amount_mean(amount), statistic->unit, symbols);
    cw_phrase count = count_phrase(amount->count);
    if (statistic->style == CW_STYLE_HIT_RATE)
        return cw_phrase_of("%s/%s (hits/lookups)", sum.text, count.text);
    if (statistic->style == CW_STYLE_GAUGE) {
        cw_phrase max = cw_figure_phrase(amount->max, statistic->unit, symbols);
        return statistic->unit == cw_symbol_of("bytes")
                   ? cw_phrase_of("max %s | avg %s | count %s", max.text, mean.text, count.text)
                   : cw_phrase_of("max %s | avg %s (%s samples)", max.text, mean.text, count.text);
    }
    if (!is_scaled(statistic->unit))
        return plain_phrase(amount, sum);
    return amount->count > 1 || !isnan(amount->stated_mean)
               ? cw_phrase_of("%s | avg %s", sum.text, mean.text)
               : sum;
}

/* A live snapshot may have counted bytes whose time is not yet known, so the counts may differ. */
static cw_phrase throughput_phrase(const throughput *of)
{
    double bytes = of->parts[BYTES]->amount.sum, seconds = of->parts[TIME]->amount.sum;
    return cw_phrase_of("%s | %s | %s/s | avg-stream-delay %s", cw_binary_size_phrase(bytes).text,
                        cw_seconds_phrase(seconds).text,
                        cw_binary_size_phrase(seconds > 0 ? bytes / seconds : NAN).text,
                        cw_seconds_phrase(cw_amount_mean(&of->parts[DELAY]->amount)).text);
}

static cw_phrase with_rate(cw_phrase text, const cw_statistic *statistic, const cw_symbols *symbols)
{
    bool counts_samples = statistic->style == CW_STYLE_GAUGE || isnan(statistic->sum_per_s);
    if (statistic->is_scope || (counts_samples && isnan(statistic->count_per_s)))
        return text;
    if (counts_samples)
        return cw_phrase_of("%s | rate %.4g samples/s", text.text, statistic->count_per_s);
    if (statistic->style == CW_STYLE_HIT_RATE)
        return cw_phrase_of("%s | rate %.4g hits/s", text.text, statistic->sum_per_s);
    return cw_phrase_of("%s | rate %s/s", text.text,
                        cw_figure_phrase(statistic->sum_per_s, statistic->unit, symbols).text);
}

/* Returns false if it is no part of a throughput. */
static bool file_part(cw_map *throughputs, const cw_statistic *statistic, cw_symbols *symbols)
{
    const char *name = cw_symbols_text(symbols, statistic->name);
    for (int part = 0; part < PARTS && statistic->style == CW_STYLE_THROUGHPUT; part++) {
        size_t length = strlen(name), ending = strlen(part_endings[part]);
        if (length > ending && strcmp(name + length - ending, part_endings[part]) == 0) {
            cw_symbol label = cw_symbols_add_bytes(symbols, name, length - ending);
            ((throughput *)cw_map_insert(throughputs, &label, NULL))->parts[part] = statistic;
            return true;
        }
    }
    return false;
}

static void add_entry(cw_array *entries, const cw_symbols *symbols, cw_symbol label,
                      const cw_statistic *statistic, cw_phrase text)
{
    *CW_PUSH(entries, cw_entry) = (cw_entry){cw_symbols_text(symbols, label), statistic, text};
}

/* As the library does: one that lacks a part has no data, and its parts are bare numbers. */
static void add_throughput(cw_array *entries, const cw_symbols *symbols, const throughput *of)
{
    if (of->parts[BYTES] && of->parts[TIME] && of->parts[DELAY]) {
        add_entry(entries, symbols, of->label, of->parts[BYTES], throughput_phrase(of));
        return;
    }
    add_entry(entries, symbols, of->label, NULL, cw_phrase_of(NO_DATA));
    for (int part = 0; part < PARTS; part++) {
        const cw_statistic *lone = of->parts[part];
        if (lone && !cw_amount_is_empty(&lone->amount))
            add_entry(
                entries, symbols, lone->name, lone,
                plain_phrase(&lone->amount, cw_figure_phrase(lone->amount.sum, CW_NULL, symbols)));
    }
}

static int by_place(const void *left, const void *right)
{
    const cw_entry *a = left, *b = right;
    bool a_is_scope = a->statistic && a->statistic->is_scope;
    bool b_is_scope = b->statistic && b->statistic->is_scope;
    const int orders[] = {
        a_is_scope - b_is_scope,
        a_is_scope && b_is_scope
            ? cw_compare(b->statistic->amount.peak_bytes, a->statistic->amount.peak_bytes)
            : 0,
        strcmp(a->label, b->label),
        strcmp(a->text.text, b->text.text),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

void cw_list_entries(const cw_map *statistics, cw_symbols *symbols, bool shows_rates,
                     cw_array *entries)
{
    cw_map throughputs = CW_MAP(throughput, 1);
    CW_EACH (const cw_statistic, statistic, &statistics->items) {
        if (!file_part(&throughputs, statistic, symbols))
            add_entry(entries, symbols, statistic->name, statistic,
                      cw_statistic_phrase(statistic, symbols));
    }
    CW_EACH (const throughput, each, &throughputs.items)
        add_throughput(entries, symbols, each);
    cw_map_free(&throughputs);
    CW_EACH (cw_entry, entry, entries) {
        if (shows_rates && entry->statistic)
            entry->text = with_rate(entry->text, entry->statistic, symbols);
    }
    cw_array_sort(entries, sizeof(cw_entry), by_place);
}
