#include "common/access/grants.h"

#include <fnmatch.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

#include "common/access/secret_file.h"
#include "common/memory.h"

#define DIGEST_PREFIX "sha256:"
#define FILE_PREFIX "file:"

enum {
    KIND,
    NAME,
    RIGHTS,
    SECRET,
    MOST_WORDS,
};

static const struct {
    cw_right right;
    const char *name;
} rights[] = {{CW_RIGHT_INGEST, "ingest"}, {CW_RIGHT_READ, "read"}, {CW_RIGHT_ADMIN, "admin"}};

cw_digest cw_digest_of(const void *data, size_t size)
{
    cw_digest digest;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, digest.bytes) != 0)
        abort(); /* Only for want of memory, and a digest of zeros would match any other. */
    return digest;
}

static cw_error *parse_rights(char *list, unsigned *set)
{
    for (const char *word; (word = strsep(&list, ","));) {
        size_t i = 0;
        while (i < CW_COUNT(rights) && strcmp(word, rights[i].name) != 0)
            i++;
        if (i == CW_COUNT(rights))
            return cw_error_new(CW_FAILED,
                                "the third word must be rights, as in ingest,read,admin");
        *set |= rights[i].right;
    }
    return NULL;
}

static const char *after(const char *prefix, const char *word)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static cw_error *parse_digest(const char *hex, cw_digest *digest)
{
    size_t size = sizeof digest->bytes;
    gnutls_datum_t text = {(unsigned char *)hex, (unsigned)strlen(hex)};
    if (text.size != 2 * size || gnutls_hex_decode(&text, digest->bytes, &size) != 0)
        return cw_error_new(CW_FAILED, DIGEST_PREFIX " takes 64 hexadecimal digits");
    return NULL;
}

static void take_token_file(const char *access_path, const char *name, cw_grant *grant,
                            cw_grants *grants)
{
    const char *slash = *name == '/' ? NULL : strrchr(access_path, '/');
    char *path = cw_format("%.*s%s", slash ? (int)(slash + 1 - access_path) : 0, access_path, name);
    char *token;
    cw_error *error = cw_token_read(path, &token);
    if (error)
        grant->rights = 0;
    else
        grant->digest = cw_digest_of(token, strlen(token));
    if (grants->omission)
        cw_error_free(error);
    else
        grants->omission = error;
    cw_secret_free(token);
    free(path);
}

static cw_error *parse_secret(const char *path, const char *word, cw_grant *grant,
                              cw_grants *grants)
{
    if (after(DIGEST_PREFIX, word))
        return parse_digest(after(DIGEST_PREFIX, word), &grant->digest);
    if (after(FILE_PREFIX, word)) {
        take_token_file(path, after(FILE_PREFIX, word), grant, grants);
        return NULL;
    }
    grant->digest = cw_digest_of(word, strlen(word));
    return cw_token_check(word);
}

static cw_error *parse_line(const char *path, char *line, cw_grants *grants)
{
    char *words[MOST_WORDS + 1];
    size_t count = 0;
    for (char *word; count <= MOST_WORDS && (word = strtok_r(line, " \t", &line)) && *word != '#';)
        words[count++] = word;
    if (!count)
        return NULL;
    cw_grant grant = {.is_token = count == SECRET + 1 && strcmp(words[KIND], "token") == 0};
    if (!grant.is_token && (count != RIGHTS + 1 || strcmp(words[KIND], "cert") != 0))
        return cw_error_new(CW_FAILED, "expected 'token NAME RIGHTS SECRET' or 'cert NAME RIGHTS'");
    CW_TRY(parse_rights(words[RIGHTS], &grant.rights));
    if (count > SECRET)
        CW_TRY(parse_secret(path, words[SECRET], &grant, grants));
    if (grant.rights) {
        grant.name = cw_strdup(words[NAME]);
        *CW_PUSH(&grants->all, cw_grant) = grant;
    }
    return NULL;
}

cw_error *cw_grants_read(const char *path, cw_grants *grants)
{
    *grants = (cw_grants){0};
    char *text;
    CW_TRY(cw_secret_read(path, &text));
    size_t size = strlen(text);
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    cw_error *error = NULL;
    char *rest = text;
    for (int number = 1; rest && !error; number++)
        error = cw_error_wrap(parse_line(path, strsep(&rest, "\n"), grants), "%s:%d", path, number);
    explicit_bzero(text, size);
    free(text);
    return error;
}

unsigned cw_grants_of_token(const cw_grants *grants, const cw_digest *token, const char **label)
{
    unsigned set = 0;
    CW_EACH (const cw_grant, grant, &grants->all) {
        if (grant->is_token && gnutls_memcmp(&grant->digest, token, sizeof *token) == 0) {
            set |= grant->rights;
            *label = grant->name;
        }
    }
    return set;
}

unsigned cw_grants_of_name(const cw_grants *grants, const char *name)
{
    unsigned set = 0;
    CW_EACH (const cw_grant, grant, &grants->all) {
        if (!grant->is_token && fnmatch(grant->name, name, 0) == 0)
            set |= grant->rights;
    }
    return set;
}

const char *cw_right_name(cw_right right)
{
    for (size_t i = 0; i < CW_COUNT(rights); i++) {
        if (rights[i].right == right)
            return rights[i].name;
    }
    return "unstated";
}

void cw_grants_free(cw_grants *grants)
{
    CW_EACH (cw_grant, grant, &grants->all)
        free(grant->name);
    cw_array_free(&grants->all);
    cw_error_free(grants->omission);
    grants->omission = NULL;
}
