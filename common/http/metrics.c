#include "common/http/metrics.h"

cw_error *cw_http_write_metrics(cw_http_request *request, cw_exposition *exposition)
{
    cw_array text = {0};
    cw_exposition_write(exposition, &text);
    cw_exposition_free(exposition);
    cw_http_set_type(request, CW_EXPOSITION_TYPE);
    cw_error *error = cw_http_write(request, text.items, text.count);
    cw_array_free(&text);
    return error;
}
