/* How each kind of record is spelled in the events file, for the reader and the writer alike. It
 * follows from the schemas, so a field added to proto/model.h is exported and imported as it is. */
#pragma once

#include "proto/model.h"

enum {
    CW_EVENTS_MAX_LINE_SIZE = 8 << 20,
    CW_EVENTS_MAX_FIELDS = 64,
};

typedef enum {
    CW_AS_INT,
    CW_AS_REAL,
    CW_AS_TEXT,
    CW_AS_ID,         /* 64 bits as "0x...", which no JSON tool will round. */
    CW_AS_WORD,       /* The one of `words` that the value counts to. */
    CW_AS_WORD_LIST,  /* Those of `words` whose bits are set. */
    CW_AS_FLAG,       /* True if the bit `mask` is set, else absent. */
    CW_AS_OTHER_BITS, /* A number with the bits of `mask`, which have no name. */
    CW_AS_PAIRS,      /* Lines of name=value as an object. */
    CW_AS_LABEL,      /* Text; one of `words` is understood in any case. */
    CW_AS_OP_TYPE,    /* Text; a well-known type is understood in any spelling. */
    CW_AS_DEVICE,     /* An index, for which people also write "cuda:3" or a UUID. */
} cw_events_style;

typedef struct {
    const char *key;
    size_t key_size;
    size_t index; /* Of the record's field. */
    cw_events_style style;
    const char *const *words; /* Ends with NULL. */
    int64_t mask;
    /* A bad value costs the whole line. Any other key could be a writer's own field that happens to
     * share a name with ours, and unknown fields must do no harm. */
    bool essential;
} cw_events_field;

typedef struct {
    cw_events_field fields[CW_EVENTS_MAX_FIELDS]; /* In the order in which they are written. */
    size_t count;
} cw_events_layout;

const cw_events_layout *cw_events_layout_of(cw_kind kind);

typedef enum {
    CW_LINE_OP,
    CW_LINE_TRANSFER,
    CW_LINE_COMPUTE,
    CW_LINE_STEP,
    CW_LINE_RANK,
    CW_LINE_GROUP,
    CW_LINE_MEMBER,
    CW_LINE_WAIT,
    CW_LINE_TASK,
    CW_LINE_HEARTBEAT,
    CW_LINE_PROGRESS,
    CW_LINE_COUNTER,
    CW_LINE_REPORTED,
    CW_LINE_LOSS,
    CW_LINE_ROUTE,
    CW_LINE_UNKNOWN,
} cw_line_type;

/* The values of "type", by cw_line_type. Ends with NULL. */
extern const char *const cw_line_type_names[];

cw_kind cw_line_type_kind(cw_line_type type);
cw_line_type cw_line_type_of(cw_kind kind, const void *record);

/* A rank that two of these cw_member share, or CW_NULL. A "group" line cannot have one. */
int64_t cw_repeated_rank(const cw_array *members);
