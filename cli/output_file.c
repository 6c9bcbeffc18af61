#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/child.h"
#include "cli/messages.h"

typedef struct {
    const char *name; /* As the user knows it. */
    cw_produce_fn *produce;
    void *context;
    mode_t mode; /* Of a new file, before the umask. */
    int fd;
    char *partial; /* The file that is being written, and the name that it will get. */
    char *final;
} output_file;

static ssize_t write_gzip(void *gzip, const char *data, size_t size)
{
    return (ssize_t)gzfwrite(data, 1, size, gzip);
}

static int close_gzip(void *gzip)
{
    return gzclose(gzip) == Z_OK ? 0 : EOF;
}

static FILE *open_stream(int fd, const char *name)
{
    const char *extension = strrchr(name, '.');
    if (!extension || strcmp(extension, ".gz") != 0)
        return fdopen(fd, "w");
    gzFile gzip = gzdopen(fd, "wb3"); /* Higher levels take longer than the export itself. */
    cookie_io_functions_t functions = {.write = write_gzip, .close = close_gzip};
    return gzip ? fopencookie(gzip, "w", functions) : NULL;
}

static cw_error *cannot_write(const output_file *self)
{
    return cw_error_errno(errno, "cannot write %s", self->name);
}

static cw_error *write_file(output_file *self)
{
    FILE *out = open_stream(dup(self->fd), self->name);
    if (!out)
        return cannot_write(self);
    cw_error *error = self->produce(out, self->name, self->context);
    if (fclose(out) != 0 && !error)
        error = cannot_write(self);
    if (!error && self->partial &&
        (fsync(self->fd) != 0 || rename(self->partial, self->final) != 0))
        error = cannot_write(self);
    return error;
}

static int work(void *self)
{
    return cw_exit_status(write_file(self));
}

/* A device or a pipe cannot be replaced, so it is written directly. */
static cw_error *open_file(output_file *self)
{
    struct stat old;
    bool exists = stat(self->name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        self->fd = open(self->name, O_WRONLY | O_CLOEXEC);
        return self->fd < 0 ? cannot_write(self) : NULL;
    }
    self->final = realpath(self->name, NULL);
    if (!self->final)
        self->final = cw_strdup(self->name);
    self->partial = cw_format("%s.partial-XXXXXX", self->final);
    self->fd = mkostemp(self->partial, O_CLOEXEC);
    if (self->fd < 0)
        return cannot_write(self);
    mode_t mask = umask(0);
    umask(mask);
    /* Some file systems have no modes, which is no reason to fail. */
    fchmod(self->fd, exists ? old.st_mode & 0777 : self->mode & ~mask);
    return NULL;
}

static int write_output(output_file self)
{
    cw_error *error = open_file(&self);
    int status = error          ? cw_exit_status(error)
                 : self.partial ? cw_work_then_remove(work, &self, self.partial)
                                : work(&self);
    if (self.fd >= 0)
        close(self.fd);
    free(self.partial);
    free(self.final);
    return status;
}

int cw_write_output(const char *path, cw_produce_fn *produce, void *context)
{
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return cw_exit_status(produce(stdout, "the output", context));
    return write_output(
        (output_file){.name = path, .produce = produce, .context = context, .mode = 0666});
}

int cw_write_private_output(const char *path, cw_produce_fn *produce, void *context)
{
    return write_output(
        (output_file){.name = path, .produce = produce, .context = context, .mode = 0600});
}
