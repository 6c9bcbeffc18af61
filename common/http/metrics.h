#pragma once

#include "common/exposition.h"
#include "common/http/request.h"

/* Answers with the exposition, and frees it. */
CW_MUST_USE cw_error *cw_http_write_metrics(cw_http_request *request, cw_exposition *exposition);
