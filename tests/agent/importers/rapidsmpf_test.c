/* RapidsMPF's JSON and text, as records. The samples follow the library's formatters. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/rapidsmpf/owner.h"
#include "common/memory.h"
#include "tests/agent/importers/imported.h"

#define MIB 0x1p20
#define GIB 0x1p30
#define UNKNOWN NAN
#define TRAILER "\nMemory Profiling\n----------------\nDisabled\n"
#define HEADER(rank) "[" #rank ":PRINT:0:2026-08-26 19:26:33.5] Statistics (of the last run):\n"
#define LOOP " - loop:  3 s | avg 1 s\n"
#define SEND " - send:  4 GiB | avg 1 GiB\n"

static imported import_as(const char *name, const char *text)
{
    char *folder = scratch_folder(), *path = write_file(folder, name, text, strlen(text));
    imported got = import_paths("job", (const char *[]){path}, 1);
    free(path);
    free(folder);
    return got;
}

static imported import_well(const char *text, size_t counters)
{
    imported got = import_as("stats-rank7", text);
    assert_ok(cw_error_copy(got.error));
    assert_int_equal(got.warning_count, 0);
    assert_int_equal(got.records.of[CW_COUNTER].count, counters);
    return got;
}

static const cw_counter *counter_at(const imported *got, size_t index)
{
    return CW_AT(&got->records.of[CW_COUNTER], cw_counter, index);
}

static bool is_near(int64_t bits, double value)
{
    return isnan(value) ? bits == CW_NULL
                        : fabs(cw_real_from_bits(bits) - value) <= 1e-12 * fabs(value);
}

static const cw_counter *expect(const imported *got, const char *name, int64_t count, double sum,
                                double max)
{
    CW_EACH (const cw_counter, each, &got->records.of[CW_COUNTER]) {
        if (each->name == cw_symbol_of(name) && each->count == count &&
            is_near(each->sum_bits, sum) && is_near(each->max_bits, max))
            return each;
    }
    fail_msg("no %s with these totals", name);
    abort();
}

TEST(json_with_what_the_writer_and_its_documentation_add)
{
    imported got = import_well(
        "\xef\xbb\xbf{\r\n \"statistics\": {\r\n"
        "  \"a, }\": {\"count\": 100, \"value\": 2.9957e+09, \"max\": 3e+07},\r\n"
        "  \"inf\": {\"count\": 0, \"value\": 0, \"max\": -inf},\r\n },\r\n"
        " \"memory_records\": {\"f.cpp:4(join)\": {\"num_calls\": 2, \"peak_bytes\": 5, "
        "\"total_bytes\": 28010554440, \"global_peak_bytes\": 6}},\r\n}",
        3);
    assert_int_equal(expect(&got, "a, }", 100, 2995700000, 3e7)->rank, 7);
    expect(&got, "inf", 0, 0, UNKNOWN);
    const cw_counter *scope = expect(&got, "f.cpp:4(join)", 2, 28010554440, UNKNOWN);
    assert_true(scope->style == CW_STYLE_MEMORY && scope->set == CW_NULL);
    assert_true(scope->peak_bytes == 5 && scope->global_peak_bytes == 6);
    imported_free(&got);
}

TEST(json_of_to_dict_and_of_benchmarks)
{
    imported got = import_well("{\"a\": {\"max\": 2, \"count\": 1, \"value\": 2}}\n"
                               "{\"a\": {\"max\": 3, \"count\": 2, \"value\": 5}}\n",
                               2);
    const cw_counter *first = expect(&got, "a", 1, 2, 2), *last = expect(&got, "a", 2, 5, 3);
    assert_true(first->start_ns < last->start_ns);
    assert_true(first->flags == CW_UNTIMED && last->flags == CW_NULL);
    imported_free(&got);
    got = import_well("{\"records\": {\"1\": [{\"shuffle_stats\": null}, "
                      "{\"shuffle_stats\": {\"a\": {\"count\": 2, \"value\": 8.0}}}], "
                      "\"2\": [{\"shuffle_stats\": {\"a\": {\"count\": 3, \"value\": 1}}}]}}",
                      1);
    expect(&got, "a", 5, 9, UNKNOWN);
    imported_free(&got);
}

TEST(microseconds_with_a_micro_sign)
{
    imported got = import_well("Statistics:\n - loop:  3 ms | avg 1.50 µs\n", 1);
    expect(&got, "loop", 2000, 0.003, UNKNOWN);
    imported_free(&got);
}

TEST(a_bad_entry_is_skipped_alone)
{
    imported got = import_as("rank0.json", "{\"statistics\": {"
                                           "\"a\": {\"count\": 1, \"value\": -nan, \"max\": 1}, "
                                           "\"b\": {\"count\": -1, \"value\": 1}, \"c\": 4, "
                                           "\"d\": {\"count\": 1, \"value\": \"1\", \"max\": 1}}}");
    assert_warned(&got, "rank0.json: skipped a: its total is missing or no finite number");
    assert_int_equal(got.totals.skipped, 3);
    expect(&got, "d", 1, 1, 1);
    imported_free(&got);
}

TEST(json_cut_anywhere_gives_nothing)
{
    char text[] = "{\"statistics\": {\"a\": {\"count\": 12, \"value\": 34, \"max\": 5}}}";
    for (size_t size = strlen(text) - 1; size; size--) {
        text[size] = '\0';
        imported got = import_as("rank0.json", text);
        assert_true(got.error && !got.totals.records);
        if (size >= strlen("{\"statistics\": {"))
            assert_warned(&got, "the JSON is cut short");
        imported_free(&got);
    }
}

TEST(every_formatter_is_read_back)
{
    imported got =
        import_well("starting\n - files: 3\nStatistics:\n"
                    " - alloc-host:   2 GiB | 500 ms | 4 GiB/s | avg-stream-delay 21.06 us\n"
                    " - breach:       max 3 GiB | avg 2 GiB | count 981\n"
                    " - copy:         No data collected\n"
                    " - depth:        max 4 | avg 1.5 (28 samples)\n"
                    "epoch 3 - loss: high\n"
                    " - hits:         1e+06/1200000 (hits/lookups)\n"
                    " - loop:         2.25 min | avg 30 us\n"
                    " - mine: sent:   -42.5 (count 6)\n"
                    " - old:          3.00 GiB (avg 6.00 MiB)\n"
                    " - once:         1024\u00a0MiB\n"
                    " - zero:         0 s | avg 0 s",
                    11);
    expect(&got, "alloc-host-bytes", CW_NULL, 2 * GIB, UNKNOWN);
    expect(&got, "alloc-host-time", CW_NULL, 0.5, UNKNOWN);
    assert_true(is_near(
        expect(&got, "alloc-host-stream-delay", CW_NULL, UNKNOWN, UNKNOWN)->mean_bits, 21.06e-6));
    assert_int_equal(expect(&got, "breach", 981, 981 * 2 * GIB, 3 * GIB)->unit,
                     cw_symbol_of("bytes"));
    assert_int_equal(expect(&got, "depth", 28, 42, 4)->style, CW_STYLE_GAUGE);
    assert_int_equal(expect(&got, "hits", 1200000, 1e6, UNKNOWN)->style, CW_STYLE_HIT_RATE);
    assert_int_equal(expect(&got, "loop", 4500000, 135, UNKNOWN)->unit, cw_symbol_of("seconds"));
    assert_int_equal(expect(&got, "mine: sent", 6, -42.5, UNKNOWN)->flags, CW_ROUNDED);
    expect(&got, "old", 512, 3 * GIB, UNKNOWN);
    expect(&got, "once", 1, GIB, GIB);
    expect(&got, "zero", CW_NULL, 0, UNKNOWN);
    imported_free(&got);
}

TEST(memory_records_are_read_back)
{
    imported got = import_well(
        " 12: Statistics:\n 12: \n 12: Memory Profiling\n 12: ----------------\n 12: Legends:\n"
        " 12:   ncalls - number of times the scope was executed.\n 12: \n"
        " 12:   ncalls        peak      g-peak       accum         max  filename:lineno(name)\n"
        " 12:        1       3 GiB       4 GiB   24.50 GiB       1 MiB  main (all allocations)\n"
        " 12:       10     228 MiB         0 B       2 GiB  a.cpp:88(pack)\n 12: \n"
        " 12: Limitation:\n 12:   - A scope only tracks allocations of one thread.\n",
        2);
    const cw_counter *all = expect(&got, "main (all allocations)", 1, 24.5 * GIB, MIB);
    assert_true(all->rank == 12 && all->style == CW_STYLE_MEMORY);
    assert_true(all->peak_bytes == 3LL << 30 && all->global_peak_bytes == 4LL << 30);
    expect(&got, "a.cpp:88(pack)", 10, 2 * GIB, UNKNOWN);
    imported_free(&got);
}

TEST(prefixes_give_the_rank_and_the_time)
{
    static const struct {
        const char *each_line, *header;
        int64_t rank, time_ms; /* 2026-08-26 19:26:33 UTC is 1787772393 s. */
    } cases[] = {
        {"", "[3:PRINT:0:2026-08-26 19:26:33.134] Statistics:", 3, 1787772393134},
        {"", "[INFO:4:0] Statistics:", 4, 0},
        {"", "[5:PRINT:0:2026-08-26 19:26:33] After the join", 5, 1787772393000},
        {"[1,2]<stdout>:", "Statistics:", 2, 0},
        {"[prterun-n1-77@1,9]<stdout>: ", "Statistics:", 9, 0},
        {"[6] ", "Statistics:", 6, 0},
        {"[rank8]:", "Statistics:", 8, 0},
        {"[default0]:", "Statistics:", 7, 0},
        {"\x1b[36m(Worker pid=42, ip=10.0.0.1)\x1b[0m ", "Statistics:", 7, 0},
        {"2026-08-26T21:26:33.5+02:00 stdout F ", "Statistics:", 7, 1787772393500},
        {"", "2026-08-26 19:26:33,250 - worker - INFO - Statistics:", 7, 1787772393250},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        const char *prefix = cases[i].each_line;
        char *text = cw_format("%s%s\n%s" LOOP "%s" SEND, prefix, cases[i].header, prefix, prefix);
        imported got = import_well(text, 2);
        const cw_counter *send = expect(&got, "send", 4, 4 * GIB, UNKNOWN);
        assert_int_equal(send->rank, cases[i].rank);
        if (cases[i].time_ms)
            assert_int_equal(send->start_ns, cases[i].time_ms * 1000000);
        imported_free(&got);
        free(text);
    }
}

TEST(ranks_are_told_apart_by_labels_or_by_taking_turns)
{
    static const char *const logs[] = {
        "0: Statistics:\n1: Statistics:\n0: " LOOP "1: " LOOP "1: " SEND "0: " SEND,
        HEADER(0) LOOP SEND TRAILER HEADER(1) LOOP SEND TRAILER,
        "[INFO:0:0] Statistics:\r"
        " - a:  1 s\r - b:  1 s\r[INFO:1:0] Statistics:\r" LOOP SEND,
    };
    for (size_t i = 0; i < CW_COUNT(logs); i++) {
        imported got = import_well(logs[i], 4);
        for (size_t k = 0; k < 4; k++)
            assert_int_equal(counter_at(&got, k)->rank, k / 2);
        imported_free(&got);
    }
}

TEST(text_that_cannot_be_assigned_is_refused_with_the_reason)
{
    static const char interleaved[] = "are interleaved from line";
    static const struct {
        const char *text, *words;
    } cases[] = {
        {HEADER(0) LOOP HEADER(1) LOOP SEND SEND,
         "interleaved from line 3 on, and their lines carry no rank"},
        {HEADER(0) HEADER(1) LOOP SEND, interleaved},
        {HEADER(0) LOOP HEADER(1) SEND LOOP, interleaved},
        {HEADER(0) LOOP HEADER(1) SEND TRAILER TRAILER, interleaved},
        {"Statistics:\nStatistics:\n" LOOP LOOP, interleaved},
        {"Statistics:\nStatistics:\n" LOOP SEND TRAILER LOOP SEND TRAILER, interleaved},
        {"(W pid=1) " LOOP "(W pid=2) " LOOP, "2 processes, and their prefixes name no rank"},
        {"(W pid=1) " LOOP "(W pid=1)  - x:  1 s [repeated 3x across cluster]\n",
         "RAY_DEDUP_LOGS=0"},
        {"Statistics:\n" LOOP TRAILER "Statistics:\n" LOOP TRAILER, "nothing tells whose"},
        {"Statistics: disabled.", "RAPIDSMPF_STATISTICS=true"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        imported got = import_as("job.log", cases[i].text);
        assert_warned(&got, cases[i].words);
        assert_true(got.error && !got.totals.records);
        imported_free(&got);
    }
}

TEST(other_lists_are_no_reports)
{
    static const char *const texts[] = {
        "Statistics:\n - files: 42\n - time: 3 s\n",
        "{\"statistics\": {\"mean\": 3}}",
        "{\"loss\": {\"train\": 3}, \"statistics\": {}}",
    };
    for (size_t i = 0; i < CW_COUNT(texts); i++) {
        imported got = import_as("rank0.log", texts[i]);
        assert_fails(cw_error_copy(got.error), CW_FAILED, "not a known format");
        imported_free(&got);
    }
}

TEST(json_amid_other_text_gets_a_hint)
{
    imported got =
        import_as("rank0.log", "done\n{\"statistics\": {\"a\": {\"count\": 1, \"value\": 1}}}");
    assert_fails(cw_error_copy(got.error), CW_FAILED, "JSON amid other text");
    imported_free(&got);
}

TEST(names_give_ranks)
{
    static const struct {
        const char *path;
        int64_t stated, number;
    } cases[] = {
        {"run/stats-Rank_012.json.gz", 12, 12},
        {"stats-20260826-rank3-5.json", 3, CW_NULL},
        {"rank4/attempt_0/stats.json", 4, CW_NULL},
        {"rank4/a/b/stats.3.json", CW_NULL, 3},
        {"lora-rank16/stats.json", CW_NULL, CW_NULL},
        {"local_rank1-rank9.json", 9, CW_NULL},
        {"8-ranks/report-2025.txt", CW_NULL, CW_NULL},
        {"stats-4gpus.json", CW_NULL, CW_NULL},
        {"slurm-4711.out", CW_NULL, CW_NULL},
        {"rank1048576.json", CW_NULL, CW_NULL},
        {"/dev/fd/63", CW_NULL, CW_NULL},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        assert_int_equal(cw_rank_in_path(cases[i].path), cases[i].stated);
        assert_int_equal(cw_number_in_name(cases[i].path), cases[i].number);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_with_what_the_writer_and_its_documentation_add),
        cmocka_unit_test(json_of_to_dict_and_of_benchmarks),
        cmocka_unit_test(microseconds_with_a_micro_sign),
        cmocka_unit_test(a_bad_entry_is_skipped_alone),
        cmocka_unit_test(json_cut_anywhere_gives_nothing),
        cmocka_unit_test(every_formatter_is_read_back),
        cmocka_unit_test(memory_records_are_read_back),
        cmocka_unit_test(prefixes_give_the_rank_and_the_time),
        cmocka_unit_test(ranks_are_told_apart_by_labels_or_by_taking_turns),
        cmocka_unit_test(text_that_cannot_be_assigned_is_refused_with_the_reason),
        cmocka_unit_test(other_lists_are_no_reports),
        cmocka_unit_test(json_amid_other_text_gets_a_hint),
        cmocka_unit_test(names_give_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
