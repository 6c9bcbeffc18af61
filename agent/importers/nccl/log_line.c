#include "agent/importers/nccl/log_line.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

#define MARK "] NCCL INFO "

enum {
    MAX_DIGITS = 9,
    TREES_SIZE = 1023, /* NCCL cuts its line of trees here. */
    TREE_ARITY = 3,
};

/* The first of these words that a transport's name has gives its link. A network that is none of
 * them may be anything. */
static const struct {
    const char *word, *link;
} links[] = {
    {"P2P/MNNVL", "nvlink"}, {"P2P/", "p2p"}, {"SHM", "shm"},        {"direct shared", "shm"},
    {"Socket", "tcp"},       {"TCP", "tcp"},  {"FasTrak", "tcp"},    {"IB", "rdma"},
    {"RDMA", "rdma"},        {"OFI", "rdma"}, {"Libfabric", "rdma"},
};

/* Reads backwards a number and the character before it. Returns where that is, or NULL. */
static const char *number_before(const char *start, const char *end, char opener, int64_t *number)
{
    const char *at = end;
    int64_t value = 0;
    for (int64_t unit = 1; at > start && end - at < MAX_DIGITS && isdigit((unsigned char)at[-1]);
         unit *= 10)
        value += unit * (*--at - '0');
    *number = value;
    return at < end && at > start && at[-1] == opener ? at - 1 : NULL;
}

static bool is_of_host(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

static bool parse_origin(const char *start, const char *mark, cw_log_line *line)
{
    const char *bracket = memrchr(start, '[', (size_t)(mark - start));
    const char *at = bracket && bracket > start && bracket[-1] == ' ' ? bracket - 1 : NULL;
    at = at ? number_before(start, at, ':', &line->thread) : NULL;
    const char *end = at ? number_before(start, at, ':', &line->pid) : NULL;
    if (!end)
        return false;
    for (at = end; at > start && end - at < CW_LOG_HOST_SIZE - 1 && is_of_host(at[-1]);)
        at--;
    /* What is left of a colour's escape sequence. */
    const char *colour = at - start >= 2 && memcmp(at - 2, "\x1b[", 2) == 0
                             ? memchr(at, 'm', (size_t)(end - at))
                             : NULL;
    at = colour ? colour + 1 : at;
    line->is_prefixed = at > start;
    memcpy(line->host, at, (size_t)(end - at));
    line->host[end - at] = '\0';
    return at < end;
}

bool cw_log_line_parse(cw_bytes bytes, cw_log_line *line)
{
    const char *end = bytes.data + bytes.size;
    const char *mark = memmem(bytes.data, bytes.size, MARK, strlen(MARK));
    if (!mark)
        return false;
    /* Where one line has been broken into by another, only the latter is whole. */
    for (const char *next; (next = memmem(mark + 1, (size_t)(end - mark - 1), MARK, strlen(MARK)));)
        mark = next;
    if (!parse_origin(bytes.data, mark, line))
        return false;
    const char *text = mark + strlen(MARK);
    size_t size = 0;
    while (text + size < end && size < CW_LOG_TEXT_SIZE - 1 && !iscntrl((unsigned char)text[size]))
        size++;
    line->is_cut = text + size == end || size == CW_LOG_TEXT_SIZE - 1;
    memcpy(line->text, text, size);
    line->text[size] = '\0';
    return true;
}

bool cw_log_recognise(cw_bytes head)
{
    const char *end = head.data + head.size, *start = head.data;
    cw_log_line line;
    for (const char *mark; (mark = memmem(start, (size_t)(end - start), MARK, strlen(MARK)));) {
        if (parse_origin(start, mark, &line))
            return true;
        start = mark + 1;
    }
    return false;
}

int64_t cw_log_number(const char *text, const char *key, int base)
{
    size_t size = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at++) {
        if ((at > text && at[-1] != ' ') || at[size] != ' ')
            continue;
        char *end;
        uint64_t value = strtoull(at + size + 1, &end, base);
        if (end > at + size + 1)
            return (int64_t)value;
    }
    return CW_NULL;
}

/* Both move `*at` past what they accept, and blanks before it. */
static bool take_word(const char **at, const char *word)
{
    const char *first = *at + strspn(*at, " ");
    if (strncmp(first, word, strlen(word)) != 0)
        return false;
    *at = first + strlen(word);
    return true;
}

static bool take_number(const char **at, int64_t *number)
{
    char *end;
    *number = strtoll(*at, &end, 10);
    if (end == *at || *number < -1 || *number > CW_MAX_RANKS)
        return false;
    *at = end;
    return true;
}

/* A rank, and perhaps its device in brackets. */
static bool take_member(const char **at, int64_t *number)
{
    if (!take_number(at, number))
        return false;
    const char *bracket = **at == '[' ? strchr(*at, ']') : NULL;
    *at = bracket ? bracket + 1 : *at;
    return true;
}

static cw_route *add(cw_array *routes, cw_route_part part, int64_t channel, int64_t from,
                     int64_t to)
{
    cw_route *route = CW_PUSH(routes, cw_route);
    cw_row_clear(cw_kind_schema(CW_ROUTE), route);
    route->part = part;
    route->local_rank = from;
    route->peer = to;
    route->first_channel = channel - channel % CW_MASK_CHANNELS;
    route->channel_mask = INT64_C(1) << channel % CW_MASK_CHANNELS;
    return route;
}

/* "[0] 1/4/-1->0->-1 [1] ...": the channel, the children, the rank itself and its parent. */
static void read_trees(const cw_log_line *line, const char *at, cw_array *routes)
{
    bool is_cut = line->is_cut || strlen(at) >= TREES_SIZE;
    int64_t channel, children[TREE_ARITY], self, parent;
    while (take_word(&at, "[") && take_number(&at, &channel) && channel >= 0 &&
           take_word(&at, "]") && take_number(&at, &children[0]) && take_word(&at, "/") &&
           take_number(&at, &children[1]) && take_word(&at, "/") &&
           take_number(&at, &children[2]) && take_word(&at, "->") && take_number(&at, &self) &&
           take_word(&at, "->") && take_number(&at, &parent) && (*at || !is_cut)) {
        for (size_t i = 0; i < TREE_ARITY; i++) {
            if (children[i] >= 0)
                add(routes, CW_ROUTE_CHILD, channel, self, children[i]);
        }
        if (parent >= 0)
            add(routes, CW_ROUTE_PARENT, channel, self, parent);
        at += strcspn(at, " ");
    }
}

/* "0 5 7 6", of which NCCL prints only as much as fits a short line. */
static void read_ring(const cw_log_line *line, const char *at, int64_t channel, int64_t channels,
                      cw_array *routes)
{
    int64_t first, last, next, size = 1;
    if (!take_number(&at, &first))
        return;
    for (last = first; take_number(&at, &next) && (*at == ' ' || (!*at && !line->is_cut)); size++) {
        add(routes, CW_ROUTE_RING, channel, last, next)->channels = channels;
        last = next;
    }
    if (size > 1)
        add(routes, CW_ROUTE_RING, channel, last, first)->size = size;
}

/* "NET/IB/2(0)/GDRDMA", where the rank in parentheses lends its network card. */
static void read_transport(const char *at, cw_route *route, cw_symbols *symbols)
{
    at += strspn(at, " ");
    const char *tail = strstr(at, " comm 0x");
    size_t size = tail ? (size_t)(tail - at) : strlen(at);
    while (size && at[size - 1] == ' ')
        size--;
    char text[96];
    snprintf(text, sizeof text, "%.*s", (int)size, at);
    char *open = strchr(text, '(');
    const char *rest = open ? open + 1 : NULL;
    int64_t relay;
    if (rest && take_number(&rest, &relay) && take_word(&rest, ")")) {
        route->relay = relay;
        memmove(open, rest, strlen(rest) + 1);
    }
    route->transport = cw_symbols_add(symbols, text);
    for (size_t i = 0; i < CW_COUNT(links) && route->link == CW_NULL; i++) {
        if (strstr(text, links[i].word))
            route->link = cw_symbols_add(symbols, links[i].link);
    }
}

/* "3[3] -> 4[0] [send] via NET/...", or a ring's "previous -> own -> next". */
static void read_arrows(const cw_log_line *line, const char *at, int64_t channel, cw_array *routes,
                        cw_symbols *symbols)
{
    int64_t from, to, next;
    if (!take_member(&at, &from) || !take_word(&at, "->") || !take_member(&at, &to))
        return;
    if (take_word(&at, "->")) {
        if (take_number(&at, &next) && next != to && (*at || !line->is_cut))
            add(routes, CW_ROUTE_RING, channel, to, next);
        return;
    }
    take_word(&at, "[send]");
    if (take_word(&at, "via"))
        read_transport(at, add(routes, CW_ROUTE_CONNECTION, channel, from, to), symbols);
}

void cw_log_read_routes(const cw_log_line *line, cw_array *routes, cw_symbols *symbols,
                        bool *is_of_messages)
{
    const char *at = line->text;
    *is_of_messages = false;
    if (take_word(&at, "Trees")) {
        read_trees(line, at, routes);
        return;
    }
    /* After the slash a ring has the number of channels, and a connection its use. */
    int64_t channel, second = CW_NULL;
    if (!(take_word(&at, "Channel ") || take_word(&at, "Ring ")) || !take_number(&at, &channel) ||
        channel < 0 || (take_word(&at, "/") && !take_number(&at, &second)) || !take_word(&at, ":"))
        return;
    if (strstr(at, "->")) {
        *is_of_messages = second > 0;
        read_arrows(line, at, channel, routes, symbols);
    } else {
        read_ring(line, at, channel, second, routes);
    }
}
