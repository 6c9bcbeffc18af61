#include "tests/cli/capture.h"

#include <stdlib.h>
#include <string.h>

void capture_begin(capture *self, cw_output_options options, const cw_column *columns, size_t count)
{
    self->stream = options.terminal.stream = open_memstream(&self->text, &self->size);
    self->output = cw_output_new(&options);
    cw_sink *sink = cw_output_sink(self->output);
    assert_ok(sink->columns(sink, columns, count));
}

void capture_row(capture *self, const cw_value *cells)
{
    cw_sink *sink = cw_output_sink(self->output);
    assert_ok(sink->row(sink, cells));
}

char *capture_end(capture *self)
{
    assert_ok(cw_output_finish(self->output));
    cw_output_free(self->output);
    fclose(self->stream);
    return self->text;
}

void assert_captured(capture *self, const char *expected)
{
    char *text = capture_end(self);
    if (strcmp(text, expected) != 0)
        fail_msg("expected:\n%s\nfound:\n%s", expected, text);
    free(text);
}

void assert_contains(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in:\n%s", words, text);
}
