/* The limits on input that several readers share. docs/limits.md lists them with all the others. */
#pragma once

enum {
    CW_MAX_NESTING = 128,
    CW_MAX_GROUPS = 1 << 20,      /* Of one file, and of one attempt. */
    CW_MAX_DEFINITIONS = 1 << 22, /* Of one attempt: memberships, routes and counts of losses. */
    CW_MAX_REQUEST_RECORDS = 1 << 20,
    CW_MAX_REQUEST_CONTENT = 256 << 20, /* All of its blocks, after decompression. */
};

/* For messages that are static text. */
#define CW_RANK_RANGE "from 0 to 1048575"
#define CW_RANK_LIMIT "the limit of 1048576 ranks"
#define CW_TOO_DEEP "nested deeper than the limit of 128 levels"
