/* Renders into memory. */
#pragma once

#include "cli/render/output.h"
#include "common/memory.h"
#include "tests/support.h"

typedef struct {
    cw_output *output;
    FILE *stream;
    char *text; /* Current after fflush(). */
    size_t size;
} capture;

/* Sets the options' stream. */
void capture_begin(capture *self, cw_output_options options, const cw_column *columns,
                   size_t count);
void capture_row(capture *self, const cw_value *cells);

/* Returns all that was written, which the caller frees. */
char *capture_end(capture *self);

/* Ends the capture and compares. */
void assert_captured(capture *self, const char *expected);

void assert_contains(const char *text, const char *words);

#define ROW(self, ...) capture_row(self, (cw_value[]){__VA_ARGS__})
#define NOTHING cw_text(NULL)
