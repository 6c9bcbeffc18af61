#include "common/hang_after.h"

#include <stdlib.h>
#include <string.h>

#include "common/daemon.h"

#define FEWEST_SECONDS 1.0 /* Agents send a snapshot this often. */
#define MOST_SECONDS 86400.0

cw_error *cw_read_hang_after(const char *flag_value, int64_t *hang_after_ns)
{
    *hang_after_ns = 0;
    const char *text = flag_value ? flag_value : cw_daemon_setting(CW_HANG_AFTER_VARIABLE, NULL);
    if (!text)
        return NULL;
    char *unit;
    double seconds = strtod(text, &unit);
    if (!(seconds >= FEWEST_SECONDS && seconds <= MOST_SECONDS) ||
        (*unit && strcmp(unit, "s") != 0))
        return cw_error_new(CW_USAGE, "%s takes seconds from %g to %g, not '%s'",
                            flag_value ? "--hang-after" : CW_HANG_AFTER_VARIABLE, FEWEST_SECONDS,
                            MOST_SECONDS, text);
    *hang_after_ns = (int64_t)(seconds * 1e9);
    return NULL;
}
