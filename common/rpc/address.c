#include "common/rpc/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/memory.h"

#define UNIX_PREFIX "unix:"
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

typedef struct {
    char host[NI_MAXHOST];
    const char *port;
} host_and_port;

static bool split(const char *address, host_and_port *parts)
{
    const char *colon = strrchr(address, ':');
    if (!colon)
        return false;
    size_t size = (size_t)(colon - address);
    bool bracketed = size > 2 && address[0] == '[' && colon[-1] == ']';
    const char *host = address + bracketed;
    size -= bracketed ? 2 : 0;
    if (size >= sizeof parts->host)
        return false;
    memcpy(parts->host, host, size);
    parts->host[size] = '\0';
    parts->port = colon + 1;

    size_t digits = strspn(parts->port, DIGITS);
    return strspn(parts->host, bracketed ? NAME_CHARACTERS ":%" : NAME_CHARACTERS) == size &&
           digits > 0 && !parts->port[digits] && strtoul(parts->port, NULL, 10) <= UINT16_MAX;
}

static cw_error *malformed(const char *address)
{
    return cw_error_new(
        CW_USAGE, "'%s' is not an address: expected HOST:PORT, as in 127.0.0.1:7460", address);
}

cw_error *cw_address_check(const char *address)
{
    host_and_port parts;
    const char *path = cw_address_path(address);
    return (path ? *path : split(address, &parts)) ? NULL : malformed(address);
}

const char *cw_address_path(const char *address)
{
    size_t size = strlen(UNIX_PREFIX);
    return strncmp(address, UNIX_PREFIX, size) == 0 ? address + size : NULL;
}

/* Returns an errno. */
static int open_listener(const struct addrinfo *where, int *fd)
{
    *fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return errno;
    int on = 1;
    if (setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(*fd, where->ai_addr, where->ai_addrlen) == 0 && listen(*fd, SOMAXCONN) == 0)
        return 0;
    int status = errno;
    close(*fd);
    return status;
}

static char *name_of(int fd)
{
    struct sockaddr_storage name = {0};
    socklen_t size = sizeof name;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&name, &size);
    getnameinfo((struct sockaddr *)&name, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return cw_format(name.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

cw_error *cw_address_listen(const char *address, int *fd, char **bound)
{
    host_and_port parts;
    if (!split(address, &parts))
        return malformed(address);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    struct addrinfo *found;
    int status = getaddrinfo(*parts.host ? parts.host : NULL, parts.port, &hints, &found);
    if (status)
        return cw_error_new(CW_FAILED, "cannot listen on %s: %s", address, gai_strerror(status));

    /* One address is bound, or a port in use could hide behind a name's other family. Clients try
     * all of a name's addresses, and IPv4 is the one that people type. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    status = open_listener(chosen, fd);
    freeaddrinfo(found);
    if (status)
        return cw_error_errno(status, "cannot listen on %s", address);
    *bound = name_of(*fd);
    return NULL;
}

bool cw_address_is_local(const char *bound)
{
    return cw_address_path(bound) || strncmp(bound, "127.", 4) == 0 ||
           strncmp(bound, "[::1]:", 6) == 0;
}
