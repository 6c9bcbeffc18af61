#include "common/http/runbook.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

#define HEADING "\n## "

extern const unsigned char cw_runbook_text[];

cw_error *cw_serve_runbook(void *context, cw_http_request *request)
{
    (void)context;
    const char *text = (const char *)cw_runbook_text, *end = NULL;
    const char *name = cw_http_path(request) + strlen(CW_RUNBOOK_PATH);
    if (*name) {
        char *heading = cw_format(HEADING "%s\n", name);
        text = strstr(text, heading);
        free(heading);
        if (!text)
            return cw_error_new(CW_NOT_FOUND, "no alert has that name; see " CW_RUNBOOK_PATH);
        end = strstr(++text, HEADING);
    }
    cw_http_set_type(request, "text/plain; charset=utf-8");
    return cw_http_write(request, text, end ? (size_t)(end - text) : strlen(text));
}
