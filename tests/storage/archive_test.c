#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "common/array.h"
#include "storage/archive.h"
#include "tests/support.h"

enum {
    OPENING_SIZE = 12,
    CREATED_NS = 1234567,
};

static cw_error *keep_piece(void *bytes, const void *piece, size_t size)
{
    assert_in_range(size, 1, CW_ARCHIVE_PIECE_SIZE);
    cw_array_append(bytes, piece, size);
    return NULL;
}

static cw_error *keep_entry(void *bytes, const cw_archive_entry *entry)
{
    size_t head[] = {entry->family, entry->key_size, entry->value_size};
    cw_array_append(bytes, head, sizeof head);
    cw_array_append(bytes, entry->key, entry->key_size);
    cw_array_append(bytes, entry->value, entry->value_size);
    return NULL;
}

static cw_array write_random(uint64_t seed, size_t count, size_t largest, cw_array *entries)
{
    cw_array file = {0};
    cw_archive_writer *writer =
        cw_archive_writer_new((cw_archive_origin){CREATED_NS, 0, 1}, keep_piece, &file);
    char *noise = malloc(largest + CW_MAX_KEY_SIZE);
    for (size_t i = 0; i < count; i++) {
        cw_archive_entry entry = {random_below(&seed, CW_FAMILY_COUNT), noise, noise + 1,
                                  1 + random_below(&seed, CW_MAX_KEY_SIZE),
                                  i % 3 ? random_below(&seed, largest) : 0};
        for (size_t at = 0; at < entry.key_size + entry.value_size; at++)
            noise[at] = (char)random_below(&seed, i % 2 ? 256 : 2);
        assert_ok(cw_archive_add(writer, &entry));
        assert_ok(keep_entry(entries, &entry));
    }
    assert_ok(cw_archive_seal(writer));
    cw_archive_writer_free(writer);
    free(noise);
    return file;
}

static cw_error *read_in_steps(const char *file, size_t size, size_t step, cw_array *entries,
                               cw_archive_facts *facts)
{
    entries->count = 0;
    cw_archive_reader *reader = cw_archive_reader_new(keep_entry, entries);
    cw_error *error = NULL;
    for (size_t at = 0; at < size && !error; at += step)
        error = cw_archive_feed(reader, file + at, size - at < step ? size - at : step);
    if (!error)
        error = cw_archive_verify(reader, facts);
    cw_archive_reader_free(reader);
    return error;
}

static void assert_same(const cw_array *a, const cw_array *b)
{
    assert_int_equal(a->count, b->count);
    assert_true(!a->count || memcmp(a->items, b->items, a->count) == 0);
}

TEST(entries_come_back_wherever_the_bytes_are_cut)
{
    static const size_t cases[][3] = {{0, 1, 1}, {30, 100, 1}, {30, 100, 7}, {9, 3 << 20, 1 << 20}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cw_array written = {0}, read = {0};
        cw_array file = write_random(i, cases[i][0], cases[i][1], &written);
        cw_archive_facts facts = {0};
        assert_ok(read_in_steps(file.items, file.count, cases[i][2], &read, &facts));
        assert_same(&written, &read);
        assert_int_equal(facts.entries, cases[i][0]);
        assert_int_equal(facts.size, file.count);
        assert_int_equal(facts.origin.created_ns, CREATED_NS);
        cw_array_free(&file), cw_array_free(&written), cw_array_free(&read);
    }
}

/* A few bits of a zstd frame mean nothing, and those may pass. */
TEST(no_cut_passes_and_no_flipped_bit_changes_an_entry)
{
    cw_array written = {0}, read = {0};
    cw_array file = write_random(1, 10, 40, &written);
    cw_archive_facts facts;
    for (size_t size = 0; size < file.count; size++)
        assert_fails(read_in_steps(file.items, size, 50, &read, &facts), CW_CORRUPT, "backup");
    for (size_t bit = 0; bit < 8 * file.count; bit++) {
        *CW_AT(&file, uint8_t, bit / 8) ^= 1U << bit % 8;
        cw_error *error = read_in_steps(file.items, file.count, 50, &read, &facts);
        if (!error)
            assert_same(&written, &read);
        cw_error_free(error);
        *CW_AT(&file, uint8_t, bit / 8) ^= 1U << bit % 8;
    }
    cw_array_free(&file), cw_array_free(&written), cw_array_free(&read);
}

TEST(a_newer_store_inside_a_known_file_is_refused)
{
    char file[256] = "CWBACKUP\x01", summary[52] = {99};
    size_t size = OPENING_SIZE + ZSTD_compress(file + OPENING_SIZE, sizeof file - OPENING_SIZE,
                                               summary, sizeof summary, 1);
    assert_fails(read_in_steps(file, size, size, &(cw_array){0}, &(cw_archive_facts){0}), CW_FAILED,
                 "store format 99");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_come_back_wherever_the_bytes_are_cut),
        cmocka_unit_test(no_cut_passes_and_no_flipped_bit_changes_an_entry),
        cmocka_unit_test(a_newer_store_inside_a_known_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
