#include "cli/render/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static size_t character_width(uint32_t code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (code < 0x80)
        return 1;
    pthread_once(&once, load_utf8_locale);
    locale_t before = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static size_t span_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t at = 0; at < size;) {
        cw_character next = cw_character_at(text + at);
        width += character_width(next.code);
        at += next.size;
    }
    return width;
}

void cw_text_add(cw_array *text, const char *words)
{
    cw_array_append(text, words, strlen(words));
}

void cw_text_addf(cw_array *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *words = cw_vformat(format, args);
    va_end(args);
    cw_text_add(text, words);
    free(words);
}

char *cw_text_finish(cw_array *text)
{
    *CW_PUSH(text, char) = '\0';
    char *finished = text->items;
    *text = (cw_array){0};
    return finished;
}

void cw_texts_free(cw_array *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(*CW_AT(texts, char *, i));
    cw_array_free(texts);
}

size_t cw_text_width(const char *text)
{
    return span_width(text, strlen(text));
}

void cw_text_shorten(char *text, size_t width)
{
    size_t left = cw_text_width(text);
    if (left <= width)
        return;
    /* Hosts differ mostly in their endings, so the end gets the larger share. */
    size_t head_room = (width - 2) / 3, head_width = 0;
    char *head_end = text, *tail = text;
    while (head_width + 2 + left > width) {
        cw_character next = cw_character_at(tail);
        size_t next_width = character_width(next.code);
        if (tail == head_end && head_width + next_width <= head_room) {
            head_end += next.size;
            head_width += next_width;
        }
        tail += next.size;
        left -= next_width;
    }
    memset(head_end, '.', 2);
    memmove(head_end + 2, tail, strlen(tail) + 1);
}

void cw_text_clip(char *text, size_t width)
{
    char *kept_end = text;
    for (size_t at = 0, size; *text; text += size) {
        cw_character next = cw_character_at(text);
        bool is_style = next.code == '\033' && strchr(text, 'm');
        size = is_style ? strcspn(text, "m") + 1 : next.size;
        at += is_style ? 0 : character_width(next.code);
        if (is_style || at <= width)
            kept_end = (char *)memmove(kept_end, text, size) + size;
    }
    *kept_end = '\0';
}

void cw_write_spaces(FILE *stream, size_t count)
{
    static const char spaces[] = "                                ";
    for (size_t part; count; count -= part) {
        part = count < sizeof spaces - 1 ? count : sizeof spaces - 1;
        fwrite(spaces, 1, part, stream);
    }
}

void cw_write_wrapped(FILE *stream, const char *text, size_t at, size_t indent, size_t width)
{
    for (bool first = true; *text; first = false) {
        size_t gap = strspn(text, " ");
        const char *word = text + gap;
        size_t size = strcspn(word, " "), word_width = span_width(word, size);
        if (!size)
            break;
        if (!first && width && at + gap + word_width > width) {
            fputc('\n', stream);
            at = 0;
            gap = indent;
        }
        cw_write_spaces(stream, gap);
        fwrite(word, 1, size, stream);
        at += gap + word_width;
        text = word + size;
    }
    fputc('\n', stream);
}
