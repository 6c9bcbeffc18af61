/* Which kernels communicate, by their names. docs/kineto.md lists the patterns. */
#pragma once

#include "proto/symbols.h"

typedef enum {
    CW_KERNEL_COMPUTES,
    CW_KERNEL_OF_NCCL, /* Or of RCCL. */
    CW_KERNEL_COMMUNICATES,
} cw_kernel_class;

typedef struct {
    cw_symbol name; /* The key. */
    cw_kernel_class kernel_class;
    /* Of its operation, for when nothing but the kernel's name says. */
    cw_symbol type, function;
} cw_kernel_kind;

typedef struct {
    const char *patterns; /* The user's, borrowed. May be NULL. */
    cw_symbols *symbols;  /* Borrowed: has the names, and gets the types. */
    cw_map known;         /* cw_kernel_kind */
} cw_kernel_names;

cw_kernel_names cw_kernel_names_of(const char *patterns, cw_symbols *symbols);
void cw_kernel_names_free(cw_kernel_names *names);

cw_kernel_kind cw_kernel_kind_of(cw_kernel_names *names, cw_symbol name);
