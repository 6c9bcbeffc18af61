#include "common/rpc/address.h"

#include <arpa/inet.h>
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
static int open_listener(const struct sockaddr *where, socklen_t size, int *fd)
{
    *fd = socket(where->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return errno;
    int on = 1;
    if (setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(*fd, where, size) == 0 && listen(*fd, SOMAXCONN) == 0)
        return 0;
    int status = errno;
    close(*fd);
    return status;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_storage room;
} socket_address;

static socklen_t size_of(const struct sockaddr *socket)
{
    return socket->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

static cw_error *resolve(const char *address, socket_address *where)
{
    *where = (socket_address){0};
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
    memcpy(where, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return NULL;
}

cw_error *cw_address_listen(const char *address, int *fd, char **bound)
{
    socket_address where;
    CW_TRY(resolve(address, &where));
    int status = open_listener(&where.any, size_of(&where.any), fd);
    if (status)
        return cw_error_errno(status, "cannot listen on %s", address);
    getsockname(*fd, &where.any, &(socklen_t){sizeof where});
    *bound = cw_address_name(&where.any);
    return NULL;
}

char *cw_address_name(const struct sockaddr *socket)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo(socket, size_of(socket), host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return cw_format(socket->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

bool cw_address_is_local(const char *address)
{
    host_and_port parts;
    struct in_addr four;
    struct in6_addr six;
    if (cw_address_path(address))
        return true;
    if (!split(address, &parts))
        return false;
    if (inet_pton(AF_INET, parts.host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, parts.host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return !*parts.host || strcmp(parts.host, "localhost") == 0;
}

bool cw_address_would_expose(const char *address)
{
    socket_address where;
    cw_error *error = resolve(address, &where);
    char *name = error ? NULL : cw_address_name(&where.any);
    bool exposes = name && !cw_address_is_local(name);
    cw_error_free(error);
    free(name);
    return exposes;
}
