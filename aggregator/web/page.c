#include "aggregator/web/page.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "aggregator/web/assets.h"
#include "common/memory.h"

#define ASSETS_PATH "/assets/"

/* Nothing inline, nothing from elsewhere, and no way from text to markup. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types default"

static const cw_asset *find_asset(const char *path)
{
    const char *name = strcmp(path, "/") == 0 ? "index.html" : path + strlen(ASSETS_PATH);
    for (const cw_asset *asset = cw_assets; asset->name; asset++) {
        if (strcmp(asset->name, name) == 0)
            return asset;
    }
    return NULL;
}

static const char *type_of(const cw_asset *asset)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(strrchr(asset->name, '.'), types[i][0]) == 0)
            return types[i][1];
    }
    return "text/plain; charset=utf-8";
}

static bool accepts_gzip(const cw_http_request *request)
{
    const char *accepted = cw_http_header(request, "Accept-Encoding");
    const char *found = accepted ? strcasestr(accepted, "gzip") : NULL;
    if (!found)
        return false;
    const char *weight = memchr(found, '=', strcspn(found, ","));
    return !weight || strtod(weight + 1, NULL) > 0;
}

static cw_error *write_inflated(cw_http_request *request, const cw_asset *asset)
{
    unsigned char *text = cw_alloc(asset->size);
    z_stream stream = {.next_in = asset->gzipped,
                       .avail_in = (uInt)asset->gzipped_size,
                       .next_out = text,
                       .avail_out = (uInt)asset->size};
    bool is_whole =
        inflateInit2(&stream, MAX_WBITS + 16) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    cw_error *error = is_whole ? cw_http_write(request, (const char *)text, asset->size)
                               : cw_error_new(CW_FAILED, "cannot unpack %s", asset->name);
    free(text);
    return error;
}

cw_error *cw_serve_page(void *context, cw_http_request *request)
{
    (void)context;
    const cw_asset *asset = find_asset(cw_http_path(request));
    if (!asset)
        return cw_error_new(CW_NOT_FOUND, "the page has no file %s", cw_http_path(request));
    cw_http_set_type(request, type_of(asset));
    cw_http_add_header(request, "Content-Security-Policy", POLICY);
    cw_http_add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    cw_http_add_header(request, "Referrer-Policy", "no-referrer");
    cw_http_add_header(request, "Vary", "Accept-Encoding");

    bool gzips = accepts_gzip(request);
    char tag[64];
    snprintf(tag, sizeof tag, "\"%s%s\"", asset->digest, gzips ? "-gzip" : "");
    cw_http_set_tag(request, tag);
    if (!gzips)
        return write_inflated(request, asset);
    cw_http_add_header(request, "Content-Encoding", "gzip");
    return cw_http_write(request, (const char *)asset->gzipped, asset->gzipped_size);
}
