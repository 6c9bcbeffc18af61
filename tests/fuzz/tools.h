/* What the targets share. Whatever goes wrong here aborts, which is how a target reports. */
#pragma once

#include "proto/model.h"
#include "tests/fuzz/target.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : cw_fuzz_fail(__FILE__ ": this is false: " #condition))

_Noreturn void cw_fuzz_fail(const char *why);
void cw_fuzz_ok(cw_error *error);

/* An empty folder of that name, in one that goes when the process ends. The caller frees it. */
char *cw_fuzz_folder(const char *name);

/* `how` is as for fopen(). */
void cw_fuzz_write(const char *path, const char *how, const void *data, size_t size);

/* Appends the file's content. */
void cw_fuzz_read(const char *path, cw_array *bytes);

/* Appends bytes that depend on `seed` alone. */
void cw_fuzz_noise(uint64_t seed, size_t size, cw_array *bytes);

/* What a reader hands on must be fit for analysis, and come with all its text. */
void cw_fuzz_check_records(const cw_records *records);

/* A number that is likely to be at some edge, or near `old`. `how` and `detail` may be any. */
int64_t cw_fuzz_number(int64_t old, uint8_t how, uint8_t detail);
