/* No damage to a trace of PyTorch's profiler may crash the importer or make it invent operations.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/agent/importers/imported.h"

#define EVENT(category, name, thread, start, length, args)                                         \
    "{\"ph\":\"X\",\"cat\":\"" category "\",\"name\":\"" name "\",\"pid\":1,\"tid\":" #thread      \
    ",\"ts\":" #start ",\"dur\":" #length ",\"args\":{" args "}},\n"
#define SHAPES "\"Input Dims\":[[8,2]],\"Input type\":[\"float\"]"

enum {
    OPERATIONS = 3,
    ROUNDS = 2000,
};

/* clang-format off */
static const char sample[] =
    "{\"schemaVersion\":1,\"distributedInfo\":{\"rank\":1,\"world_size\":4,\"pg_config\":["
    "{\"pg_name\":\"0\",\"backend_config\":\"cpu:gloo,cuda:nccl\",\"pg_size\":4,"
    "\"ranks\":\"[0, 1, ..., 3]\"}]},\"traceEvents\":[\n"
    EVENT("user_annotation", "ProfilerStep#3", 1, 0.5, 900, "")
    EVENT("cpu_op", "record_param_comms", 1, 10, 9,
          "\"Collective name\":\"all_to_allv\",\"In msg nelems\":10,\"dtype\":\"Float\","
          "\"In split size\":\"[1, 2, 3, 4]\",\"Process Group Name\":\"0\",\"Group size\":4")
    EVENT("cuda_runtime", "cudaLaunchKernel", 1, 12, 1, "\"correlation\":5")
    EVENT("user_annotation", "nccl:send 1->2", 1, 30, 5, SHAPES)
    EVENT("cuda_driver", "cuLaunchKernelEx", 1, 40, 1, "\"correlation\":6")
    EVENT("cpu_op", "c10d::allreduce_", 1, 50, 5, SHAPES)
    EVENT("user_annotation", "gloo:all_reduce", 7, 60, 50, SHAPES)
    EVENT("kernel", "ncclDevKernel_SendRecv(int)", 9, 20, 30, "\"correlation\":5,\"stream\":9")
    EVENT("kernel", "ncclDevKernel_SendRecv(int)", 9, 70, 30, "\"correlation\":6,\"stream\":9")
    EVENT("kernel", "void f\\u003cint>()", 7, 25, 9, "\"correlation\":7,\"stream\":7")
    "{\"name\":\"Record Window End\",\"ph\":\"i\"}],\"baseTimeNanoseconds\":1711964646000000000}";
/* clang-format on */

static size_t count_ops(const char *folder, const char *text, size_t size)
{
    char *path = write_file(folder, "trace.json", text, size);
    imported result = import_paths("job", (const char *[]){path}, 1);
    size_t count = result.records.of[CW_OP].count;
    assert_true(result.totals.records || result.error);
    imported_free(&result);
    unlink(path);
    free(path);
    return count;
}

TEST(cut_anywhere)
{
    char *folder = scratch_folder();
    assert_int_equal(count_ops(folder, sample, strlen(sample)), OPERATIONS);
    for (size_t size = 0; size < strlen(sample); size++)
        assert_in_range(count_ops(folder, sample, size), 0, OPERATIONS);
    free(folder);
}

TEST(damaged_anywhere)
{
    static const char telling[] = "\x00\n\xff\\\"{}[],:-.e019";
    char *folder = scratch_folder(), text[sizeof sample];
    uint64_t seed = 1;
    size_t survivors = 0;
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(text, sample, sizeof sample);
        for (uint64_t left = 1 + random_below(&seed, 3); left; left--)
            text[random_below(&seed, strlen(sample))] =
                telling[random_below(&seed, sizeof telling - 1)];
        survivors += count_ops(folder, text, strlen(sample)) > 0;
    }
    /* A fault costs its own event, and there are three operations. */
    assert_in_range(survivors, ROUNDS * 9 / 10, ROUNDS);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_anywhere),
        cmocka_unit_test(damaged_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
