#include "agent/importers/ascend/vocabulary.h"

#include "common/memory.h"
#include "tests/support.h"

TEST(names_of_every_age_are_taken_apart)
{
    static const struct {
        const char *name, *type, *suffix;
        int64_t index, iteration;
    } cases[] = {
        {"hcom_allReduce__586_2_1", "all_reduce", "586", 2, 1},
        {"hcom_allReduce__586_200_100@17522688603477080586", "all_reduce", "586", 200, 100},
        {"hcom_reduceScatter__016_7", "reduce_scatter", "016", 7, CW_NULL},
        {"hcom_receive__123_456", "recv", "123", 456, CW_NULL},
        {"hcom_allGather__007_-1_1", "all_gather", "007", -1, 1},
        {"hcom_batchSendRecv__128_3_1", "batch_send_recv", "128", 3, 1},
        {"hcom_alltoallv_AicpuKernel_503_0_1", "alltoallv", "503", 0, 1},
        {"hcom_alltoallvc__503_0_1", "alltoallvc", "503", 0, 1},
        {"HcomAllReduce_12_586_4_2", "AllReduce_12", "586", 4, 2},
        {"hcom_allReduce__7_4_1", "all_reduce", "", 4, 1},
        {"hcom_allReduce__4_1", "all_reduce", "", 4, 1},
        {"hcom_send_", "send", "", CW_NULL, CW_NULL},
        {"HcclAllreduce", "all_reduce", "", CW_NULL, CW_NULL},
        {"anything else", "anything else", "", CW_NULL, CW_NULL},
        {"", "unknown", "", CW_NULL, CW_NULL},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        cw_ascend_name name = cw_ascend_parse_name(cases[i].name);
        assert_string_equal(name.type, cases[i].type);
        assert_string_equal(name.suffix, cases[i].suffix);
        assert_int_equal(name.index, cases[i].index);
        assert_int_equal(name.iteration, cases[i].iteration);
    }
}

static cw_op named(const char *name, int64_t step)
{
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    cw_symbols symbols = {0};
    cw_ascend_name_op(&op, name, step, &symbols);
    cw_symbols_free(&symbols);
    return op;
}

TEST(operators_match_only_within_a_step_and_an_iteration)
{
    cw_op op = named("hcom_allReduce__586_2_1", 50), same = named("hcom_allReduce__586_2_1@9", 50);
    assert_memory_equal(&op, &same, sizeof op);
    assert_false(cw_has_flag(op.flags, CW_UNNUMBERED));
    assert_int_not_equal(op.epoch, named("hcom_allReduce__586_2_1", 51).epoch);
    assert_int_not_equal(op.epoch, named("hcom_allReduce__586_2_2", 50).epoch);
    assert_int_not_equal(named("a_586_2_1", 0).epoch, named("a_586_2_1", CW_NULL).epoch);

    const char *unmatched[] = {"hcom_send__586_2_1", "hcom_allReduce__586_-1_1", "hcom_barrier_"};
    for (size_t i = 0; i < CW_COUNT(unmatched); i++) {
        op = named(unmatched[i], 50);
        assert_true(cw_has_flag(op.flags, CW_UNNUMBERED) && op.seq >= 0);
    }
}

TEST(group_hashes_are_those_of_real_captures)
{
    char hash[CW_ASCEND_HASH_SIZE];
    cw_ascend_group_hash("group_name_0", hash);
    assert_string_equal(hash, "5862276093215481612");
    cw_ascend_group_hash("group_name_19", hash);
    assert_string_equal(hash, "3985310405473756128");
}

TEST(a_size_is_the_whole_buffers_or_unknown)
{
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("all_reduce"), 10, "FP32", CW_NULL), 40);
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("all_gather"), 10, "bfloat16", 8), 160);
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("all_gather"), 10, "BFP16", CW_NULL), CW_NULL);
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("alltoallv"), 10, "FP32", 8), CW_NULL);
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("send"), 10, "INVALID_TYPE", 2), CW_NULL);
    assert_int_equal(cw_ascend_bytes(cw_symbol_of("send"), INT64_MAX, "FP32", 2), CW_NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_of_every_age_are_taken_apart),
        cmocka_unit_test(operators_match_only_within_a_step_and_an_iteration),
        cmocka_unit_test(group_hashes_are_those_of_real_captures),
        cmocka_unit_test(a_size_is_the_whole_buffers_or_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
