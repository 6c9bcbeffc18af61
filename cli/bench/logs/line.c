#include "cli/bench/logs/line.h"

#include <ctype.h>
#include <string.h>

/* In a log that was copied from a web page. */
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    TAG_SIZE = sizeof "<stdout>:" - 1,
    STAMP_SIZE = sizeof "Thu Jan  1 00:00:00 1970" - 1,
    MESSAGE_HEAD_SIZE = 160, /* HOST:PID:TID [DEVICE] FILE:LINE NCCL */
};

static bool is_tag(const char *at, const char *end)
{
    return end - at >= TAG_SIZE &&
           (memcmp(at, "<stdout>:", TAG_SIZE) == 0 || memcmp(at, "<stderr>:", TAG_SIZE) == 0);
}

/* Takes back what belongs to a tag in the middle of a line: "[1,0]", and before that the time. */
static void unwrite_tag(cw_array *text)
{
    const char *start = text->items;
    if (text->count && start[text->count - 1] == ']') {
        const char *bracket = memrchr(start, '[', text->count);
        text->count = bracket ? (size_t)(bracket - start) : text->count;
    }
    const char *stamp = text->count >= STAMP_SIZE ? start + text->count - STAMP_SIZE : NULL;
    if (stamp && isupper((unsigned char)*stamp) && stamp[13] == ':' && stamp[16] == ':')
        text->count -= STAMP_SIZE;
}

/* A tag marks where one of the launcher's reads began. For the process that prints the table that
 * can be inside a word, unless a message of NCCL's follows. */
static bool may_lie_in_word(cw_bytes line, const char *tag)
{
    size_t before = (size_t)(tag - line.data), near = line.size - before;
    return before >= 3 && memcmp(tag - 3, ",0]", 3) == 0 &&
           !memmem(tag, near < MESSAGE_HEAD_SIZE ? near : MESSAGE_HEAD_SIZE, " NCCL ", 6);
}

static const char *end_of_escape(const char *at, const char *end)
{
    for (at += 2; at < end && !isalpha((unsigned char)*at);)
        at++;
    return at < end ? at + 1 : end;
}

void cw_line_set(cw_line *line, cw_bytes bytes)
{
    cw_array *text = &line->text_room;
    const char *at = bytes.data, *end = at + bytes.size;
    bool is_tagged = false;
    text->count = 0;
    cw_array_reserve(text, 1, bytes.size + 1);
    while (at < end) {
        if (*at == '<' && is_tag(at, end)) {
            text->count = is_tagged ? text->count : 0;
            unwrite_tag(text);
            if (!may_lie_in_word(bytes, at))
                *CW_PUSH(text, char) = ' ';
            is_tagged = true;
            at += TAG_SIZE;
        } else if (*at == '\033' && end - at > 1 && at[1] == '[') {
            at = end_of_escape(at, end);
        } else if (end - at > 1 && memcmp(at, NO_BREAK_SPACE, 2) == 0) {
            *CW_PUSH(text, char) = ' ';
            at += 2;
        } else {
            *CW_PUSH(text, char) = (char)((unsigned char)*at < ' ' ? ' ' : *at);
            at++;
        }
    }
    while (text->count && *CW_AT(text, char, text->count - 1) == ' ')
        text->count--;
    *CW_PUSH(text, char) = '\0';
    line->text = text->items;
    line->is_whole = bytes.size && cw_ends_line(end[-1]);
}

/* MPICH's "[0] ", which also lands in the middle of a row, and the device in NCCL's messages. */
static void blank_labels(char *text)
{
    for (char *at = text; (at = strchr(at, '[')); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        if (digits && at[1 + digits] == ']')
            memset(at, ' ', digits + 2);
    }
}

void cw_line_split(cw_line *line)
{
    line->word_room.count = line->pointers.count = 0;
    cw_array_append(&line->word_room, line->text, line->text_room.count);
    char *rest = line->word_room.items;
    blank_labels(rest);
    /* A prefix such as "[rank0]:" has no blank after it. */
    char *glued = strstr(rest, ":#");
    if (glued)
        *glued = ' ';
    for (const char *word; (word = strsep(&rest, " "));) {
        if (*word)
            *CW_PUSH(&line->pointers, const char *) = word;
    }
    line->count = line->pointers.count;
    *CW_PUSH(&line->pointers, const char *) = NULL;
    line->words = line->pointers.items;
}

void cw_line_free(cw_line *line)
{
    cw_array_free(&line->text_room);
    cw_array_free(&line->word_room);
    cw_array_free(&line->pointers);
}

const char *cw_text_after(const char *text, const char *marker)
{
    const char *found = strstr(text, marker);
    if (!found)
        return NULL;
    found += strlen(marker);
    return found + strspn(found, " ");
}

const char *const *cw_words_after(const cw_line *line, const char *word)
{
    for (size_t i = 0; i < line->count; i++) {
        if (strcmp(line->words[i], word) == 0)
            return line->words + i + 1;
    }
    return NULL;
}

const char *cw_word_after(const cw_line *line, const char *word)
{
    const char *const *words = cw_words_after(line, word);
    return words ? *words : NULL;
}
