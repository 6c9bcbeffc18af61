/* Whatever a spool file holds, reading it ends, and what is appended afterwards comes back. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "agent/spool.h"
#include "common/memory.h"
#include "tests/fuzz/tools.h"

enum {
    SPOOL_SIZE = 1 << 24
};

static void read_back(cw_spool_lane *lane, size_t size)
{
    char mark[] = "appended after the damage";
    cw_fuzz_ok(cw_spool_append(lane, &(cw_array){mark, sizeof mark}, false));
    cw_array entry = {0};
    bool ends_with_mark = false;
    for (size_t total = 0; cw_spool_read(lane, &entry);) {
        total += entry.count;
        REQUIRE(total <= size + sizeof mark);
        ends_with_mark = entry.count == sizeof mark && memcmp(entry.items, mark, sizeof mark) == 0;
    }
    REQUIRE(ends_with_mark);
    while (cw_spool_release(lane))
        continue;
    REQUIRE(cw_spool_backlog(lane) == 0);
    cw_array_free(&entry);
}

void cw_fuzz_spool(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    char *folder = cw_fuzz_folder("spool"), *path = cw_format("%s/0000000000000001.spool", folder);
    cw_fuzz_write(path, "wb", data, size);
    cw_spool *spool = NULL;
    cw_error *error = cw_spool_open(folder, SPOOL_SIZE, &spool);
    if (error) {
        cw_array left = {0};
        cw_fuzz_read(path, &left);
        REQUIRE(left.count == size && memcmp(left.items, data, size) == 0);
        cw_array_free(&left);
    } else {
        read_back(cw_spool_lane_at(spool, 0), size);
        cw_spool_close(spool);
    }
    cw_error_free(error);
    free(path);
    free(folder);
}

bool cw_fuzz_spool_seed(size_t index, cw_array *bytes)
{
    char *folder = cw_fuzz_folder("spool"), *pattern = cw_format("%s/*.spool", folder);
    cw_spool *spool;
    cw_fuzz_ok(cw_spool_open(folder, SPOOL_SIZE, &spool));
    cw_array entry = {0};
    for (size_t i = 0; i <= 3 * index; i++) {
        cw_fuzz_noise(i, 9, &entry);
        cw_fuzz_ok(cw_spool_append(cw_spool_lane_at(spool, 0), &entry, false));
    }
    glob_t found;
    REQUIRE(glob(pattern, 0, NULL, &found) == 0);
    cw_fuzz_read(found.gl_pathv[0], bytes);
    globfree(&found);
    cw_spool_close(spool);
    cw_array_free(&entry);
    free(pattern);
    free(folder);
    return index < 3;
}
