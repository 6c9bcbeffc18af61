#include "storage/keys.h"

#include <endian.h>
#include <string.h>

static const struct {
    cw_family family;
    size_t parts;
    bool is_swept;
} tables[] = {
    [CW_KEY_CURSOR] = {CW_FAMILY_METADATA, 0},
    [CW_KEY_MARKS] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_BINDING] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_ATTEMPT] = {CW_FAMILY_METADATA, 2},
    [CW_KEY_CATALOG] = {CW_FAMILY_METADATA, 3},
    [CW_KEY_STATUS] = {CW_FAMILY_METADATA, 2},
    [CW_KEY_DIRTY] = {CW_FAMILY_METADATA, 4},
    [CW_KEY_AGENT] = {CW_FAMILY_METADATA, 2},
    [CW_KEY_LOG] = {CW_FAMILY_LOG, 1},
    [CW_KEY_CHUNK] = {CW_FAMILY_RAW, 4},
    [CW_KEY_MATCH] = {CW_FAMILY_MATCHES, 4},
    [CW_KEY_MATCH_LEAF] = {CW_FAMILY_MATCHES, 4},
    [CW_KEY_ROLLUP] = {CW_FAMILY_ROLLUPS, 4},
    [CW_KEY_STEPS] = {CW_FAMILY_ROLLUPS, 3, .is_swept = true},
    [CW_KEY_MARKS_JOURNAL] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_CARRY] = {CW_FAMILY_ROLLUPS, 3},
    [CW_KEY_INCIDENT] = {CW_FAMILY_INCIDENTS, 2},
    [CW_KEY_CHECKPOINT] = {CW_FAMILY_CHECKPOINTS, 2},
    [CW_KEY_UNDIAGNOSED] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_JUDGED] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_STALL] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_STALL_DUE] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_HOLDING] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_ARRIVAL] = {CW_FAMILY_ROLLUPS, 2},
    [CW_KEY_SOURCE] = {CW_FAMILY_METADATA, 2},
    [CW_KEY_FORGOTTEN] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_INCIDENT_NOTE] = {CW_FAMILY_INCIDENTS, 2},
    [CW_KEY_COUNTERS] = {CW_FAMILY_ROLLUPS, 3},
    [CW_KEY_BENCH_SYSTEM] = {CW_FAMILY_METADATA, 1},
    [CW_KEY_BENCH_LOG] = {CW_FAMILY_METADATA, 3},
};

/* Flipped so that negative numbers sort first as bytes. */
#define SIGN_BIT (UINT64_C(1) << 63)

cw_key_range cw_keys_under(cw_key key, size_t parts)
{
    cw_key_range range = {key, key};
    for (size_t i = parts; i < CW_KEY_PARTS; i++) {
        range.first.part[i] = INT64_MIN;
        range.last.part[i] = INT64_MAX;
    }
    return range;
}

cw_key_range cw_keys_between(cw_key key, size_t parts, int64_t low, int64_t high)
{
    cw_key_range range = cw_keys_under(key, parts);
    range.first.part[parts] = low;
    range.last.part[parts] = high;
    return range;
}

bool cw_key_table_exists(uint32_t number)
{
    return number < sizeof tables / sizeof tables[0] &&
           (tables[number].parts || number == CW_KEY_CURSOR);
}

cw_family cw_key_family(cw_key_table table)
{
    return tables[table].family;
}

bool cw_key_table_is_swept(cw_key_table table)
{
    return tables[table].is_swept;
}

size_t cw_key_encode(const cw_key *key, char bytes[CW_MAX_KEY_SIZE])
{
    size_t parts = tables[key->table].parts;
    bytes[0] = (char)key->table;
    for (size_t i = 0; i < parts; i++) {
        uint64_t word = htobe64((uint64_t)key->part[i] ^ SIGN_BIT);
        memcpy(bytes + 1 + 8 * i, &word, 8);
    }
    return 1 + 8 * parts;
}

bool cw_key_decode(cw_key_table table, const char *bytes, size_t size, cw_key *key)
{
    size_t parts = tables[table].parts;
    if (size != 1 + 8 * parts || bytes[0] != (char)table)
        return false;
    *key = CW_KEY(table, 0);
    for (size_t i = 0; i < parts; i++) {
        uint64_t word;
        memcpy(&word, bytes + 1 + 8 * i, 8);
        key->part[i] = (int64_t)(be64toh(word) ^ SIGN_BIT);
    }
    return true;
}
