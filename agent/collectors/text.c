#include "agent/collectors/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void cw_text_set(char *buffer, size_t size, const char *text)
{
    snprintf(buffer, size, "%s", text ? text : "");
}

void cw_text_set_unique(char *buffer, size_t size, const char *text)
{
    const size_t tail = sizeof "-0123456789abcdef";
    cw_text_set(buffer, size, text);
    if (text && strlen(text) >= size)
        snprintf(buffer + size - tail, tail, "-%016" PRIx64, cw_hash_text(text));
}

bool cw_text_append(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list args;
    va_start(args, format);
    int length = vsnprintf(buffer + used, size - used, format, args);
    va_end(args);
    if (length >= 0 && (size_t)length < size - used)
        return true;
    buffer[used] = '\0';
    return false;
}

bool cw_text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool cw_text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

uint64_t cw_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t cw_hash_text(const char *text)
{
    return cw_hash_bytes(CW_HASH_START, text, strlen(text));
}

size_t cw_text_read(char *buffer, size_t size, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);

    ssize_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, buffer, size - 1);
        close(fd);
    }
    if (length < 0)
        length = 0;
    buffer[length] = '\0';
    return (size_t)length;
}

int64_t cw_text_number(const char *text)
{
    if (!text || !*text)
        return -1;
    int64_t number = 0;
    for (; *text >= '0' && *text <= '9' && number <= INT32_MAX; text++)
        number = number * 10 + (*text - '0');
    return *text || number > INT32_MAX ? -1 : number;
}

const char *cw_env(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool cw_env_is_on(const char *name)
{
    static const char *const off[] = {"0", "false", "no", "off"};
    const char *value = cw_env(name);
    for (size_t i = 0; value && i < CW_LENGTH(off); i++) {
        if (strcasecmp(value, off[i]) == 0)
            return false;
    }
    return value != NULL;
}

void cw_explain(const char *format, ...)
{
    if (!cw_env_is_on("COMMWATCH_DEBUG"))
        return;
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "commwatch: %s\n", message);
}
