#include <stdlib.h>
#include <string.h>

#include "cli/render/grid.h"
#include "cli/render/text.h"
#include "tests/cli/capture.h"

static const cw_column columns[] = {
    {"src", CW_VALUE_INT, "", "", false},
    {"dst", CW_VALUE_INT, "", "", false},
    {"src_host", CW_VALUE_TEXT, "", "", true},
    {"dst_host", CW_VALUE_TEXT, "", "", true},
    {"size_mb", CW_VALUE_REAL, "MB", "", false},
    {"time_ms", CW_VALUE_REAL, "ms", "", false},
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "", false},
    {"basis", CW_VALUE_TEXT, "", "", false},
    {"pattern", CW_VALUE_TEXT, "", "", false},
};

static void begin(capture *map, cw_terminal terminal, cw_heat_value value)
{
    cw_output_options options = {
        .terminal = terminal, .layout = CW_LAYOUT_MATRIX, .heat_value = value};
    capture_begin(map, options, columns, CW_COUNT(columns));
}

/* A cell without a time is modelled. `per_host` is 0 for unknown hosts. */
static void add(capture *map, int src, int dst, int per_host, double size_mb, double time_ms)
{
    char *hosts[2] = {per_host ? cw_format("gpu-node-%d", src / per_host) : NULL,
                      per_host ? cw_format("gpu-node-%d", dst / per_host) : NULL};
    bool modelled = isnan(time_ms);
    ROW(map, cw_int(src), cw_int(dst), cw_text(hosts[0]), cw_text(hosts[1]), cw_real(size_mb),
        cw_real(time_ms), cw_real(size_mb / time_ms), cw_text(modelled ? "modelled" : "measured"),
        cw_text(modelled ? "ring+chain+ring" : NULL));
    free(hosts[0]);
    free(hosts[1]);
}

static char *draw_ring(int ranks, int per_host, size_t width)
{
    capture map;
    begin(&map, (cw_terminal){.width = width}, CW_HEAT_SIZE);
    for (int rank = 0; rank < ranks; rank++)
        add(&map, rank, (rank + 1) % ranks, per_host, 100, 1);
    return capture_end(&map);
}

TEST(a_small_matrix_shows_numbers)
{
    capture map;
    begin(&map, (cw_terminal){.width = 80}, CW_HEAT_SIZE);
    add(&map, 10, 0, 0, 1.5, NAN);
    add(&map, 0, 1, 0, 20, 1);
    add(&map, 0, 1, 0, 5, 1);
    assert_captured(&map, "Size in MB, from the rank of each row to that of each column\n"
                          "\n"
                          "src\\dst       0      1     10\n"
                          "      0       . 25.000      .\n"
                          "     10  ~1.500      .      .\n"
                          "\n"
                          ". no traffic\n"
                          "~ modelled, wholly or in part, rather than measured. Assumed pattern: "
                          "ring,\n  chain\n");
}

TEST(bandwidth_is_timed_bytes_over_their_time)
{
    capture map;
    begin(&map, (cw_terminal){.width = 80}, CW_HEAT_BANDWIDTH);
    add(&map, 0, 1, 0, 100, 1);
    add(&map, 0, 1, 0, 100, 9);
    add(&map, 0, 1, 0, 5000, NAN);
    add(&map, 1, 0, 0, 5000, NAN);
    char *text = capture_end(&map);
    assert_contains(text, "Bandwidth in GB/s");
    assert_contains(text, "0       . ~20.00\n");
    assert_contains(text, "1      ~?      .\n");
    free(text);
}

TEST(shades_stand_in_when_numbers_do_not_fit)
{
    capture map;
    begin(&map, (cw_terminal){.width = 70, .unicode = true}, CW_HEAT_SIZE);
    for (int dst = 0; dst < 30; dst++)
        add(&map, 0, dst, 0, dst < 4 ? 100 * (dst + 1) : 100, dst == 1 ? NAN : 1);
    char *text = capture_end(&map);
    assert_contains(text, "\n                            1 1 1 1 1 1 1 1 1 1 2 2 2");
    assert_contains(text, "\nsrc\\dst 0 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7 8 9 0 1 2");
    assert_contains(text, "\n      0 ░░▒~▓▓██░░");
    assert_contains(text, "░ 100  ▒ 200  ▓ 300  █ 400 MB\n");
    assert_null(strchr(text, '\033'));
    free(text);
}

TEST(shades_that_are_all_modelled_are_marked_once)
{
    capture map;
    begin(&map, (cw_terminal){.width = 80}, CW_HEAT_SIZE);
    for (int dst = 0; dst < 30; dst++)
        add(&map, 0, dst, 0, 100, NAN);
    char *text = capture_end(&map);
    assert_contains(text, "\nEvery cell is modelled");
    assert_null(strchr(text, '~'));
    free(text);
}

TEST(colour_runs_from_dark_to_light)
{
    capture map;
    begin(&map, (cw_terminal){.width = 80, .color = true}, CW_HEAT_TIME);
    add(&map, 0, 1, 0, 1, 0.01);
    add(&map, 1, 0, 0, 1, 10);
    char *text = capture_end(&map);
    assert_contains(text, "48;5;17m  0.010\033[0m");
    assert_contains(text, "48;5;226m 10.000\033[0m");
    assert_contains(text, "10.0 ms (logarithmic)");
    free(text);
}

TEST(too_many_ranks_fold_by_host)
{
    char *text = draw_ring(64, 32, 80);
    assert_contains(text, "   src\\dst  gpu-node-0 gpu-node-1\n"
                          "gpu-node-0    3100.000    100.000\n"
                          "gpu-node-1     100.000   3100.000\n");
    assert_contains(text, "Folded by host to fit 80 columns");
    free(text);
}

TEST(without_useful_hosts_they_fold_into_blocks)
{
    const int hosts_of[] = {0, 1, 1024};
    for (size_t i = 0; i < CW_COUNT(hosts_of); i++) {
        char *text = draw_ring(1024, hosts_of[i], 80);
        assert_contains(text, "Folded into blocks of 32 ranks");
        assert_contains(text, "\n    0-31 @@::. . ");
        assert_contains(text, "\n992-1023 ::. . ");
        free(text);
    }
}

static const cw_column more_columns[] = {
    {"src", CW_VALUE_INT, "", "", false},
    {"dst", CW_VALUE_INT, "", "", false},
    {"transport", CW_VALUE_TEXT, "", "", false},
    {"size_mb", CW_VALUE_REAL, "MB", "", false},
    {"op_name", CW_VALUE_TEXT, "", "", false},
    {"seq", CW_VALUE_INT, "", "", false},
    {"baseline_transport", CW_VALUE_TEXT, "", "", false},
    {"diff_size_mb", CW_VALUE_REAL, "MB", "", false}, /* Only a comparison has these two. */
};

static void begin_more(capture *map, size_t width, cw_heat_value value, const cw_query *query,
                       bool compares)
{
    cw_output_options options = {.terminal = {.width = width},
                                 .layout = CW_LAYOUT_MATRIX,
                                 .heat_value = value,
                                 .query = query};
    capture_begin(map, options, more_columns, CW_COUNT(more_columns) - (compares ? 0 : 2));
}

static void add_change(capture *map, int src, int dst, const char *before, const char *now,
                       double difference)
{
    ROW(map, cw_int(src), cw_int(dst), cw_text(now), cw_real(1), NOTHING, NOTHING, cw_text(before),
        cw_real(difference));
}

TEST(transports_are_names_or_else_letters)
{
    for (int ranks = 3; ranks <= 30; ranks += 27) {
        capture map;
        begin_more(&map, 70, CW_HEAT_TRANSPORT, NULL, false);
        for (int dst = 0; dst < ranks; dst++)
            add_change(&map, 0, dst, NULL, dst == 0 ? NULL : dst == 1 ? "hccs" : "rdma", 0);
        char *text = capture_end(&map);
        assert_contains(text, "Transport, from");
        assert_contains(text, ranks == 3 ? "0     ? hccs rdma\n" : "0 ??A B B ");
        assert_int_equal(strstr(text, "A hccs, B rdma\n") != NULL, ranks == 30);
        free(text);
    }
}

TEST(picks_are_named_under_the_map)
{
    capture map;
    cw_query query = {.arguments = &(cw_argument){"pick", "top1"}, .argument_count = 1};
    begin_more(&map, 120, CW_HEAT_SIZE, &query, false);
    const char *const names[] = {"hcom_allReduce__5_2", "MPI_Bcast", "hcom_allReduce__5_2"};
    for (int i = 0; i < 3; i++)
        ROW(&map, cw_int(i), cw_int(0), NOTHING, cw_real(1), cw_text(names[i]), cw_int(2));
    char *text = capture_end(&map);
    assert_contains(text, "Size in MB of each cell's top1 operation");
    assert_contains(text, "\n  hcom_allReduce__5_2: 0>0 2>0\n  MPI_Bcast#2: 1>0\n");
    free(text);
}

TEST(a_difference_has_its_sign)
{
    const struct {
        int ranks;
        cw_heat_value value;
        const char *row;
    } cases[] = {
        {3, CW_HEAT_SIZE, "0  +8.000 -2.000  0.000\n"},
        {30, CW_HEAT_SIZE, "0 +@-:0 0 "},
        {3, CW_HEAT_TRANSPORT, "0  hccs>pcie      pcie      pcie\n"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        capture map;
        begin_more(&map, 70, cases[i].value, NULL, true);
        for (int dst = 0; dst < cases[i].ranks; dst++)
            add_change(&map, 0, dst, dst ? "pcie" : "hccs", "pcie",
                       dst == 0   ? 8
                       : dst == 1 ? -2
                                  : 0);
        char *text = capture_end(&map);
        assert_contains(text, "the baseline's");
        assert_contains(text, cases[i].row);
        free(text);
    }
}

TEST(ranks_of_unknown_hosts_stay_apart)
{
    capture map;
    cw_query query = {.arguments = &(cw_argument){"by", "host"}, .argument_count = 1};
    cw_output_options options = {.layout = CW_LAYOUT_MATRIX, .query = &query};
    capture_begin(&map, options, columns, CW_COUNT(columns));
    add(&map, 0, 0, 8, 1, 1);
    add(&map, 8, 9, 0, 2, 1);
    char *text = capture_end(&map);
    assert_contains(text, "src\\dst  gpu-node-0     rank 8     rank 9\n");
    assert_null(strstr(text, "Folded"));
    free(text);
}

TEST(no_line_is_ever_too_wide)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        size_t width = 20 + random_below(&seed, 120);
        char *text = draw_ring(1 + (int)random_below(&seed, round % 2 ? 30 : 600),
                               (int)random_below(&seed, 20), width);
        for (char *rest = text; rest;)
            assert_in_range(cw_text_width(strsep(&rest, "\n")), 0, width);
        free(text);
    }
}

TEST(a_grid_stays_small_and_keeps_every_byte)
{
    cw_grid grid = cw_grid_new(false, 10);
    for (int i = 0; i < 512 * 512; i++) {
        cw_grid_add(&grid, (cw_grid_end){i / 512, NULL}, (cw_grid_end){i % 512, NULL},
                    &(cw_traffic){.own.size_mb = 1});
        assert_in_range(grid.cells.items.count, 1, 10 * 10);
    }
    cw_grid_sort(&grid);
    assert_int_equal(grid.lines.items.count, 8);
    for (size_t i = 0; i < 64; i++)
        assert_int_equal(cw_grid_at(&grid, i / 8, i % 8)->own.size_mb, 64 * 64);
    cw_grid_free(&grid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_matrix_shows_numbers),
        cmocka_unit_test(bandwidth_is_timed_bytes_over_their_time),
        cmocka_unit_test(shades_stand_in_when_numbers_do_not_fit),
        cmocka_unit_test(shades_that_are_all_modelled_are_marked_once),
        cmocka_unit_test(colour_runs_from_dark_to_light),
        cmocka_unit_test(too_many_ranks_fold_by_host),
        cmocka_unit_test(without_useful_hosts_they_fold_into_blocks),
        cmocka_unit_test(transports_are_names_or_else_letters),
        cmocka_unit_test(picks_are_named_under_the_map),
        cmocka_unit_test(a_difference_has_its_sign),
        cmocka_unit_test(ranks_of_unknown_hosts_stay_apart),
        cmocka_unit_test(no_line_is_ever_too_wide),
        cmocka_unit_test(a_grid_stays_small_and_keeps_every_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
