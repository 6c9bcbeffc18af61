/* Imports dumps with random damage. Whatever comes of them must be records that analysis can use,
 * which import_paths() checks, and a sanitizer sees the rest. FUZZ_ROUNDS makes it run longer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/importers/json_stream.h"
#include "common/memory.h"
#include "tests/agent/importers/imported.h"

#define ENTRY(id, seq, name, rest)                                                                 \
    "{\"record_id\":" #id ",\"pg_id\":0,\"process_group\":[\"0\",\"default_pg\"],"                 \
    "\"collective_seq_id\":" #seq ",\"p2p_seq_id\":2,\"profiling_name\":\"" name "\","             \
    "\"time_created_ns\":176000000000000000" #id ",\"input_sizes\":[[4,8],[]],"                    \
    "\"input_dtypes\":[\"Float\",\"Long\"],\"output_sizes\":[[64]]," rest "}"

/* clang-format off */
static const char sample[] =
    "{\"version\":\"2.9\",\"nccl_version\":\"2.27.3\",\"pg_config\":{"
    "\"0\":{\"desc\":\"default_pg\",\"ranks\":\"[0, 1, 2]\"},\"1\":[0,1]},\"pg_status\":{"
    "\"0\":{\"last_enqueued_collective\":6,\"last_completed_collective\":5}},\"entries\":["
    ENTRY(1, 5, "nccl:scatter", "\"state\":\"completed\",\"duration_ms\":2") ","
    ENTRY(2, 5, "nccl:send 1->2", "\"is_p2p\":true") ","
    ENTRY(3, 5, "nccl:recv 1<-0", "\"is_p2p\":true") ","
    ENTRY(4, 5, "nccl:coalesced", "\"state\":\"started\",\"retired\":false") ","
    ENTRY(5, 6, "nccl:_broadcast_oop",
          "\"frames\":[{\"name\":\"step\",\"filename\":\"train.py\",\"line\":3}]") "]}";
/* clang-format on */

static void put_counted(cw_array *pickle, char opcode, const void *data, size_t size)
{
    cw_array_append(pickle, (char[]){opcode, (char)size}, 2);
    cw_array_append(pickle, data, size);
}

/* Everything is stored in the memo, so that damage can make cycles of it. */
static void put_value(cw_array *pickle, const cw_json *value)
{
    static const char *const openings[] = {"N", "\x89", "\x88", "", "", "]\x94(", "}\x94("};
    cw_array_append(pickle, openings[value->type], strlen(openings[value->type]));
    if (value->type == CW_JSON_NUMBER)
        put_counted(pickle, '\x8a', &(int64_t){cw_json_scaled(value, 0)}, sizeof(int64_t));
    if (value->type == CW_JSON_STRING)
        put_counted(pickle, '\x8c', value->text.data, value->text.size);
    CW_JSON_EACH (child, value) {
        if (value->type == CW_JSON_OBJECT)
            put_counted(pickle, '\x8c', child->key.data, child->key.size);
        put_value(pickle, child);
    }
    if (value->type >= CW_JSON_ARRAY)
        *CW_PUSH(pickle, char) = value->type == CW_JSON_ARRAY ? 'e' : 'u';
}

static cw_json_choice take_whole(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)path, (void)type;
    return CW_JSON_TAKE;
}

static cw_error *put_pickle(void *pickle, const cw_json_path *path, const cw_json *value)
{
    (void)path;
    cw_array_append(pickle, "\x80\x04", 2);
    put_value(pickle, value);
    cw_array_append(pickle, ".", 1);
    return NULL;
}

static void mutate(cw_array *bytes, uint64_t *seed)
{
    static const char telling[] = "\x00\x01\x7f\x80\xff\x85\x86\x94()]}aehjNsu019-[{\",";
    char *data = bytes->items;
    size_t at = random_below(seed, bytes->count), from = random_below(seed, bytes->count);
    size_t size = random_below(seed, 24) % (bytes->count - (at > from ? at : from));
    switch (random_below(seed, 4)) {
    case 0:
        data[at] = (char)(data[at] ^ 1 << random_below(seed, 8));
        break;
    case 1:
        data[at] = telling[random_below(seed, sizeof telling - 1)];
        break;
    case 2:
        memmove(data + at, data + from, size);
        break;
    default:
        bytes->count -= size;
        memmove(data + at, data + at + size, bytes->count - at);
    }
}

static size_t count_ops(const char *folder, const cw_array *bytes)
{
    char *path = write_file(folder, "trace_1", bytes->items, bytes->count);
    imported result = import_paths("job", (const char *[]){path}, 1);
    size_t count = result.records.of[CW_OP].count;
    assert_true(result.totals.records || result.error);
    imported_free(&result);
    unlink(path);
    free(path);
    return count;
}

static void fuzz(const cw_array *whole)
{
    const char *setting = getenv("FUZZ_ROUNDS");
    long rounds = setting ? strtol(setting, NULL, 10) : 2000, survivors = 0;
    char *folder = scratch_folder();
    assert_int_equal(count_ops(folder, whole), 4);
    uint64_t seed = 1;
    cw_array bytes = {0};
    for (long round = 0; round < rounds; round++) {
        bytes.count = 0;
        cw_array_append(&bytes, whole->items, whole->count);
        for (uint64_t left = 1 + random_below(&seed, 3); left; left--)
            mutate(&bytes, &seed);
        survivors += count_ops(folder, &bytes) > 0;
    }
    /* The damage must reach both the parser and what comes after it. */
    assert_in_range(survivors, rounds / 10, rounds * 9 / 10);
    cw_array_free(&bytes);
    free(folder);
}

TEST(damaged_json)
{
    cw_array json = {0};
    cw_array_append(&json, sample, strlen(sample));
    fuzz(&json);
    cw_array_free(&json);
}

TEST(damaged_pickles)
{
    cw_array pickle = {0};
    cw_input *input = cw_input_over((cw_bytes){sample, strlen(sample)});
    cw_error *damage;
    assert_ok(cw_json_stream(input, &(cw_json_reader){&pickle, take_whole, put_pickle}, &damage));
    assert_ok(damage);
    cw_input_close(input);
    fuzz(&pickle);
    cw_array_free(&pickle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_json),
        cmocka_unit_test(damaged_pickles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
