#include "agent/importers/json_stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "agent/importers/decimal.h"
#include "common/array.h"
#include "common/memory.h"
#include "proto/limits.h"

enum {
    CHUNK_SIZE = 256 << 10,
    MAX_DEPTH = CW_MAX_NESTING,
    MAX_TAKEN_VALUES = 1 << 21,
    MAX_TEXT_SIZE = 16 << 20, /* Of one token, and of all in one taken value. */
};

static const char too_large[] = "one entry is larger than the limit of 16 MiB";

typedef struct {
    const cw_json_reader *reader;
    yajl_handle yajl;
    bool replaying; /* yajl is being led back to where it was, and its calls mean nothing. */
    bool complete;
    size_t silent_size; /* Bytes fed since the last token. */
    size_t depth;
    bool in_object[MAX_DEPTH];
    bool has_key;

    /* The first `entered` of the enclosing values make up the path. Any others are inside the value
     * that is being taken or skipped. */
    size_t entered;
    cw_array key_texts[MAX_DEPTH];
    const char *keys[MAX_DEPTH];
    cw_json_choice choice;

    cw_array values; /* cw_json, without pointers until the value is whole, for `texts` moves. */
    cw_array texts;  /* Each value's key and text in turn, with their NULs. */
    size_t key_size;
    size_t open[MAX_DEPTH]; /* The index in `values` of each enclosing array or object. */

    const char *excess; /* The limit that was passed. */
    cw_error *error;
} stream;

static void append_text(cw_array *texts, const void *text, size_t size)
{
    char *copy = cw_array_grow(texts, 1, size + 1);
    memcpy(copy, text, size);
    copy[size] = '\0';
}

static int deliver(stream *json)
{
    const char *text = json->texts.items;
    CW_EACH (cw_json, value, &json->values) {
        value->key.data = text;
        text += value->key.size + 1;
        value->text.data = text;
        text += value->text.size + 1;
    }
    cw_json_path path = {json->entered, json->keys};
    json->error = json->reader->take(json->reader->context, &path, json->values.items);
    json->values.count = json->texts.count = 0;
    return !json->error;
}

static int end_value(stream *json)
{
    json->complete = !json->depth;
    return json->depth == json->entered && json->values.count ? deliver(json) : true;
}

static void keep(stream *json, cw_json_type type, const void *text, size_t size)
{
    bool key_is_kept = json->has_key && json->depth > json->entered;
    if (!key_is_kept)
        append_text(&json->texts, "", 0);
    append_text(&json->texts, text, size);
    *CW_PUSH(&json->values, cw_json) =
        (cw_json){type, 1, {NULL, key_is_kept ? json->key_size : 0}, {NULL, size}};
    if (json->values.count > MAX_TAKEN_VALUES)
        json->excess = "one entry has more values than the limit of 2097152";
    if (json->texts.count > MAX_TEXT_SIZE)
        json->excess = too_large;
}

static bool begin_value(stream *json, cw_json_type type, const void *text, size_t size)
{
    if (json->depth == json->entered) {
        cw_json_path path = {json->entered, json->keys};
        json->choice = json->reader->choose(json->reader->context, &path, type);
        if (json->choice == CW_JSON_ENTER && type != CW_JSON_ARRAY && type != CW_JSON_OBJECT)
            json->choice = CW_JSON_TAKE;
    }
    if (json->choice == CW_JSON_TAKE)
        keep(json, type, text, size);
    json->has_key = false;
    json->silent_size = 0;
    return !json->excess;
}

static int scalar(stream *json, cw_json_type type, const void *text, size_t size)
{
    return json->replaying || (begin_value(json, type, text, size) && end_value(json));
}

static int on_null(void *json)
{
    return scalar(json, CW_JSON_NULL, "", 0);
}

static int on_boolean(void *json, int value)
{
    return scalar(json, value ? CW_JSON_TRUE : CW_JSON_FALSE, "", 0);
}

static int on_number(void *json, const char *text, size_t size)
{
    return scalar(json, CW_JSON_NUMBER, text, size);
}

static int on_string(void *json, const unsigned char *text, size_t size)
{
    return scalar(json, CW_JSON_STRING, text, size);
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    stream *json = context;
    if (json->replaying)
        return true;
    json->has_key = true;
    json->key_size = size;
    if (json->depth == json->entered) {
        cw_array *key = &json->key_texts[json->depth - 1];
        key->count = 0;
        append_text(key, text, size);
        json->keys[json->depth - 1] = key->items;
    } else if (json->choice == CW_JSON_TAKE) {
        append_text(&json->texts, text, size);
    }
    return true;
}

static int descend(stream *json, cw_json_type type)
{
    if (json->replaying)
        return true;
    if (json->depth == MAX_DEPTH) {
        json->excess = "it is " CW_TOO_DEEP;
        return false;
    }
    json->open[json->depth] = json->values.count;
    if (!begin_value(json, type, "", 0))
        return false;
    if (json->choice == CW_JSON_ENTER)
        json->keys[json->entered++] = "";
    json->in_object[json->depth++] = type == CW_JSON_OBJECT;
    return true;
}

static int on_object(void *json)
{
    return descend(json, CW_JSON_OBJECT);
}

static int on_array(void *json)
{
    return descend(json, CW_JSON_ARRAY);
}

static int on_end(void *context)
{
    stream *json = context;
    size_t index = json->open[--json->depth];
    if (json->depth < json->entered)
        json->entered--;
    else if (json->choice == CW_JSON_TAKE)
        CW_AT(&json->values, cw_json, index)->span = (uint32_t)(json->values.count - index);
    return end_value(json);
}

static yajl_status feed(stream *json, const char *text, size_t size)
{
    return yajl_parse(json->yajl, (const unsigned char *)text, size);
}

static void start_parser(stream *json)
{
    static const yajl_callbacks callbacks = {
        on_null,   on_boolean, NULL,   NULL,     on_number, on_string,
        on_object, on_key,     on_end, on_array, on_end,
    };
    if (json->yajl)
        yajl_free(json->yajl);
    json->yajl = yajl_alloc(&callbacks, NULL, json);
    /* Symbols are cleaned of bytes that are not UTF-8, and one such byte should not cost a file. */
    yajl_config(json->yajl, yajl_dont_validate_strings, 1);
}

static bool take_word(cw_input *input, const char *word)
{
    cw_bytes ahead = cw_input_peek(input, strlen(word));
    bool found = ahead.size >= strlen(word) && memcmp(ahead.data, word, strlen(word)) == 0;
    cw_input_consume(input, found ? strlen(word) : 0);
    return found;
}

/* yajl stops for good at one of Python's words, either just before its first letter or just after.
 * So a new parser is led to the same place and given null instead. Returns the bytes passed over,
 * or 0 if the fault is another. */
static size_t pass_python_number(stream *json, cw_input *input, char last)
{
    const char *rest = last == 'N' ? "aN" : last == 'I' ? "nfinity" : "Infinity";
    bool wants_value = json->depth && (json->has_key || !json->in_object[json->depth - 1]);
    if (!wants_value || !take_word(input, rest))
        return 0;
    start_parser(json);
    json->replaying = true;
    for (size_t i = 0; i < json->depth; i++) {
        const char *opening = json->in_object[i] ? "{\"\":" : "[";
        feed(json, opening, strlen(opening));
    }
    json->replaying = false;
    return feed(json, "null", strlen("null")) == yajl_status_ok ? strlen(rest) : 0;
}

static cw_error *describe_fault(const stream *json, uint64_t offset)
{
    if (json->excess)
        return cw_error_new(CW_CORRUPT, "the JSON cannot be read past byte %" PRIu64 ": %s", offset,
                            json->excess);
    char *message = (char *)yajl_get_error(json->yajl, 0, NULL, 0);
    const char *colon = strstr(message, ": "), *cause = colon ? colon + 2 : message;
    cw_error *fault = cw_error_new(CW_CORRUPT, "not valid JSON near byte %" PRIu64 ": %.*s", offset,
                                   (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(json->yajl, (unsigned char *)message);
    return fault;
}

static cw_error *parse(stream *json, cw_input *input)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    uint64_t offset = take_word(input, byte_order_mark) ? strlen(byte_order_mark) : 0;
    for (cw_bytes chunk; (chunk = cw_input_peek(input, 1)).size;) {
        /* yajl scans an unfinished token anew with each chunk, so those grow with the token. */
        if (json->silent_size > CHUNK_SIZE)
            chunk = cw_input_peek(input, json->silent_size);
        json->silent_size += chunk.size;
        yajl_status status = feed(json, chunk.data, chunk.size);
        size_t used = status == yajl_status_ok ? chunk.size : yajl_get_bytes_consumed(json->yajl);
        char last = (char)(used ? chunk.data[used - 1] : '\0');
        cw_input_consume(input, used);
        offset += used;
        if (json->silent_size > (size_t)2 * MAX_TEXT_SIZE)
            json->excess = too_large;
        if (status == yajl_status_ok && !json->excess)
            continue;
        size_t passed = status == yajl_status_error ? pass_python_number(json, input, last) : 0;
        if (!passed)
            return json->error ? NULL : describe_fault(json, offset);
        offset += passed;
    }
    if (json->complete)
        return NULL;
    return cw_error_new(CW_CORRUPT, "the JSON is cut short after %" PRIu64 " bytes", offset);
}

cw_error *cw_json_stream(cw_input *input, const cw_json_reader *reader, cw_error **damage)
{
    stream *json = cw_alloc(sizeof *json);
    json->reader = reader;
    start_parser(json);
    *damage = parse(json, input);

    cw_error *error = json->error;
    yajl_free(json->yajl);
    for (size_t i = 0; i < MAX_DEPTH; i++)
        cw_array_free(&json->key_texts[i]);
    cw_array_free(&json->values);
    cw_array_free(&json->texts);
    free(json);
    return error;
}

const char *cw_json_text(const cw_json *value)
{
    bool has_text = value && (value->type == CW_JSON_STRING || value->type == CW_JSON_NUMBER);
    return has_text ? value->text.data : NULL;
}

int64_t cw_json_scaled(const cw_json *value, int power)
{
    return cw_json_text(value) ? cw_decimal_scaled(value->text, power) : CW_NULL;
}
