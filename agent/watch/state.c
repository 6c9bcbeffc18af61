/* The file is gzip, for its checksum. It holds the version, and then for each map the size of an
 * item, their count and their bytes. */
#include "agent/watch/state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "common/memory.h"

#define VERSION UINT64_C(1)

static bool expect(gzFile file, uint64_t expected)
{
    uint64_t number;
    return gzfread(&number, sizeof number, 1, file) == 1 && number == expected;
}

static bool read_map(gzFile file, cw_map *map)
{
    uint64_t count;
    if (!expect(file, map->item_size) || gzfread(&count, sizeof count, 1, file) != 1)
        return false;
    while (count && gzfread(cw_array_grow(&map->items, map->item_size, 1), map->item_size, 1, file))
        count--;
    return !count;
}

cw_error *cw_state_load(const char *path, cw_map *const *maps, size_t count)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return errno == ENOENT ? NULL : cw_error_errno(errno, "cannot open %s", path);
    bool is_whole = expect(file, VERSION);
    for (size_t i = 0; i < count; i++)
        is_whole = is_whole && read_map(file, maps[i]);
    int code = Z_OK;
    is_whole = is_whole && gzgetc(file) == -1;
    gzerror(file, &code);
    gzclose(file);
    is_whole = is_whole && code == Z_OK;
    for (size_t i = 0; i < count; i++) {
        maps[i]->items.count = is_whole ? maps[i]->items.count : 0;
        cw_map_reindex(maps[i]);
    }
    return is_whole ? NULL : cw_error_new(CW_CORRUPT, "%s is damaged or of another version", path);
}

static void write_number(gzFile file, uint64_t number)
{
    gzfwrite(&number, sizeof number, 1, file);
}

static bool write_file(const char *path, cw_map *const *maps, size_t count)
{
    gzFile file = gzopen(path, "wb1e");
    if (!file)
        return false;
    write_number(file, VERSION);
    for (size_t i = 0; i < count; i++) {
        write_number(file, maps[i]->item_size);
        write_number(file, maps[i]->items.count);
        gzfwrite(maps[i]->items.items, maps[i]->item_size, maps[i]->items.count, file);
    }
    int code;
    gzerror(file, &code);
    return gzclose(file) == Z_OK && code == Z_OK;
}

cw_error *cw_state_save(const char *path, cw_map *const *maps, size_t count)
{
    char *next = cw_format("%s.new", path);
    bool saved = write_file(next, maps, count) && rename(next, path) == 0;
    cw_error *error = saved ? NULL : cw_error_errno(errno, "cannot write %s", path);
    free(next);
    return error;
}
