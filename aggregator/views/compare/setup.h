/* Where and how one side of a comparison ran, as facts that have a name and some values. */
#pragma once

#include "aggregator/views/compare/run_figures.h"

enum { /* Kinds of facts. */
    CW_HOST_FACTS = 1,
    CW_VERSION_FACTS = 2,
    CW_SETTING_FACTS = 4,
    CW_ALGORITHM_FACTS = 8,
    CW_OTHER_FACTS = 16,
    /* A source that gives any of these gives all, so one that is missing was not set. */
    CW_LISTED_FACTS = CW_VERSION_FACTS | CW_SETTING_FACTS,
};

typedef struct {
    char *name; /* Such as "hosts" or "setting NCCL_ALGO". */
    char *value;
    int kind;
} cw_fact;

/* Zeroed, it is empty. */
typedef struct {
    cw_array facts; /* In order, and each name and value once. */
    int known;      /* The kinds that it has. */
} cw_setup;

/* Algorithms come from a bounded sample of raw operations. Free the setup even if this fails. */
CW_MUST_USE cw_error *cw_setup_of(cw_run *run, cw_setup *setup);
void cw_setup_free(cw_setup *setup);

/* By name and then value, for sorting and searching. */
int cw_compare_facts(const void *left, const void *right);
