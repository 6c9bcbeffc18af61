/* Paths, packing, encodings, sources and batches: all that is the same for every format. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/memory.h"
#include "tests/agent/importers/imported.h"

enum {
    MANY = 40000
};

static void put(const char *name, const char *text)
{
    free(write_file(".", name, text, strlen(text)));
}

static int enter_scratch_folder(void **state)
{
    (void)state;
    char *folder = scratch_folder();
    int status = chdir(folder);
    free(folder);
    return status;
}

static imported import_one(const char *path)
{
    return import_paths("job", &path, 1);
}

/* Appends a gzip member, or with mode "aT" plain text. */
static void append_ops(const char *path, const char *mode, int first, int end)
{
    gzFile out = gzopen(path, mode);
    for (int seq = first; seq < end; seq++)
        gzprintf(out,
                 "{\"type\":\"op\",\"rank\":0,\"group\":\"\xf0\x9f\x90\x8c\",\"seq\":%d,"
                 "\"op\":\"barrier\",\"start_ns\":1}\r\n",
                 seq);
    assert_int_equal(gzclose(out), Z_OK);
}

static void check_ops(const imported *got)
{
    assert_null(got->error);
    int64_t seq = 0;
    CW_EACH (const cw_op, op, &got->records.of[CW_OP]) {
        assert_int_equal(op->group, cw_symbol_of("\xf0\x9f\x90\x8c"));
        assert_int_equal(op->position, seq);
        assert_int_equal(op->seq, seq++);
    }
}

static uint64_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (uint64_t)status.st_size;
}

TEST(a_long_file_comes_in_batches_gzipped_or_not)
{
    append_ops("plain.gz", "aT", 0, MANY);
    append_ops("packed.txt", "a", 0, 7);
    append_ops("packed.txt", "a", 7, MANY);
    const char *paths[] = {"plain.gz", "packed.txt"};
    for (size_t i = 0; i < CW_COUNT(paths); i++) {
        imported got = import_one(paths[i]);
        check_ops(&got);
        assert_int_equal(got.totals.records, MANY);
        assert_int_equal(got.batch_count, 3);
        assert_int_equal(got.done, size_of(paths[i]));
        assert_int_equal(got.total, got.done);
        imported_free(&got);
    }
}

TEST(a_truncated_gzip_keeps_its_start)
{
    append_ops("cut.gz", "a", 0, MANY);
    assert_int_equal(truncate("cut.gz", (off_t)size_of("cut.gz") / 2), 0);
    imported got = import_one("cut.gz");
    check_ops(&got);
    assert_in_range(got.records.of[CW_OP].count, MANY * 2 / 5, MANY * 3 / 5);
    assert_warned(&got, "cut.gz: the gzip data is cut short; what came before is kept");
    imported_free(&got);
}

TEST(utf16_is_read_in_either_byte_order)
{
    for (int big_endian = 0; big_endian <= 1; big_endian++) {
        FILE *out = fopen("wide", "wb");
        fputs(big_endian ? "\xfe\xff" : "\xff\xfe", out);
        for (int seq = 0; seq < 2000; seq++) {
            char *line = cw_format("{\"type\":\"op\",\"rank\":0,\"group\":\"<>\",\"seq\":%d,"
                                   "\"op\":\"barrier\",\"start_ns\":1,\"half\":\">\"}\r\n",
                                   seq);
            for (const char *at = line; *at; at++) {
                int unit = *at == '<' ? 0xd83d : *at == '>' ? 0xdc0c : *at;
                fputc(big_endian ? unit >> 8 : unit & 0xff, out);
                fputc(big_endian ? unit & 0xff : unit >> 8, out);
            }
            free(line);
        }
        fclose(out);
        imported got = import_one("wide");
        check_ops(&got);
        assert_int_equal(got.totals.records, 2000);
        imported_free(&got);
    }
}

TEST(much_text_makes_smaller_batches)
{
    FILE *out = fopen("names", "w");
    uint64_t seed = 1;
    for (int line = 0; line < 600; line++) {
        fputs("{\"type\":\"rank\",\"rank\":0,\"host\":\"", out);
        for (int i = 0; i < 2000; i++)
            fprintf(out, "%08x", (unsigned)random_below(&seed, UINT32_MAX));
        fputs("\"}\n", out);
    }
    fclose(out);
    imported got = import_one("names");
    assert_int_equal(got.totals.records, 600);
    assert_true(got.batch_count > 2);
    imported_free(&got);
}

static uint64_t source_of(const char *job, const char *path)
{
    imported got = import_paths(job, &path, 1);
    assert_null(got.error);
    imported_free(&got);
    return got.source;
}

TEST(a_source_is_the_content_and_the_job)
{
    put("a", OP_LINE(0, 0));
    put("copy", OP_LINE(0, 0));
    put("longer", OP_LINE(0, 0) OP_LINE(0, 1));
    assert_int_equal(source_of("job", "a"), source_of("job", "copy"));
    assert_int_not_equal(source_of("job", "a"), source_of("other", "a"));
    assert_int_not_equal(source_of("job", "a"), source_of("job", "longer"));
}

static imported import_piped(const char *text)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return import_one("-");
}

TEST(a_pipe_is_a_new_source_whose_losses_count_once)
{
    imported first = import_piped(OP_LINE(0, 0) "oops\n");
    imported again = import_piped(OP_LINE(0, 0) "oops\n");
    assert_warned(&first, "standard input:2: ");
    assert_int_equal(first.total, 0);
    assert_int_not_equal(first.source, again.source);
    assert_memory_equal(first.records.of[CW_LOSS].items, again.records.of[CW_LOSS].items,
                        sizeof(cw_loss));
    imported_free(&first);
    imported_free(&again);
}

TEST(a_folder_is_walked_in_order_past_whatever_else_it_holds)
{
    assert_int_equal(mkdir("run", 0700) | mkdir("run/b", 0700) | mkfifo("run/fifo", 0600), 0);
    assert_int_equal(symlink("..", "run/b/up") | symlink("gone", "run/dangling"), 0);
    assert_int_equal(symlink("self", "run/self") | symlink("../outside", "run/d"), 0);
    put("outside", OP_LINE(3, 0));
    put("run/c", OP_LINE(2, 0));
    put("run/b/x", OP_LINE(1, 0));
    put("run/a", OP_LINE(0, 0));
    put("run/empty", "");
    put("run/notes.txt", "lr=0.1\n");

    imported got = import_one("run");
    assert_null(got.error);
    assert_int_equal(got.totals.files, 4);
    for (int64_t rank = 0; rank < 4; rank++)
        assert_int_equal(CW_AT(&got.records.of[CW_OP], cw_op, rank)->rank, rank);
    assert_warned(&got, "run/notes.txt: skipped: not a known format");
    assert_warned(&got, "run/empty: skipped: it is empty");
    assert_warned(&got, "run/fifo: skipped: not a regular file");
    assert_int_equal(got.warning_count, 5);
    imported_free(&got);
}

TEST(a_named_file_that_fails_does_not_stop_the_others)
{
    put("notes.txt", "lr=0.1\n");
    put("good", OP_LINE(0, 0));
    imported got = import_paths("job", (const char *[]){"gone", "notes.txt", "good"}, 3);
    assert_warned(&got, "gone: no such file or folder");
    assert_fails(got.error, CW_FAILED, "notes.txt: not a known format");
    assert_int_equal(got.totals.records, 1);
    got.error = NULL;
    imported_free(&got);
}

TEST(nothing_to_import_is_a_failure_with_its_cause)
{
    assert_int_equal(mkdir("bare", 0700), 0);
    put("empty", "");
    put("zstd", "\x28\xb5\x2f\xfd....");
    put("stub", "\x1f\x8b\x08");
    put("useless", "{\"type\":\"op\",\"rank\":0}\n");
    const char *cases[][2] = {
        {"bare", "found nothing to import in bare"}, {"empty", "empty: it is empty"},
        {"zstd", "zstd: it is packed with zstd"},    {"stub", "stub: the gzip data is cut short"},
        {"useless", "useless: no usable record"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        imported got = import_one(cases[i][0]);
        assert_fails(got.error, CW_FAILED, cases[i][1]);
        got.error = NULL;
        imported_free(&got);
    }
}

static cw_error *refuse(void *calls, const cw_import_batch *batch)
{
    (void)batch;
    ++*(int *)calls;
    return cw_error_new(CW_UNAVAILABLE, "away");
}

TEST(a_refused_batch_ends_the_import)
{
    append_ops("long", "aT", 0, MANY);
    int calls = 0;
    cw_import_options options = {.context = &calls, .batch = refuse};
    assert_fails(cw_import((const char *[]){"long", "long"}, 2, &options, NULL), CW_UNAVAILABLE,
                 "away");
    assert_int_equal(calls, 1);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup(test, enter_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_long_file_comes_in_batches_gzipped_or_not),
        IN_SCRATCH(a_truncated_gzip_keeps_its_start),
        IN_SCRATCH(utf16_is_read_in_either_byte_order),
        IN_SCRATCH(much_text_makes_smaller_batches),
        IN_SCRATCH(a_source_is_the_content_and_the_job),
        IN_SCRATCH(a_pipe_is_a_new_source_whose_losses_count_once),
        IN_SCRATCH(a_folder_is_walked_in_order_past_whatever_else_it_holds),
        IN_SCRATCH(a_named_file_that_fails_does_not_stop_the_others),
        IN_SCRATCH(nothing_to_import_is_a_failure_with_its_cause),
        IN_SCRATCH(a_refused_batch_ends_the_import),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
