#include "proto/compress.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

#include "common/memory.h"

typedef struct {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
} contexts;

static pthread_key_t contexts_key;

static void free_contexts(void *value)
{
    contexts *own = value;
    ZSTD_freeCCtx(own->compressor);
    ZSTD_freeDCtx(own->decompressor);
    free(own);
}

static void create_key(void)
{
    pthread_key_create(&contexts_key, free_contexts);
}

static contexts *own_contexts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    contexts *own = pthread_getspecific(contexts_key);
    if (!own) {
        own = cw_alloc(sizeof *own);
        *own = (contexts){ZSTD_createCCtx(), ZSTD_createDCtx()};
        assert(own->compressor && own->decompressor);
        pthread_setspecific(contexts_key, own);
    }
    return own;
}

void cw_compress(const void *data, size_t size, cw_array *bytes)
{
    size_t bound = ZSTD_compressBound(size);
    cw_array_reserve(bytes, 1, bound);
    size_t written = ZSTD_compressCCtx(own_contexts()->compressor, CW_AT(bytes, char, bytes->count),
                                       bound, data, size, 1);
    assert(!ZSTD_isError(written)); /* With that much room, only memory can run out. */
    bytes->count += written;
}

cw_error *cw_decompress(const void *data, size_t size, size_t max_size, cw_array *bytes)
{
    unsigned long long content = ZSTD_getFrameContentSize(data, size);
    if (content == ZSTD_CONTENTSIZE_ERROR || content == ZSTD_CONTENTSIZE_UNKNOWN)
        return cw_error_new(CW_CORRUPT, "not a zstd frame with a stated size");
    if (content > max_size)
        return cw_error_new(CW_CORRUPT, "%llu bytes exceed the limit of %zu", content, max_size);
    cw_array_reserve(bytes, 1, content);
    size_t written = ZSTD_decompressDCtx(own_contexts()->decompressor,
                                         CW_AT(bytes, char, bytes->count), content, data, size);
    if (ZSTD_isError(written))
        return cw_error_new(CW_CORRUPT, "%s", ZSTD_getErrorName(written));
    bytes->count += written;
    return NULL;
}
