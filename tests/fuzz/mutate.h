/* Changes that leave JSON, CSV, SQL and logs well-formed, and so reach past their parsers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Replaces a number or a word, or drops or repeats a line. False if it changed nothing. */
bool cw_fuzz_mutate_text(uint8_t *data, size_t *size, size_t room, unsigned seed);
