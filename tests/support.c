#include "tests/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

void assert_ok(cw_error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

void assert_fails(cw_error *error, cw_code code, const char *words)
{
    if (!error)
        fail_msg("expected an error that says '%s'", words);
    else if (error->code != code || !strstr(error->message, words))
        fail_msg("expected code %d and '%s', got %d: %s", code, words, error->code, error->message);
    cw_error_free(error);
}

char *scratch_folder(void)
{
    const char *parent = getenv("TEST_TMPDIR");
    char *path = cw_format("%s/test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(path));
    return path;
}

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (mixed ^ mixed >> 31) % limit;
}
