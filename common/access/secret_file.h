/* Small files that hold tokens, keys and certificates. No error quotes their content. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum {
    CW_MAX_SECRET_FILE_SIZE = 4 << 20,
    CW_MIN_TOKEN_SIZE = 16,
    CW_MAX_TOKEN_SIZE = 4096,
};

/* The text of a regular file, without a byte order mark. Links are followed afresh each time, which
 * is how a Kubernetes Secret changes. The caller releases it with cw_secret_free(). */
CW_MUST_USE cw_error *cw_secret_read(const char *path, char **text);

/* The same for a file that holds one token, and perhaps white space round it. */
CW_MUST_USE cw_error *cw_token_read(const char *path, char **token);

/* Fails unless it is long enough to be hard to guess, and can travel in a header. */
CW_MUST_USE cw_error *cw_token_check(const char *token);

/* Wipes and frees. Accepts NULL. */
void cw_secret_free(char *text);
