#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/suite/environment.h"
#include "cli/suite/pattern.h"
#include "cli/suite/room.h"
#include "cli/suite/tasks.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/number.h"
#include "tests/support.h"

static const char *const types[] = {"half", "bfloat16", "float"};

/* A 16-bit format as IEEE 754 defines it. */
typedef struct {
    const char *name;
    int fraction_bits, bias;
} format;

static const format formats[] = {{"half", 10, 15}, {"bfloat16", 7, 127}};

static double value_of(const format *f, uint16_t bits)
{
    int exponent = (bits & 0x7fff) >> f->fraction_bits;
    int fraction = bits & ((1 << f->fraction_bits) - 1);
    double magnitude = exponent == 2 * f->bias + 1 ? (fraction ? NAN : INFINITY)
                       : exponent                  ? ldexp(fraction + (1 << f->fraction_bits),
                                                           exponent - f->bias - f->fraction_bits)
                                  : ldexp(fraction, 1 - f->bias - f->fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static double rounded(const format *f, double exact)
{
    if (!isfinite(exact) || exact == 0)
        return exact;
    int last_place = (int)fmax(ilogb(exact), 1 - f->bias) - f->fraction_bits;
    double nearest = ldexp(nearbyint(ldexp(exact, -last_place)), last_place);
    return fabs(nearest) >= ldexp(2, f->bias) ? copysign(INFINITY, exact) : nearest;
}

static void assert_same(double found, double expected)
{
    if (found != expected && !(isnan(found) && isnan(expected)))
        fail_msg("%a is not %a", found, expected);
}

TEST(every_short_float_means_what_the_standard_says)
{
    for (const format *f = formats; f < formats + CW_COUNT(formats); f++) {
        const cw_element *element = cw_element_find(f->name);
        for (int i = 0; i <= UINT16_MAX; i++) {
            uint16_t bits = i, again;
            assert_same(element->load(&bits, 0), value_of(f, bits));
            element->store(&again, 0, element->load(&bits, 0));
            assert_same(value_of(f, again), value_of(f, bits));
        }
    }
}

TEST(sums_are_rounded_to_nearest_and_ties_to_even)
{
    static uint16_t terms[UINT16_MAX + 1], sums[UINT16_MAX + 1];
    uint64_t seed = 1;
    for (int round = 0; round < 16; round++) {
        const format *f = &formats[round % 2];
        /* Near in size, as otherwise the larger is the sum. */
        for (int i = 0; i <= UINT16_MAX; i++) {
            sums[i] = i;
            terms[i] = (i - random_below(&seed, 13 << f->fraction_bits)) ^ (round & 2) << 14;
        }
        cw_element_find(f->name)->add(terms, sums, CW_COUNT(sums));
        for (int i = 0; i <= UINT16_MAX; i++)
            assert_same(value_of(f, sums[i]), rounded(f, value_of(f, i) + value_of(f, terms[i])));
    }
}

TEST(the_terms_of_any_number_of_ranks_add_up_exactly_and_none_can_be_missed)
{
    static const int scales[] = {1, 2, 32, 33, 1536};
    static float terms[5000], sums[5000];
    for (size_t i = 0; i < CW_COUNT(types) * CW_COUNT(scales); i++) {
        cw_pattern term = {
            CW_PATTERN_TERM, cw_element_find(types[i % 3]), 0, scales[i / 3], 0, 0, 0};
        cw_pattern sum = term;
        sum.kind = CW_PATTERN_SUM;
        memset(sums, 0, sizeof sums);
        for (term.rank = 0; term.rank < term.ranks; term.rank++) {
            if (term.rank == term.ranks - 1)
                assert_true(cw_pattern_count_wrong(&sum, sums, CW_COUNT(sums)) > 0);
            cw_pattern_fill(&term, terms, CW_COUNT(terms));
            term.element->add(terms, sums, CW_COUNT(terms));
        }
        assert_int_equal(cw_pattern_count_wrong(&sum, sums, CW_COUNT(sums)), 0);
        const char *share = (const char *)sums + 4000 * sum.element->size;
        assert_true(cw_pattern_count_wrong(&sum, share, 1000) > 0);
        sum.first = 4000;
        assert_int_equal(cw_pattern_count_wrong(&sum, share, 1000), 0);
    }
}

TEST(a_message_from_or_for_someone_else_is_wrong)
{
    float elements[8];
    cw_pattern sent = {CW_PATTERN_MESSAGE, cw_element_find("float"), 0, 4, 1, 2, 0};
    cw_pattern others[] = {sent, sent, sent, sent};
    others[0].group = 1;
    others[1].rank = 0;
    others[2].peer = 3;
    others[3].rank = 2;
    others[3].peer = 1;
    cw_pattern_fill(&sent, elements, CW_COUNT(elements));
    for (size_t i = 0; i < CW_COUNT(others); i++)
        assert_true(cw_pattern_count_wrong(&others[i], elements, CW_COUNT(elements)) > 4);
    elements[7]++;
    assert_int_equal(cw_pattern_count_wrong(&sent, elements, CW_COUNT(elements)), 1);
}

static void put(const char *root, const char *folder, const char *name, const char *text)
{
    char *parent = cw_format("%s/%s", root, folder), *path = cw_format("%s/%s", parent, name);
    assert_ok(cw_make_writable_folder(parent));
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
    free(path);
    free(parent);
}

TEST(the_room_is_what_the_tightest_cgroup_has_left)
{
    char *root = scratch_folder();
    assert_int_equal(cw_memory_room(root), CW_NULL);
    put(root, "proc", "meminfo", "MemTotal:  900 kB\nMemFree: 10 kB\nMemAvailable:   800 kB\n");
    put(root, "proc/self", "cgroup", "0::/job/step/task\n");
    put(root, "sys/fs/cgroup/job/step/task", "memory.max", "max\n");
    assert_int_equal(cw_memory_room(root), 800 * 1024);
    put(root, "sys/fs/cgroup/job", "memory.max", "500000\n");
    put(root, "sys/fs/cgroup/job", "memory.current", "300000\n");
    put(root, "sys/fs/cgroup/job", "memory.stat", "active_file 7\ninactive_file 100000\n");
    assert_int_equal(cw_memory_room(root), 300000);
    put(root, "sys/fs/cgroup/job/step", "memory.high", "1000\n");
    put(root, "sys/fs/cgroup/job/step", "memory.current", "2000\n");
    assert_int_equal(cw_memory_room(root), 0);

    put(root, "proc/self", "cgroup", "5:cpu:/job\n4:blkio,memory:/docker/unseen\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(cw_memory_room(root), 800 * 1024);
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "70000\n");
    put(root, "sys/fs/cgroup/memory", "memory.usage_in_bytes", "30000\n");
    assert_int_equal(cw_memory_room(root), 40000);
    free(root);
}

TEST(a_sweep_is_cut_where_the_warm_ups_change)
{
    static const char *const labels[] = {"alltoall-half-1M-to-16M-0x1f",
                                         "alltoall-half-32M-to-512M-0x1f",
                                         "alltoall-half-1G-to-2G-0x1f"};
    static const int warmups[] = {100, 50, 3};
    cw_array tasks = {0};
    assert_ok(cw_choose_tasks(
        &(cw_task_choice){
            .collectives = "alltoall,alltoall", .types = "half", .masks = "1F", .sizes = "1MiB:3G"},
        &tasks));
    assert_int_equal(tasks.count, 3);
    for (size_t i = 0; i < 3; i++) {
        char *label = cw_task_label(CW_AT(&tasks, cw_task, i));
        assert_string_equal(label, labels[i]);
        assert_int_equal(CW_AT(&tasks, cw_task, i)->warmups, warmups[i]);
        free(label);
    }
    cw_array_free(&tasks);
}

TEST(a_wrong_choice_is_named)
{
    static const struct {
        cw_task_choice choice;
        const char *words;
    } cases[] = {
        {{.collectives = "allreduce"}, "did you mean 'all_reduce'"},
        {{.types = "half,"}, "--types does not take ''"},
        {{.masks = "-1"}, "not '-1'"},
        {{.masks = "0x100000000"}, "--masks"},
        {{.sizes = "0"}, "not '0'"},
        {{.sizes = "1G:1M"}, "smaller size first"},
        {{.sweep = "1M:"}, "--sweep takes sizes"},
        {{.iterations = "0"}, "from 1"},
        {{.warmups = "3x"}, "not '3x'"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++)
        assert_fails(cw_choose_tasks(&cases[i].choice, &(cw_array){0}), CW_USAGE, cases[i].words);
}

TEST(a_log_records_settings_and_no_secret)
{
    assert_true(cw_is_library_setting("NCCL_ALGO=Ring"));
    assert_true(cw_is_library_setting("FI_PROVIDER=token-ring"));
    assert_false(cw_is_library_setting("HF_TOKEN=NCCL_x"));
    assert_false(cw_is_library_setting("NCCL_Upload_Token=x"));
    assert_false(cw_is_library_setting("NCCL_SINK=https://me:word@example.invalid/"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_float_means_what_the_standard_says),
        cmocka_unit_test(sums_are_rounded_to_nearest_and_ties_to_even),
        cmocka_unit_test(the_terms_of_any_number_of_ranks_add_up_exactly_and_none_can_be_missed),
        cmocka_unit_test(a_message_from_or_for_someone_else_is_wrong),
        cmocka_unit_test(the_room_is_what_the_tightest_cgroup_has_left),
        cmocka_unit_test(a_sweep_is_cut_where_the_warm_ups_change),
        cmocka_unit_test(a_wrong_choice_is_named),
        cmocka_unit_test(a_log_records_settings_and_no_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
