/* Memory for unpacking one message with protobuf-c, which allocates for every field. What does not
 * fit comes from malloc, so the message is freed as usual, with the same allocator. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdalign.h>
#include <stddef.h>

typedef struct {
    ProtobufCAllocator allocator;
    size_t used;
    alignas(max_align_t) char bytes[64 << 10];
} cw_unpack_room;

/* Empties the room. The allocator lasts as long as it does. */
ProtobufCAllocator *cw_unpack_room_open(cw_unpack_room *room);
