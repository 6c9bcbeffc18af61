#include "proto/op_types.h"

#include <assert.h>
#include <ctype.h>

#include "common/memory.h"

static const char *const type_names[CW_OTHER_TYPE] = {
    "all_reduce", "all_gather", "reduce_scatter",  "alltoall", "alltoallv",
    "broadcast",  "reduce",     "gather",          "scatter",  "barrier",
    "send",       "recv",       "batch_send_recv",
};

static const struct {
    const char *name;
    cw_link_class link_class;
} links[] = {
    {"nvlink", CW_LINK_SDMA}, {"hccs", CW_LINK_SDMA},   {"sio", CW_LINK_SDMA},
    {"pcie", CW_LINK_SDMA},   {"shm", CW_LINK_SDMA},    {"rdma", CW_LINK_RDMA},
    {"tcp", CW_LINK_RDMA},    {"local", CW_LINK_LOCAL}, {"sdma", CW_LINK_SDMA},
    {"p2p", CW_LINK_SDMA},
};

cw_type_slot cw_type_slots[CW_TYPE_SLOTS];

static cw_symbol link_symbols[CW_COUNT(links)];

/* Before main, so that the look-ups below need no check on each record. */
__attribute__((constructor)) static void hash_names(void)
{
    for (size_t i = 0; i < CW_TYPE_SLOTS; i++)
        cw_type_slots[i].type = CW_OTHER_TYPE;
    for (size_t i = 0; i < CW_COUNT(type_names); i++) {
        cw_symbol symbol = cw_symbol_of(type_names[i]);
        assert(cw_type_slot_of(symbol)->type == CW_OTHER_TYPE); /* Or there must be more slots. */
        *cw_type_slot_of(symbol) = (cw_type_slot){symbol, (cw_op_type)i};
    }
    for (size_t i = 0; i < CW_COUNT(links); i++)
        link_symbols[i] = cw_symbol_of(links[i].name);
}

const char *cw_op_type_name(cw_op_type type)
{
    return type < CW_OTHER_TYPE ? type_names[type] : NULL;
}

static bool same_letters(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a == '_' || *a == '-')
            a++;
        while (*b == '_')
            b++;
        if (tolower((unsigned char)*a) != *b)
            return false;
        if (!*a)
            return true;
    }
}

const char *cw_op_type_spelling(const char *name)
{
    for (size_t i = 0; i < CW_COUNT(type_names); i++) {
        if (same_letters(name, type_names[i]))
            return type_names[i];
    }
    if (same_letters(name, "bcast"))
        return type_names[CW_BROADCAST];
    return same_letters(name, "receive") ? type_names[CW_RECV] : name;
}

cw_link_class cw_link_class_of(cw_symbol link)
{
    for (size_t i = 0; i < CW_COUNT(links); i++) {
        if (link_symbols[i] == link)
            return links[i].link_class;
    }
    return CW_LINK_UNKNOWN;
}
