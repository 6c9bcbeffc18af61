/* The files that an operator writes. */
#include <stdlib.h>
#include <string.h>

#include "common/access/grants.h"
#include "common/config_file.h"
#include "common/memory.h"
#include "common/options.h"
#include "tests/fuzz/tools.h"

static char *write_input(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    char *folder = cw_fuzz_folder("settings"), *path = cw_format("%s/%s", folder, target->file);
    cw_fuzz_write(path, "wb", data, size);
    free(folder);
    return path;
}

static void check_amount(cw_option_fn *parse, const char *text)
{
    int64_t amount = 0;
    cw_error *error = parse(text, &amount);
    REQUIRE(error || amount >= 0);
    cw_error_free(error);
}

void cw_fuzz_config(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    char *path = write_input(target, data, size);
    cw_array entries = {0};
    cw_error_free(cw_config_read(path, "agent", &entries));
    CW_EACH (const cw_config_entry, entry, &entries) {
        cw_error_free(cw_config_unknown(entry, (const char *[]){"server", "spool-size"}, 2));
        if (!*entry->value)
            continue;
        check_amount(cw_option_count, entry->value);
        check_amount(cw_option_size, entry->value);
        check_amount(cw_option_duration, entry->value);
        cw_error_free(cw_option_switch(entry->value, &(bool){false}));
    }
    cw_config_free(&entries);
    free(path);
}

bool cw_fuzz_config_seed(size_t index, cw_array *bytes)
{
    cw_array_append_text(bytes, "\xef\xbb\xbf# both\r\nlog_level = info # why\n[agent]\n"
                                "server = \"a:7460\"\nspool-size = 1.5GiB\nwatch = 'a b', c\n"
                                "patience=90s\ninsecure = true\n[aggregator]\nshard = 3");
    return index == 0;
}

/* It would read whatever file a token's line names, so no input has such a line. */
void cw_fuzz_access(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    if (memmem(data, size, "file:", strlen("file:")))
        return;
    char *path = write_input(target, data, size);
    cw_grants grants = {0};
    cw_error *error = cw_grants_read(path, &grants);
    unsigned all = CW_RIGHT_INGEST | CW_RIGHT_READ | CW_RIGHT_ADMIN;
    CW_EACH (const cw_grant, grant, &grants.all)
        REQUIRE(error || (grant->rights && !(grant->rights & ~all)));
    if (!error) {
        const char *label;
        cw_digest unknown = cw_digest_of(path, strlen(path));
        REQUIRE(!cw_grants_of_token(&grants, &unknown, &label));
        REQUIRE(!(cw_grants_of_name(&grants, "node-1.cluster.example") & ~all));
    }
    cw_error_free(error);
    cw_grants_free(&grants);
    free(path);
}

bool cw_fuzz_access_seed(size_t index, cw_array *bytes)
{
    cw_array_append_text(bytes, "# who may\r\ntoken agents ingest 0123456789abcdefgh\n"
                                "token people read,admin sha256:00112233445566778899aabbccddeeff"
                                "00112233445566778899AABBCCDDEEFF # old\n"
                                "cert node-*.*.example ingest,read");
    return index == 0;
}
