/* A question, in the form that the CLI, gRPC and HTTP share. All its text is borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How a note begins that says that the answer lacks the jobs of a shard. */
#define CW_INCOMPLETE_NOTE "incomplete: "

typedef struct {
    const char *name;  /* As on the command line, without the dashes. The job is "job". */
    const char *value; /* "true" for a switch. */
} cw_argument;

typedef struct {
    const char *view;
    const cw_argument *arguments;
    size_t argument_count;
    bool wait_for_analysis; /* See QueryRequest in query.proto. */
} cw_query;
