#include "agent/importers/database.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/importers/decimal.h"
#include "agent/importers/scratch.h"
#include "common/array.h"
#include "common/memory.h"

enum { /* See "The Database Header" in SQLite's file format. */
    HEADER_SIZE = 100,
    PAGE_SIZE_AT = 16,
    PAGE_COUNT_AT = 28,
    SMALLEST_PAGE = 512,
    LARGEST_PAGE = 65536,
};

static const char magic[] = "SQLite format 3";

struct cw_database {
    sqlite3 *sqlite;
    cw_error *damage;
};

struct cw_rows {
    cw_database *database;
    sqlite3_stmt *statement; /* NULL once there are no more. */
    const char *table;
    bool whole;
    cw_array places; /* int: each wanted column's place in the statement, or -1. */
};

typedef struct {
    uint64_t page_size;
    uint64_t size; /* That the file should have. */
} extent;

bool cw_is_database(cw_bytes head)
{
    return head.size >= sizeof magic && memcmp(head.data, magic, sizeof magic) == 0;
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return value;
}

static extent extent_of(const char *header)
{
    uint64_t page_size = big_endian(header + PAGE_SIZE_AT, 2);
    page_size = page_size < SMALLEST_PAGE ? LARGEST_PAGE : page_size;
    return (extent){page_size, page_size * big_endian(header + PAGE_COUNT_AT, 4)};
}

uint64_t cw_database_size(cw_bytes head)
{
    return head.size < HEADER_SIZE ? HEADER_SIZE : extent_of(head.data).size;
}

static bool lies_whole_at(const char *path, extent expected)
{
    struct stat status;
    if (!path || strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size < expected.size)
        return false;
    char head[sizeof magic];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool plain = read(fd, head, sizeof head) == sizeof head && !memcmp(head, magic, sizeof head);
    close(fd);
    return plain;
}

/* To count its memory, SQLite would take one lock for all threads at each allocation. */
static void configure(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static cw_error *connect_to(cw_database *database, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, "file:");
    for (const char *at = path; *at; at++)
        sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*at);
    sqlite3_str_appendall(uri, "?immutable=1");
    char *name = sqlite3_str_finish(uri);
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int status = name ? sqlite3_open_v2(name, &database->sqlite, flags, NULL) : SQLITE_NOMEM;
    sqlite3_free(name);
    if (status != SQLITE_OK)
        return cw_error_new(CW_FAILED, "cannot open the database: %s", sqlite3_errstr(status));
    /* The first lets SQLite open a file that is shorter than its header says. The others keep it
     * from running what a file defines. */
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(database->sqlite, NULL);
    return NULL;
}

/* SQLite would fill up a part of a page with zeros and read those as rows, so that is left out. */
static cw_error *copy_pages(cw_database *database, cw_input *input, extent expected, FILE *copy)
{
    uint64_t size = 0;
    cw_bytes ahead;
    while ((ahead = cw_input_peek(input, expected.page_size)).size >= expected.page_size) {
        size_t whole = ahead.size - ahead.size % expected.page_size;
        if (fwrite(ahead.data, 1, whole, copy) != whole)
            return cw_scratch_error(errno);
        cw_input_consume(input, whole);
        size += whole;
    }
    if (size < expected.size)
        database->damage = cw_error_new(
            CW_CORRUPT, "the database is cut short after %" PRIu64 " of %" PRIu64 " bytes",
            size + ahead.size, expected.size);
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && database->damage)
        database->damage = cw_error_wrap(database->damage, "%s", trouble->message);
    else if (trouble)
        database->damage = cw_error_new(CW_CORRUPT, "%s", trouble->message);
    return fflush(copy) ? cw_scratch_error(errno) : NULL;
}

static cw_error *connect_to_copy(cw_database *database, cw_input *input, extent expected)
{
    FILE *copy;
    char *path;
    CW_TRY(cw_scratch_open(&copy, &path));
    cw_error *error = copy_pages(database, input, expected, copy);
    if (!error)
        error = connect_to(database, path);
    unlink(path);
    free(path);
    fclose(copy);
    return error;
}

cw_error *cw_database_open(cw_input *input, const char *path, cw_database **result)
{
    cw_bytes head = cw_input_peek(input, HEADER_SIZE);
    if (head.size < HEADER_SIZE)
        return cw_error_new(CW_CORRUPT, "the database is cut short inside its header");
    extent expected = extent_of(head.data);
    cw_database *database = cw_alloc(sizeof *database);
    cw_error *error = lies_whole_at(path, expected) ? connect_to(database, path)
                                                    : connect_to_copy(database, input, expected);
    if (error)
        cw_database_close(database);
    else
        *result = database;
    return error;
}

void cw_database_close(cw_database *database)
{
    if (!database)
        return;
    sqlite3_close(database->sqlite);
    cw_error_free(database->damage);
    free(database);
}

static void note_damage(cw_database *database, const char *table)
{
    if (!database->damage)
        database->damage = cw_error_new(CW_CORRUPT, "cannot read all of table %s: %s", table,
                                        sqlite3_errmsg(database->sqlite));
}

static sqlite3_stmt *select_all(cw_database *database, const char *table)
{
    sqlite3_stmt *statement = NULL;
    char *query = cw_format("SELECT * FROM \"%s\"", table);
    int status = sqlite3_prepare_v2(database->sqlite, query, -1, &statement, NULL);
    free(query);
    if (status != SQLITE_OK && status != SQLITE_ERROR) /* The latter is for no such table. */
        note_damage(database, table);
    return statement;
}

bool cw_database_has(cw_database *database, const char *table)
{
    sqlite3_stmt *statement = select_all(database, table);
    bool found = statement != NULL;
    sqlite3_finalize(statement);
    return found;
}

const cw_error *cw_database_damage(const cw_database *database)
{
    return database->damage;
}

static int place_of(sqlite3_stmt *statement, const char *names)
{
    for (size_t size; *names; names += size + (names[size] == '|')) {
        size = strcspn(names, "|");
        for (int place = 0; place < sqlite3_column_count(statement); place++) {
            const char *name = sqlite3_column_name(statement, place);
            if (name && strlen(name) == size && strncasecmp(name, names, size) == 0)
                return place;
        }
    }
    return -1;
}

cw_rows *cw_rows_open(cw_database *database, const char *table, const char *const *columns)
{
    cw_rows *rows = cw_alloc(sizeof *rows);
    *rows =
        (cw_rows){.database = database, .statement = select_all(database, table), .table = table};
    /* A table that a damaged file lacks may have been lost. */
    rows->whole = rows->statement || !database->damage;
    for (; *columns; columns++)
        *CW_PUSH(&rows->places, int) = place_of(rows->statement, *columns);
    /* A table is read once from end to end, so a larger cache would only touch more memory. */
    sqlite3_exec(database->sqlite, "PRAGMA cache_size = 16", NULL, NULL, NULL);
    return rows;
}

bool cw_rows_next(cw_rows *rows)
{
    int status = rows->statement ? sqlite3_step(rows->statement) : SQLITE_DONE;
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE) {
        note_damage(rows->database, rows->table);
        rows->whole = false;
    }
    sqlite3_finalize(rows->statement);
    rows->statement = NULL;
    return false;
}

bool cw_rows_close(cw_rows *rows)
{
    bool whole = rows->whole;
    sqlite3_finalize(rows->statement);
    cw_array_free(&rows->places);
    free(rows);
    return whole;
}

bool cw_rows_has(const cw_rows *rows, size_t column)
{
    return *CW_AT(&rows->places, int, column) >= 0;
}

const char *cw_rows_text(cw_rows *rows, size_t column)
{
    int place = *CW_AT(&rows->places, int, column);
    return place < 0 ? NULL : (const char *)sqlite3_column_text(rows->statement, place);
}

static int64_t scaled_integer(int64_t value, int power)
{
    while (power-- > 0) {
        if (__builtin_mul_overflow(value, 10, &value))
            return CW_NULL;
    }
    return value;
}

/* The whole part is scaled apart, since a time in nanoseconds has more digits than a double. */
static int64_t scaled_real(double value, int power)
{
    int64_t factor = 1, whole;
    while (power-- > 0)
        factor *= 10;
    if (!(value > -0x1p62 && value < 0x1p62) ||
        __builtin_mul_overflow((int64_t)value, factor, &whole))
        return CW_NULL;
    double rest = (value - (double)(int64_t)value) * (double)factor;
    return cw_sum(whole, (int64_t)(rest < 0 ? rest - 0.5 : rest + 0.5));
}

int64_t cw_rows_scaled(cw_rows *rows, size_t column, int power)
{
    int place = *CW_AT(&rows->places, int, column);
    sqlite3_value *value = place < 0 ? NULL : sqlite3_column_value(rows->statement, place);
    int type = value ? sqlite3_value_type(value) : SQLITE_NULL;
    if (type == SQLITE_INTEGER)
        return scaled_integer(sqlite3_value_int64(value), power);
    if (type == SQLITE_FLOAT)
        return scaled_real(sqlite3_value_double(value), power);
    const char *text = cw_rows_text(rows, column);
    return text ? cw_decimal_scaled((cw_bytes){text, strlen(text)}, power) : CW_NULL;
}
