#include <string.h>

#include "agent/importers/format.h"
#include "common/memory.h"

static const cw_importer *const importers[] = {
    &cw_events_importer,
};

/* The second look is for a file that begins with a very long line or with many bad ones. */
static const size_t head_sizes[] = {64 << 10, 32 << 20};

static const struct {
    const char *magic;
    const char *hint;
} packings[] = {
    {"\x28\xb5\x2f\xfd", "it is packed with zstd; unpack it first"},
    {"\xfd\x37zXZ", "it is packed with xz; unpack it first"},
    {"BZh", "it is packed with bzip2; unpack it first"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
};

static const char *packing_hint(cw_bytes head)
{
    for (size_t i = 0; i < CW_COUNT(packings); i++) {
        size_t size = strlen(packings[i].magic);
        if (head.size >= size && memcmp(head.data, packings[i].magic, size) == 0)
            return packings[i].hint;
    }
    return NULL;
}

const cw_importer *cw_importer_for(cw_input *input, const char **why)
{
    *why = packing_hint(cw_input_peek(input, head_sizes[0]));
    for (size_t look = 0; look < CW_COUNT(head_sizes) && !*why; look++) {
        cw_bytes head = cw_input_peek(input, head_sizes[look]);
        for (size_t i = 0; i < CW_COUNT(importers); i++) {
            if (importers[i]->recognise(head, why))
                return importers[i];
        }
    }
    if (!*why)
        *why = "not a known format (an events file has one JSON object on each line, with a "
               "\"type\" and a \"rank\")";
    return NULL;
}
