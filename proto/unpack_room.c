#include "proto/unpack_room.h"

#include <stdint.h>
#include <stdlib.h>

static void *take(void *context, size_t size)
{
    cw_unpack_room *room = context;
    if (size >= sizeof room->bytes - room->used)
        return malloc(size);
    void *memory = room->bytes + room->used;
    room->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return memory;
}

static void give_back(void *context, void *memory)
{
    cw_unpack_room *room = context;
    if ((uintptr_t)memory - (uintptr_t)room->bytes >= sizeof room->bytes)
        free(memory);
}

ProtobufCAllocator *cw_unpack_room_open(cw_unpack_room *room)
{
    room->allocator = (ProtobufCAllocator){take, give_back, room};
    room->used = 0;
    return &room->allocator;
}
