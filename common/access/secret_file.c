#include "common/access/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WHITE_SPACE " \t\r\n"

static void drop_start(char *text, size_t size)
{
    memmove(text, text + size, strlen(text + size) + 1);
}

static cw_error *read_text(int fd, const char *path, char **text)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return cw_error_errno(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return cw_error_new(CW_FAILED, "%s is not a regular file", path);
    if (status.st_size > CW_MAX_SECRET_FILE_SIZE)
        return cw_error_new(CW_FAILED, "%s is larger than the limit of %d MiB", path,
                            CW_MAX_SECRET_FILE_SIZE >> 20);
    *text = cw_alloc((size_t)status.st_size + 1);
    ssize_t size = read(fd, *text, (size_t)status.st_size);
    if (size < 0)
        return cw_error_errno(errno, "cannot read %s", path);
    if (strlen(*text) != (size_t)size)
        return cw_error_new(CW_FAILED, "%s is not text in UTF-8", path);
    if (strncmp(*text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        drop_start(*text, strlen(BYTE_ORDER_MARK));
    return NULL;
}

/* Passes `error` on, and leaves no text with it. */
static cw_error *unless_failed(cw_error *error, char **text)
{
    if (error) {
        cw_secret_free(*text);
        *text = NULL;
    }
    return error;
}

cw_error *cw_secret_read(const char *path, char **text)
{
    *text = NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    cw_error *error = read_text(fd, path, text);
    if (fd >= 0)
        close(fd);
    return unless_failed(error, text);
}

cw_error *cw_token_read(const char *path, char **token)
{
    cw_error *error = cw_secret_read(path, token);
    char *text = *token;
    if (!text)
        return error;
    drop_start(text, strspn(text, WHITE_SPACE));
    for (size_t size = strlen(text); size && strchr(WHITE_SPACE, text[size - 1]);)
        text[--size] = '\0';
    return unless_failed(cw_error_wrap(cw_token_check(text), "%s", path), token);
}

cw_error *cw_token_check(const char *token)
{
    size_t size = strlen(token);
    for (const unsigned char *c = (const unsigned char *)token; *c; c++) {
        if (*c <= ' ' || *c > '~')
            return cw_error_new(CW_FAILED, "a token is one word of printable ASCII");
    }
    if (size < CW_MIN_TOKEN_SIZE || size > CW_MAX_TOKEN_SIZE)
        return cw_error_new(CW_FAILED,
                            "a token has %d to %d characters; 'openssl rand -hex 32' makes one",
                            CW_MIN_TOKEN_SIZE, CW_MAX_TOKEN_SIZE);
    return NULL;
}

void cw_secret_free(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}
