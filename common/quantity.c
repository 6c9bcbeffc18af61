#include "common/quantity.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"

#define LARGEST 4.6e18 /* Two such values can be added in an int64_t. */

/* Returns the unit that follows a decimal number, or NULL if there is no such number. */
static const char *take_amount(const char *text, double *amount)
{
    char *end;
    *amount = strtod(text, &end);
    bool is_decimal =
        end > text && !strchr("+-e", *text) && end <= text + strspn(text, "0123456789.e+-");
    return is_decimal ? end + (*end == ' ') : NULL;
}

cw_error *cw_parse_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "kmgtp";
    double size;
    const char *unit = take_amount(text, &size);
    const char *prefix = unit && *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    if (prefix) {
        bool is_binary = *++unit == 'i';
        unit += is_binary;
        for (const char *step = prefixes; step <= prefix; step++)
            size *= is_binary ? 1024 : 1000;
    }
    if (!unit || (*unit && strcasecmp(unit, "B") != 0) || size > LARGEST)
        return cw_error_new(CW_USAGE, "'%s' is not a size, such as 500MB or 2GiB", text);
    *bytes = (int64_t)size;
    return NULL;
}

cw_error *cw_parse_duration(const char *text, int64_t *duration_ns)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"ms", 0.001}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},   {"d", 86400}};
    double amount;
    const char *unit = take_amount(text, &amount);
    for (size_t i = 0; unit && i < CW_COUNT(units); i++) {
        double ns = amount * units[i].seconds * 1e9;
        if (strcmp(unit, units[i].name) == 0 && ns <= LARGEST) {
            *duration_ns = (int64_t)ns;
            return NULL;
        }
    }
    return cw_error_new(CW_USAGE, "'%s' is not a length of time, such as 30s, 10m, 12h or 90d",
                        text);
}
