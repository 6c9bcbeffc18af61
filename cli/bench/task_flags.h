/* The flags by which `bench run` and `bench plan` depart from the acceptance matrix. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define CW_TASK_FLAGS                                                                              \
    {"collectives", "A,B", "only these of all_reduce, all_gather, reduce_scatter and alltoall",    \
     NULL, CW_FLAG_TEXT},                                                                          \
    {"types", "A,B", "only these of half, bfloat16 and float", NULL, CW_FLAG_TEXT},                \
    {"masks", "A,B", "split ranks into groups by each of these; the default is 0x0,0x1", NULL,     \
     CW_FLAG_TEXT},                                                                                \
    {"sizes", "A,B:C", "these sizes, or doubling ranges, and no sweep; K, M and G are binary",     \
     NULL, CW_FLAG_TEXT},                                                                          \
    {"sweep", "FROM:TO", "where to look for the optimal size, or none", NULL, CW_FLAG_TEXT},       \
    {"iterations", "N", "timed calls for each size; the default is 20", NULL, CW_FLAG_TEXT},       \
    {"warmups", "N", "untimed calls before them; the default is 100, 50 or 3, by size", NULL,      \
     CW_FLAG_TEXT}
/* clang-format on */
