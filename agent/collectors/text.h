/* Text in fixed buffers, and the environment. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CW_LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define CW_HASH_START UINT64_C(0xcbf29ce484222325)

/* Copies as much as fits. NULL gives empty text. */
void cw_text_set(char *buffer, size_t size, const char *text);

/* The same for text that identifies something: if too long, it ends in a hash of the whole. */
void cw_text_set_unique(char *buffer, size_t size, const char *text);

/* Appends all of the formatted text and returns true, or appends nothing. */
bool cw_text_append(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool cw_text_starts(const char *text, const char *prefix);
bool cw_text_ends(const char *text, const char *suffix);

/* FNV-1a, continuing from `hash`. Ids made from it must stay the same between releases. */
uint64_t cw_hash_bytes(uint64_t hash, const void *data, size_t size);
uint64_t cw_hash_text(const char *text);

/* Reads the start of a small file and ends it with a NUL. Returns its length, or 0. */
size_t cw_text_read(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The whole of `text` as a number from 0 to 2^31 - 1, or -1. Accepts NULL. */
int64_t cw_text_number(const char *text);

/* A variable's value, or NULL if it is unset or empty. */
const char *cw_env(const char *name);

/* Whether a variable is set to anything but 0, false, no or off. */
bool cw_env_is_on(const char *name);

/* With COMMWATCH_DEBUG on, says why the collector is off. The job's output is its own otherwise. */
void cw_explain(const char *format, ...) __attribute__((format(printf, 1, 2)));
