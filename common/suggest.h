/* "Did you mean" lists for a name that is not known. */
#pragma once

#include <stddef.h>

/* Returns "did you mean 'a' or 'b'?" for the names close to `wanted`, else "known: 'a', 'b'" with
 * the first few, else "there are none". The caller frees it. */
char *cw_suggest(const char *wanted, const char *const *names, size_t count);
