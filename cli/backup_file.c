#include "cli/backup_file.h"

#include <string.h>
#include <unistd.h>

#include "cli/render/cell.h"
#include "cli/render/text.h"
#include "common/clock.h"

cw_backup_check cw_backup_check_begin(const char *name, uint64_t expected_size)
{
    return (cw_backup_check){
        .name = name,
        .reader = cw_archive_reader_new(NULL, NULL),
        .progress = cw_progress_begin(stderr, isatty(STDERR_FILENO), cw_monotonic_ns()),
        .expected_size = expected_size,
    };
}

cw_error *cw_backup_check_feed(cw_backup_check *check, const void *bytes, size_t size)
{
    check->size += size;
    cw_progress_update(&check->progress, check->size, check->expected_size, cw_monotonic_ns());
    return cw_error_wrap(cw_archive_feed(check->reader, bytes, size), "%s", check->name);
}

cw_error *cw_backup_check_end(cw_backup_check *check, cw_error *error, cw_archive_facts *facts)
{
    cw_progress_clear(&check->progress);
    if (!error)
        error = cw_error_wrap(cw_archive_verify(check->reader, facts), "%s", check->name);
    cw_archive_reader_free(check->reader);
    return error;
}

char *cw_backup_description(const cw_archive_facts *facts)
{
    cw_array text = {0};
    double size = (double)facts->size;
    cw_text_addf(&text, size < 1e6 ? "%.1f kB, made " : "%.1f MB, made ",
                 size / (size < 1e6 ? 1e3 : 1e6));
    cw_cell_add(&text, (cw_value[]){cw_int(facts->origin.created_ns)}, "time", 0);
    cw_text_addf(&text, " by commwatch %s", facts->release);
    if (facts->origin.shard_count > 1)
        cw_text_addf(&text, ", of shard %u among %u", facts->origin.shard,
                     facts->origin.shard_count);
    return cw_text_finish(&text);
}

cw_error *cw_connect_to_one(cw_connection *connection, const cw_invocation *invocation)
{
    CW_TRY(cw_connection_init(connection, invocation));
    if (connection->data || strcmp(connection->servers, connection->address) == 0)
        return NULL;
    return cw_error_new(CW_USAGE, "each shard has a backup of its own: name one, not '%s'",
                        connection->servers);
}
