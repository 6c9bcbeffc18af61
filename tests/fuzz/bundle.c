#include "tests/fuzz/bundle.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "tests/fuzz/tools.h"

#define MARK "\n@@ "

/* Tables and their rows, and nothing that could run for long or reach another file. */
static int authorise(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    (void)context, (void)first, (void)second, (void)database, (void)trigger;
    return action == SQLITE_CREATE_TABLE || action == SQLITE_INSERT || action == SQLITE_UPDATE ||
                   action == SQLITE_READ
               ? SQLITE_OK
               : SQLITE_DENY;
}

static void write_database(const char *path, const uint8_t *data, size_t size)
{
    sqlite3 *database;
    if (sqlite3_open(path, &database) == SQLITE_OK) {
        sqlite3_exec(database, "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN", 0, 0, 0);
        sqlite3_set_authorizer(database, authorise, NULL);
        char *text = cw_format("%.*s", (int)size, (const char *)data);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            sqlite3_exec(database, line, NULL, NULL, NULL);
        free(text);
        sqlite3_set_authorizer(database, NULL, NULL);
        sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    }
    sqlite3_close(database);
}

/* A name may be taken by a folder, or be too long. Then the file is left out. */
static void write_file(const char *folder, const char *name, const uint8_t *data, size_t size)
{
    if (strstr(name, ".."))
        return;
    char *path = cw_format("%s/%s", folder, name), *suffix = strrchr(path, '.');
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file;
    if (suffix && strcmp(suffix, ".db") == 0 && size && *data == 'C') {
        write_database(path, data, size);
    } else if ((file = fopen(path, "wb"))) {
        fwrite(data, 1, size, file);
        REQUIRE(fclose(file) == 0);
    }
    free(path);
}

void cw_fuzz_unbundle(const char *folder, const char *first_name, const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    char *name = cw_strdup(first_name);
    for (bool is_first = true;; is_first = false) {
        const uint8_t *mark = memmem(data, (size_t)(end - data), MARK, strlen(MARK));
        if (!is_first || mark != data)
            write_file(folder, name, data, (size_t)((mark ? mark : end) - data));
        free(name);
        data = mark ? memchr(mark + 1, '\n', (size_t)(end - mark - 1)) : NULL;
        if (!data)
            return;
        mark += strlen(MARK);
        name = cw_format("%.*s", (int)(data++ - mark), (const char *)mark);
    }
}
