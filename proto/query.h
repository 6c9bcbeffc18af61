/* A question, in the form that the CLI, gRPC and HTTP share. All its text is borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    int64_t deadline_ns;    /* On the monotonic clock. 0 for the default, and INT64_MAX for none. */
    /* Optional. Called now and then on the query's thread; true stops the query. */
    bool (*has_asker_left)(void *asker);
    void *asker;
} cw_query;
