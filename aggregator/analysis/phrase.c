#include "aggregator/analysis/phrase.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "proto/symbols.h"

cw_phrase cw_phrase_of(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *whole = cw_vformat(format, args);
    va_end(args);
    cw_phrase phrase;
    char *cut = cw_clean_text(whole, sizeof phrase.text - 1);
    snprintf(phrase.text, sizeof phrase.text, "%s", cut);
    free(cut);
    free(whole);
    return phrase;
}

/* Each unit is 1000 of the one before. */
static cw_phrase scaled_phrase(double value, const char *const *units, size_t count)
{
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return cw_phrase_of("%.*f %s", decimals, value, units[unit]);
}

cw_phrase cw_time_phrase(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scaled_phrase(ns, units, CW_COUNT(units));
}

cw_phrase cw_size_phrase(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    return scaled_phrase(bytes, units, CW_COUNT(units));
}

cw_phrase cw_duration_phrase(double ns)
{
    double minutes = ns / 60e9;
    if (minutes < 5)
        return cw_time_phrase(ns);
    return minutes < 120 ? cw_phrase_of("%.0f min", minutes) : cw_phrase_of("%.1f h", minutes / 60);
}
