/* What is known of one attempt besides its events: ranks, processes, groups and losses.
 *
 * Definitions are folded in, in ways that do not depend on their order. The exceptions, `base_ns`
 * and `wide`, only say where things are stored. Pointers into a catalog last until it grows. */
#pragma once

#include "aggregator/analysis/grid.h"
#include "proto/block.h"

typedef struct {
    int64_t rank;
    int64_t base_ns;        /* Of its slices; CW_NULL until it has a record with a time. */
    int64_t step_origin;    /* The winning source of its step marks; CW_NULL if it has none. */
    int64_t compute_origin; /* Likewise. */
    int64_t liveness;      /* CW_EXITED or CW_DIED once a stored heartbeat says so, else CW_NULL. */
    int64_t op_origin;     /* The best source of any of its operations. */
    int64_t figure_origin; /* Likewise of a vendor's figures. */
    int64_t extent_origins;  /* A bit for the origin of each of its extents; CW_NULL for none. */
    int64_t numbers_ops;     /* 1 once an operation of it states its step, else CW_NULL. */
    int64_t samples_compute; /* 1 once it has a CW_COMPUTE_SAMPLE, else CW_NULL. */
} cw_rank;

typedef struct {
    cw_symbol group;
    int64_t rank;
    int64_t local_rank;
    int64_t size;
    cw_symbol role;
    cw_symbol name;
    int64_t op_origin; /* CW_NULL for a member that is declared and has reported no operation. */
    int64_t task_origin;
    int64_t
        first_slice; /* The earliest with a collective of it; CW_NULL if it has reported none. */
    int64_t revision;
} cw_membership;

/* Derived from the memberships. */
typedef struct {
    cw_symbol group;
    int64_t size; /* As declared, and at least the number of members known. */
    bool states_size;
    cw_symbol role;
    cw_symbol name;
    int64_t revision;  /* The highest among its members, whose role and name these are. */
    cw_array members;  /* Global ranks (int64_t), in no order. */
    int64_t reporting; /* Members that have reported a collective. */
} cw_group;

typedef struct {
    int64_t rank;
    int64_t source;
    cw_symbol reason;
    int64_t count;
    int64_t by_ns; /* The earliest time for which this count was stated; CW_NULL if for none. */
} cw_lost;

/* The parts of a capture, each of which may come from another of its files. */
typedef enum {
    CW_PART_CALLS, /* Operations and their tasks. */
    CW_PART_COMPUTE,
    CW_PART_MARKS,
    CW_PART_STEP_FIGURES,
    CW_PART_MATRIX_FIGURES,
    CW_PART_OP_FIGURES,
} cw_part;

/* The times and steps that one of a profiler's files covers for one rank. Two that meet are forms
 * of one capture. */
typedef struct {
    int64_t rank;
    int64_t part;
    int64_t origin;
    int64_t source;
    int64_t first_ns, last_ns;
    int64_t first_step, last_step;
} cw_extent;

/* Which process holds a rank in this attempt. */
typedef struct {
    int64_t rank;
    int64_t origin;
    int64_t incarnation;
    int64_t started_ns;
} cw_claim;

typedef struct {
    cw_map ranks;       /* cw_rank: those that have reported anything of their own. */
    cw_map processes;   /* cw_process, one for each rank and origin. */
    cw_map memberships; /* cw_membership */
    cw_map groups;      /* cw_group */
    cw_map losses;      /* cw_lost */
    cw_map claims;      /* cw_claim */
    cw_map extents;     /* cw_extent */
    cw_map wide;        /* cw_range: the wide spans of slices, ascending. */
    cw_map routes;      /* cw_route. They are many, so only those who need them load them. */
    cw_map changed;     /* Pages, as (table, number), that differ from what was last encoded. */
    cw_symbols symbols;
    uint64_t process_origins; /* A bit for each that `processes` has. */
    int64_t revision;         /* Rises with each change, but of losses, claims, spans and routes. */
} cw_catalog;

void cw_catalog_init(cw_catalog *catalog);
void cw_catalog_free(cw_catalog *catalog);

/* Notes that a row of any table but `groups` was changed; `row` may point anywhere inside it. */
void cw_catalog_touch(cw_catalog *catalog, const void *row);

/* These find or add. `symbols` has the text of the symbols passed. */
cw_rank *cw_catalog_rank(cw_catalog *catalog, int64_t rank);
cw_membership *cw_catalog_membership(cw_catalog *catalog, cw_symbol group, int64_t rank,
                                     const cw_symbols *symbols);
cw_lost *cw_catalog_lost(cw_catalog *catalog, int64_t rank, int64_t source, const char *reason);

/* Notes a collective of the member in `slice`. Returns whether it is its first. */
bool cw_catalog_note_collective(cw_catalog *catalog, cw_membership *member, int64_t slice);

void cw_catalog_define_process(cw_catalog *catalog, const cw_process *process,
                               const cw_symbols *symbols);
void cw_catalog_define_member(cw_catalog *catalog, const cw_member *member,
                              const cw_symbols *symbols);
void cw_catalog_define_route(cw_catalog *catalog, const cw_route *route, const cw_symbols *symbols);

/* Widens the extent that has the same key, or adds it. Returns whether anything changed. */
bool cw_catalog_extend(cw_catalog *catalog, const cw_extent *extent);

/* For spans of which no slice has had anything, and that follow all that have. */
void cw_catalog_widen(cw_catalog *catalog, cw_range slices);

static inline int64_t cw_slice_of(const cw_catalog *catalog, int64_t time_ns, int64_t base_ns)
{
    return cw_widened(cw_narrow_slice_of(time_ns, base_ns), &catalog->wide.items);
}

/* NULL if there is none. */
const cw_membership *cw_catalog_find_membership(const cw_catalog *catalog, cw_symbol group,
                                                int64_t rank);

/* All that the rank's sources say of it, the higher origin first. Unknown fields are CW_NULL. */
cw_process cw_catalog_process(const cw_catalog *catalog, int64_t rank);

/* Appends the group's memberships (cw_membership) by local rank, or by global rank unless all are
 * known. */
void cw_catalog_list_members(const cw_catalog *catalog, const cw_group *group, cw_array *members);

bool cw_catalog_has_ops(const cw_catalog *catalog);

/* Records lost, by one rank or (for CW_NULL) by all. */
int64_t cw_catalog_dropped(const cw_catalog *catalog, int64_t rank);

/* Rows keep the order in which they were added and are stored in pages, so that a change costs one
 * page however large the catalog is. This gives each changed page as a block, which is borrowed,
 * and forgets the changes. A catalog whose tables were sorted must not be encoded. */
typedef void cw_page_fn(void *context, int64_t table, int64_t page, const cw_array *block);
void cw_catalog_encode_changes(cw_catalog *catalog, cw_page_fn *emit, void *context);

/* The `table` of the pages that a reader can leave out. Routes come last. */
enum {
    CW_MEMBERSHIP_TABLE = 2,
    CW_ROUTE_TABLE = 7,
};

/* Adds a page; each table's must come in order. Call cw_catalog_index() after the last. */
CW_MUST_USE cw_error *cw_catalog_decode_page(cw_catalog *catalog, const void *block, size_t size);
void cw_catalog_index(cw_catalog *catalog);
