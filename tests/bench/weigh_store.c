/* Flushes and compacts a store that is not in use, and prints the bytes of each column family's
 * live files as a JSON object. */
#include <inttypes.h>
#include <stdio.h>

#include "storage/store.h"

static const char *const names[CW_FAMILY_COUNT] = {
    [CW_FAMILY_METADATA] = "metadata",
    [CW_FAMILY_LOG] = "log",
    [CW_FAMILY_RAW] = "chunks",
    [CW_FAMILY_MATCHES] = "matches",
    [CW_FAMILY_ROLLUPS] = "rollups",
    [CW_FAMILY_INCIDENTS] = "incidents",
    [CW_FAMILY_CHECKPOINTS] = "checkpoints",
};

static cw_error *weigh(cw_store *store)
{
    CW_TRY(cw_store_flush(store));
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        CW_TRY(cw_store_compact(store, family, NULL));
        printf("%s\"%s\": %" PRIu64, family ? ", " : "{", names[family],
               cw_store_file_size(store, family));
    }
    puts("}");
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: weigh-store FOLDER\n", stderr);
        return 2;
    }
    cw_store *store = NULL;
    cw_error *error = cw_store_open(argv[1], &store);
    if (!error)
        error = weigh(store);
    cw_store_close(store);
    if (!error)
        return 0;
    fprintf(stderr, "weigh-store: %s\n", error->message);
    cw_error_free(error);
    return 1;
}
