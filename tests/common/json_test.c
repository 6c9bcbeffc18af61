#include <stdio.h>
#include <stdlib.h>

#include "common/json_sink.h"
#include "tests/support.h"

static void expect(cw_value value, const char *expected)
{
    cw_array text = {0};
    cw_json_append(&text, &value);
    *CW_PUSH(&text, char) = '\0';
    assert_string_equal(text.items, expected);
    cw_array_free(&text);
}

static void expect_as_printed(double real)
{
    char printed[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(printed, sizeof printed, "%.*g", digits, real);
        if (strtod(printed, NULL) == real)
            break;
    }
    expect(cw_real(real), printed);
}

static void expect_with_neighbours(double real)
{
    expect_as_printed(real);
    expect_as_printed(-nextafter(real, 0));
    expect_as_printed(nextafter(real, INFINITY));
}

static void reals_are_what_libc_prints(void **state)
{
    (void)state;
    expect_with_neighbours(0);
    for (int exponent = -20; exponent < 60; exponent++) {
        expect_with_neighbours(ldexp(1, exponent));
        expect_with_neighbours(pow(10, exponent));
    }
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 20000; i++) {
        expect_as_printed(ldexp(erand48(seed) / 3, i % 70 - 15));
        expect_as_printed((double)nrand48(seed) / 1e6);
        expect_as_printed(ldexp((double)nrand48(seed), -(i % 40))); /* Some lie halfway. */
    }
}

static void integers_and_texts_are_exact(void **state)
{
    (void)state;
    expect(cw_int(0), "0");
    expect(cw_int(-1200), "-1200");
    expect(cw_int(INT64_MAX), "9223372036854775807");
    expect(cw_text("a\"b\\\x7f\xc3\xa9\xff~"), "\"a\\\"b\\\\\\u007f\xc3\xa9?~\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_are_what_libc_prints),
        cmocka_unit_test(integers_and_texts_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
