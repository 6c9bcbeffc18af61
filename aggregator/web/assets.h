/* The page's files, as bundle.sh compiles them in. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *digest; /* Of the content. */
    const unsigned char *gzipped;
    size_t gzipped_size;
    size_t size;
} cw_asset;

/* Ends with a zeroed one. */
extern const cw_asset cw_assets[];
