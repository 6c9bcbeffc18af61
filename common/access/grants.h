/* An access file: which tokens and certificates have which rights. docs/security.md has its format.
 * Tokens are held as digests only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/access/right.h"
#include "common/array.h"
#include "common/error.h"

typedef struct {
    uint8_t bytes[32];
} cw_digest;

typedef struct {
    char *name; /* A token's label, or a pattern for a certificate's names. */
    bool is_token;
    cw_digest digest; /* Of the token. */
    unsigned rights;  /* A set of cw_right. */
} cw_grant;

typedef struct {
    cw_array all; /* Of cw_grant. */
    /* Why the first token that has a file of its own could not be had, or NULL. It grants nothing,
     * and the rest holds: removing such a file must revoke its token. */
    cw_error *omission;
} cw_grants;

/* SHA-256. */
cw_digest cw_digest_of(const void *data, size_t size);

/* Errors name the file and the line, and never quote it. `grants` must be freed even then. */
CW_MUST_USE cw_error *cw_grants_read(const char *path, cw_grants *grants);

/* Both give the rights of every grant that matches. The first also points `label` at its name, and
 * takes the same time whichever token matches, and however nearly. */
unsigned cw_grants_of_token(const cw_grants *grants, const cw_digest *token, const char **label);
unsigned cw_grants_of_name(const cw_grants *grants, const char *name);

/* As the access file spells it. */
const char *cw_right_name(cw_right right);

void cw_grants_free(cw_grants *grants);
