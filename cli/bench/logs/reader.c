#include "cli/bench/logs/reader.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "cli/bench/logs/formats.h"

enum {
    HEAD_SIZE = 64 << 10,
    /* A structured file is known by no more than this. A -J file begins with its start time. */
    DIGESTED_SIZE = 16 << 20,
};

char cw_first_sign(cw_bytes head)
{
    for (size_t i = 0; i < head.size; i++) {
        if (!isspace((unsigned char)head.data[i]))
            return head.data[i];
    }
    return 0;
}

bool cw_head_has(cw_bytes head, const char *text)
{
    return head.size && memmem(head.data, head.size, text, strlen(text));
}

static void skip_byte_order_mark(cw_input *input)
{
    cw_bytes head = cw_input_peek(input, 3);
    if (head.size >= 3 && memcmp(head.data, "\xef\xbb\xbf", 3) == 0)
        cw_input_consume(input, 3);
}

cw_error *cw_bench_read(cw_input *input, cw_symbols *texts, cw_bench_log *log, cw_array *warnings)
{
    skip_byte_order_mark(input);
    cw_log_reading reading = {texts, &log->runs, warnings};
    cw_bytes head = cw_input_peek(input, HEAD_SIZE);
    head.size = head.size < HEAD_SIZE ? head.size : HEAD_SIZE;
    cw_format_reader *read = cw_nccl_json_reader(head);
    if (!read)
        read = cw_rccl_records_reader(head);
    if (read) {
        head = cw_input_peek(input, DIGESTED_SIZE);
        log->digest = XXH3_64bits(head.data, head.size < DIGESTED_SIZE ? head.size : DIGESTED_SIZE);
        read(input, &reading);
    } else {
        log->digest = cw_read_text_log(input, &reading);
    }
    if (cw_log_reading_is_full(&reading))
        return cw_error_new(CW_FAILED, "it has more results than one log may: split it");
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && !log->runs.count)
        return cw_error_copy(trouble);
    if (trouble)
        cw_log_reading_warn(&reading, trouble->message);
    return NULL;
}
