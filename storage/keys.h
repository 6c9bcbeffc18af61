/* Every key in the store: a table and a few integers, which sort as numbers.
 *
 * The tables' numbers and parts are part of the stored format. No key holds a corrected time or an
 * inferred step: a `slice` counts from a fixed point on each rank's raw clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    /* Metadata. */
    CW_KEY_CURSOR = 1,         /* (): how far the log is repacked. */
    CW_KEY_MARKS = 2,          /* (source): the positions received. */
    CW_KEY_BINDING = 3,        /* (source): its attempt. */
    CW_KEY_ATTEMPT = 4,        /* (job, attempt) */
    CW_KEY_CATALOG = 5,        /* (attempt, table, page): ranks, processes, members, losses. */
    CW_KEY_STATUS = 6,         /* (attempt, source): the latest live snapshot. */
    CW_KEY_DIRTY = 7,          /* (attempt, level, band, index): a summary that must be redone. */
    CW_KEY_MARKS_JOURNAL = 14, /* (log entry): marks that are not yet in the sources' keys. */
    CW_KEY_AGENT = 20,         /* (node, role): the agent's latest status. */
    /* What has arrived and is not yet repacked. */
    CW_KEY_LOG = 8, /* (entry) */
    /* Raw events. */
    CW_KEY_CHUNK = 9, /* (attempt, slice, band, serial number) */
    /* Derived from raw events. */
    CW_KEY_MATCH = 10,      /* (attempt, group, sequence space, page) */
    CW_KEY_MATCH_LEAF = 23, /* The same, with the number of a later leaf digested into the space. */
    CW_KEY_ROLLUP = 11,     /* (attempt, band, level, index); at level 0 the index is the slice. */
    CW_KEY_STEPS = 12,      /* (attempt, band, slice) */
    CW_KEY_CARRY = 13,      /* (attempt, band, slice): what was still open when the slice ended. */
    /* A library's own statistics. */
    CW_KEY_COUNTERS = 29, /* (attempt, rank, time): a page of snapshots. */
    /* Found by the detectors. */
    CW_KEY_INCIDENT = 15,    /* (attempt, id) */
    CW_KEY_CHECKPOINT = 16,  /* (attempt, steps): the state of the search for slowness. */
    CW_KEY_UNDIAGNOSED = 17, /* (attempt): it has records that the detectors have not seen. */
    CW_KEY_JUDGED = 22,      /* (attempt): how many steps they have judged. */
    CW_KEY_STALL = 18,       /* (attempt): it may be stalled, and for how long it is. */
    CW_KEY_STALL_DUE = 19,   /* (attempt): that has not been looked into since its last records. */
    /* For retention. */
    CW_KEY_HOLDING = 24,   /* (attempt): its sizes, and how far it has expired. */
    CW_KEY_ARRIVAL = 25,   /* (attempt, slice): when its latest record came. */
    CW_KEY_SOURCE = 26,    /* (attempt, source): the bindings again. Attempt 0 is a deleted one. */
    CW_KEY_FORGOTTEN = 27, /* (source): the writer has yet to drop its marks. */
    CW_KEY_INCIDENT_NOTE = 28, /* (attempt, id): its age, and whether the detectors may touch it. */
    /* Benchmarks. */
    CW_KEY_BENCH_SYSTEM = 40, /* (system): its name and facts. */
    CW_KEY_BENCH_LOG = 41,    /* (system, name of the file, digest of its content) */
} cw_key_table;

/* RocksDB's column families. Each kind of data is written, compacted and expired on its own. */
typedef enum {
    CW_FAMILY_METADATA,
    CW_FAMILY_LOG,
    CW_FAMILY_RAW,
    CW_FAMILY_MATCHES,
    CW_FAMILY_ROLLUPS,
    CW_FAMILY_INCIDENTS,
    CW_FAMILY_CHECKPOINTS, /* Large, so a search that strays onto one must not happen often. */
    CW_FAMILY_COUNT,
} cw_family;

enum {
    CW_KEY_PARTS = 4,
    CW_MAX_KEY_SIZE = 1 + 8 * CW_KEY_PARTS,
};

typedef struct {
    cw_key_table table;
    int64_t part[CW_KEY_PARTS];
} cw_key;

#define CW_KEY(table, ...) ((cw_key){table, {__VA_ARGS__}})

/* The keys from `first` to `last`, both included. */
typedef struct {
    cw_key first;
    cw_key last;
} cw_key_range;

/* All keys that share the first `parts` parts of `key`. */
cw_key_range cw_keys_under(cw_key key, size_t parts);

/* The same, with the next part from `low` to `high`. */
cw_key_range cw_keys_between(cw_key key, size_t parts, int64_t low, int64_t high);

bool cw_key_table_exists(uint32_t number);

cw_family cw_key_family(cw_key_table table);

/* Whether some views go through a whole job's entries, which would drive all else from a cache. */
bool cw_key_table_is_swept(cw_key_table table);

/* Returns the size. */
size_t cw_key_encode(const cw_key *key, char bytes[CW_MAX_KEY_SIZE]);

/* False if the bytes are not a key of `table`. */
bool cw_key_decode(cw_key_table table, const char *bytes, size_t size, cw_key *key);
