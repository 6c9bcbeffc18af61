/* What every C test needs: cmocka, and a few helpers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails the test with the error's message. */
void assert_ok(cw_error *error);

/* Checks that there is an error of that code whose message contains `words`, and frees it. */
void assert_fails(cw_error *error, cw_code code, const char *words);

/* A new empty folder that Bazel removes. The caller frees the name. */
char *scratch_folder(void);

/* The next of a repeatable series of numbers, below `limit`. */
uint64_t random_below(uint64_t *seed, uint64_t limit);
