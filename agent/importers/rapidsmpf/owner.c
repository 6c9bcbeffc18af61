#include "agent/importers/rapidsmpf/owner.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "agent/collectors/rank_variables.h"
#include "agent/importers/decimal.h"
#include "common/memory.h"
#include "proto/model.h"

#define DIGITS "0123456789"

enum {
    FOLDERS_ABOVE = 2, /* As in rank3/attempt_0/stats.json. */
    FIRST_YEAR = 2020,
    LAST_YEAR = 2040,
};

static int64_t rank_at(const char *text)
{
    int64_t rank = cw_decimal_scaled((cw_bytes){text, strspn(text, DIGITS)}, 0);
    return rank < CW_MAX_RANKS ? rank : CW_NULL;
}

/* Such as rank3 and Rank_3. */
static int64_t rank_after_word(const char *text)
{
    static const char word[] = "rank";
    if (strncasecmp(text, word, strlen(word)) != 0)
        return CW_NULL;
    text += strlen(word);
    return rank_at(text + (*text && strchr("-_.= ", *text)));
}

/* A local rank is not the one that we want. */
static int64_t rank_in_name(const char *name)
{
    static const char local[] = "local";
    for (const char *at = name; *at; at++) {
        const char *before = at > name && !isalnum((unsigned char)at[-1]) ? at - 1 : at;
        if ((size_t)(before - name) >= strlen(local) &&
            strncasecmp(before - strlen(local), local, strlen(local)) == 0)
            continue;
        if (rank_after_word(at) != CW_NULL)
            return rank_after_word(at);
    }
    return CW_NULL;
}

/* A folder must begin with it, since one like lora-rank16 holds a whole job. */
int64_t cw_rank_in_path(const char *path)
{
    int64_t rank = rank_in_name(basename(path));
    const char *end = strrchr(path, '/');
    for (int level = 0; level < FOLDERS_ABOVE && end && rank == CW_NULL; level++) {
        end = memrchr(path, '/', (size_t)(end - path));
        rank = rank_after_word(end ? end + 1 : path);
    }
    return rank;
}

/* A pipe is called /dev/fd/63 or the like, and Slurm names a job's output after its id. */
int64_t cw_number_in_name(const char *path)
{
    const char *name = basename(path), *digits = name + strcspn(name, DIGITS);
    const char *rest = digits + strspn(digits, DIGITS);
    if (strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
        strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
        strncmp(name, "slurm-", strlen("slurm-")) == 0 || rest[strcspn(rest, DIGITS)] ||
        isalpha((unsigned char)*rest))
        return CW_NULL;
    int64_t number = rank_at(digits);
    return number >= FIRST_YEAR && number <= LAST_YEAR ? CW_NULL : number;
}

int64_t cw_rank_in_environment(void)
{
    static const char *const variables[] = {CW_RANK_VARIABLES};
    for (size_t i = 0; i < CW_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value && !value[strspn(value, DIGITS)])
            return rank_at(value);
    }
    return CW_NULL;
}
