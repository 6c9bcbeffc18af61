#include "agent/importers/events_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/agent/importers/imported.h"

/* The caller frees the text. */
static char *export_blocks(const cw_records *blocks, size_t count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cw_events_writer *writer = cw_events_writer_open(out, "memory");
    for (size_t i = 0; i < count; i++)
        assert_ok(cw_events_writer_add(writer, &blocks[i]));
    assert_ok(cw_events_writer_close(writer));
    fclose(out);
    return text;
}

static int64_t random_value(const cw_field *field, uint64_t *seed, cw_symbols *symbols)
{
    static const char *const texts[] = {
        "send", "rdma", "", "a=1\nb=c=d\n", "a=1\nb", "7", "\"quoted\\\" \x1b[0m \xe2\x82\xac",
    };
    static const double reals[] = {0, 0.1, -1.0 / 3, 1e300, 5e-324, INFINITY, NAN};
    if (random_below(seed, 4) == 0)
        return CW_NULL;
    if (field->type == CW_FIELD_SYMBOL)
        return cw_symbols_add(symbols, texts[random_below(seed, CW_COUNT(texts))]);
    if (field->type == CW_FIELD_REAL)
        return cw_real_bits(reals[random_below(seed, CW_COUNT(reals))]);
    static const uint64_t limits[] = {3, 3, 40, UINT64_C(1) << 61};
    int64_t value = (int64_t)random_below(seed, limits[random_below(seed, CW_COUNT(limits))]);
    return random_below(seed, 8) ? value : -value;
}

/* Zero and null mean the same in these, and the file has one spelling for both. */
static bool zero_is_null(const cw_field *field)
{
    return strcmp(field->name, "flags") == 0 || strcmp(field->name, "kind") == 0;
}

static void add_random(cw_records *records, cw_kind kind, uint64_t *seed)
{
    const cw_schema *schema = cw_kind_schema(kind);
    int64_t *fields = cw_records_add(records, kind);
    do {
        for (size_t i = offsetof(cw_record, rank) / sizeof *fields; i < schema->field_count; i++) {
            fields[i] = random_value(&schema->fields[i], seed, &records->symbols);
            if (!fields[i] && zero_is_null(&schema->fields[i]))
                fields[i] = CW_NULL;
        }
    } while (cw_record_fault(kind, fields));
}

TEST(every_field_of_every_kind_survives)
{
    cw_records records = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 500 * CW_KIND_COUNT; i++)
        add_random(&records, i % CW_KIND_COUNT, &seed);
    char *text = export_blocks(&records, 1);
    imported got = import_text(text);
    assert_string_equal(got.warnings.items, "");

    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        assert_int_equal(got.records.of[kind].count, 500);
        for (size_t i = 0; i < 500; i++) {
            cw_record *back = cw_records_at(&got.records, kind, i);
            back->position = CW_NULL;
            assert_memory_equal(back, cw_records_at(&records, kind, i),
                                cw_row_size(cw_kind_schema(kind)));
        }
    }
    imported_free(&got);
    cw_records_free(&records);
    free(text);
}

TEST(lines_come_back_as_they_are_documented)
{
    const char *lines =
        "{\"type\":\"rank\",\"rank\":3,\"incarnation\":\"0xfedcba9876543210\",\"covers\":[\"p2p\","
        "\"steps\"],\"device\":3,\"host\":\"node-1\",\"settings\":{\"NCCL_ALGO\":\"Ring\"}}\n"
        "{\"type\":\"group\",\"group\":\"dp-1\",\"role\":\"dp\",\"ranks\":[1,3]}\n"
        "{\"type\":\"step\",\"rank\":3,\"step\":7,\"start_ns\":1000,\"end_ns\":9000}\n"
        "{\"type\":\"op\",\"rank\":3,\"group\":\"dp-1\",\"seq\":41,\"op\":\"all_reduce\",\"space\":"
        "\"function\",\"bytes\":4096,\"end_unobserved\":true,\"start_ns\":2000,\"end_ns\":3000}\n"
        "{\"type\":\"transfer\",\"rank\":3,\"group\":\"dp-1\",\"seq\":41,\"peer\":1,\"bytes\":4096,"
        "\"link\":\"rdma\",\"start_ns\":2600,\"end_ns\":3000}\n"
        "{\"type\":\"wait\",\"rank\":3,\"group\":\"dp-1\",\"seq\":41,\"start_ns\":1,\"end_ns\":2}\n"
        "{\"type\":\"compute\",\"rank\":3,\"start_ns\":1000,\"end_ns\":2500}\n"
        "{\"type\":\"heartbeat\",\"rank\":3,\"time_ns\":9500}\n"
        "{\"type\":\"progress\",\"rank\":3,\"group\":\"dp-1\",\"liveness\":\"died\",\"time_ns\":9}"
        "\n"
        "{\"type\":\"counter\",\"rank\":3,\"name\":\"spill\",\"sum\":0.1}\n";
    imported got = import_text(lines);
    const cw_process *process = got.records.of[CW_PROCESS].items;
    const cw_op *op = got.records.of[CW_OP].items;
    assert_int_equal(process->covers, CW_COVERS_P2P | CW_COVERS_STEPS);
    assert_int_equal(process->settings, cw_symbol_of("NCCL_ALGO=Ring\n"));
    assert_int_equal(op->flags, CW_END_UNOBSERVED);
    assert_int_equal(op->space, CW_SPACE_FUNCTION);
    assert_int_equal(CW_AT(&got.records.of[CW_TASK], cw_task, 1)->kind, CW_TASK_WAIT);
    assert_int_equal(CW_AT(&got.records.of[CW_PROGRESS], cw_progress, 1)->liveness, CW_DIED);
    char *text = export_blocks(&got.records, 1);
    assert_string_equal(text, lines);
    free(text);
    imported_free(&got);
}

static cw_member *add_member(cw_records *block, const char *group, int64_t local_rank, int64_t size)
{
    cw_member *member = cw_records_add(block, CW_MEMBER);
    member->group = cw_symbols_add(&block->symbols, group);
    member->rank = 10 + local_rank;
    member->local_rank = local_rank;
    member->size = size;
    return member;
}

TEST(only_a_complete_and_uniform_group_is_one_line)
{
    cw_records blocks[2] = {0};
    add_member(&blocks[0], "partial", 0, 3);
    add_member(&blocks[0], "partial", 2, 3);
    add_member(&blocks[0], "whole", 0, 2)->start_ns = 5;
    add_member(&blocks[1], "whole", 1, 2);
    add_member(&blocks[1], "mixed", 0, 2);
    add_member(&blocks[1], "mixed", 1, 2)->role = cw_symbols_add(&blocks[1].symbols, "tp");
    add_member(&blocks[1], "cut", 0, 2);
    char *text = export_blocks(blocks, 2);
#define MEMBER "{\"type\":\"member\",\"rank\":"
    assert_string_equal(
        text, MEMBER "10,\"group\":\"partial\",\"local_rank\":0,\"size\":3}\n" MEMBER
                     "12,\"group\":\"partial\",\"local_rank\":2,\"size\":3}\n"
                     "{\"type\":\"group\",\"group\":\"whole\",\"ranks\":[10,11],"
                     "\"times_ns\":[5,null]}\n" MEMBER
                     "10,\"group\":\"mixed\",\"local_rank\":0,\"size\":2}\n" MEMBER
                     "11,\"group\":\"mixed\",\"local_rank\":1,\"size\":2,\"role\":\"tp\"}\n" MEMBER
                     "10,\"group\":\"cut\",\"local_rank\":0,\"size\":2}\n");
    free(text);
    cw_records_free(&blocks[0]);
    cw_records_free(&blocks[1]);
}

TEST(a_full_disk_is_an_error)
{
    imported got = import_text(OP_LINE(0, 0));
    FILE *out = fopen("/dev/full", "w");
    assert_non_null(out);
    cw_events_writer *writer = cw_events_writer_open(out, "job.jsonl");
    assert_ok(cw_events_writer_add(writer, &got.records));
    assert_fails(cw_events_writer_close(writer), CW_FULL, "cannot write job.jsonl: No space");
    fclose(out);
    imported_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_every_kind_survives),
        cmocka_unit_test(lines_come_back_as_they_are_documented),
        cmocka_unit_test(only_a_complete_and_uniform_group_is_one_line),
        cmocka_unit_test(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
