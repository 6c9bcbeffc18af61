#include "cli/live/changes.h"

#include <stdlib.h>

#include "cli/render/text.h"
#include "tests/support.h"

typedef struct {
    const char *id;
    int64_t rank;
    int64_t closed_at; /* 0 while it is open. */
} listed;

static const cw_column columns[] = {
    {.name = "id"}, {.name = "state"}, {.name = "ranks"}, {.name = "closed_at"}};

static cw_array transcript;

static void write_down(void *context, cw_change change, const cw_value *incident)
{
    (void)context;
    cw_text_addf(&transcript, "%s %s %d;", cw_change_name(change), cw_field_text(incident, "id"),
                 (int)cw_field_list(incident, "ranks").items[0].integer);
}

/* The listing ends with an item that has no id. */
static void take(cw_changes *changes, const char *expected, const listed *listing)
{
    cw_answer answer = cw_answer_new();
    for (; listing->id; listing++) {
        cw_value rank = cw_int(listing->rank);
        cw_value cells[] = {cw_text(listing->id), cw_text(listing->closed_at ? "closed" : "open"),
                            cw_list(&rank, 1),
                            cw_int(listing->closed_at ? listing->closed_at : CW_NULL)};
        *CW_PUSH(&answer.rows, cw_value) = cw_row_of(columns, CW_COUNT(columns), cells);
    }
    assert_true(cw_changes_are_in(changes, &answer.rows) || !*expected);
    cw_changes_take(changes, &answer.rows);
    assert_false(cw_changes_are_in(changes, &answer.rows));
    cw_changes_take(changes, &answer.rows);
    char *said = cw_text_finish(&transcript);
    assert_string_equal(said, expected);
    free(said);
    cw_answer_free(&answer);
}

#define TAKE(changes, expected, ...) take(changes, expected, (listed[]){__VA_ARGS__, {0}})

TEST(an_incident_s_life)
{
    cw_changes changes = cw_changes_new(write_down, NULL, INT64_MAX);
    TAKE(&changes, "opened a 1;", {"a", 1, 0});
    TAKE(&changes, "revised a 2;", {"a", 2, 0});
    TAKE(&changes, "closed a 2;", {"a", 2, 50});
    TAKE(&changes, "opened a 2;", {"a", 2, 0});
    TAKE(&changes, "withdrawn a 2;opened b 3;", {"b", 3, 0});
    TAKE(&changes, "opened c 4;closed c 4;", {"b", 3, 0}, {"c", 4, 60});
    TAKE(&changes, "withdrawn c 4;", {"b", 3, 0});
    cw_changes_free(&changes);
}

TEST(history_is_left_out_unless_it_is_asked_for)
{
    cw_changes changes = cw_changes_new(write_down, NULL, 20);
    TAKE(&changes, "opened b 2;closed b 2;opened a 1;", {"a", 1, 0}, {"b", 2, 20}, {"c", 3, 19});
    TAKE(&changes, "", {"a", 1, 0}, {"b", 2, 20}, {"c", 9, 19});
    TAKE(&changes, "opened d 4;closed d 4;", {"a", 1, 0}, {"b", 2, 20}, {"d", 4, 5});
    cw_changes_free(&changes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_incident_s_life),
        cmocka_unit_test(history_is_left_out_unless_it_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
