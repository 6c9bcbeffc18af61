/* What the reader's files share. Everything is copied out of the ring before it is checked, so that
 * it cannot change afterwards. These functions must be called inside the mapping. */
#pragma once

#include "agent/collectors/reader/ending.h"
#include "agent/collectors/reader/mapping.h"
#include "agent/collectors/reader/ring_reader.h"
#include "agent/collectors/ring_layout.h"

/* A text that records use, and the last call in which it was copied to the caller's symbols. */
typedef struct {
    char *text; /* NULL if there is none. */
    cw_symbol symbol;
    uint64_t given_in;
} cw_known_text;

typedef struct {
    uint32_t version; /* 0 if there is no valid definition. */
    uint32_t revision;
    uint32_t covers;
    uint32_t notes[CW_RING_NOTES];
    bool announced;
    cw_ring_rank_definition definition;
} cw_known_rank;

typedef struct {
    uint32_t version;
    uint32_t reference;
    int64_t rank;
    int64_t origin; /* CW_NULL if it is the ring's. */
    cw_known_text id;
} cw_known_group;

struct cw_ring_reader {
    int fd;
    cw_mapping mapping;
    cw_ring_file *file;
    cw_ring_identity identity;
    cw_ring_source source;
    int64_t anchor_ns;       /* From the ring's times to ours. */
    int64_t clock_offset_ns; /* From this process's monotonic clock to the ring's. */
    bool dead, crashed;
    int status; /* As wait(2) gives it; 0 unless the kernel has told it. */
    cw_ending ending;
    int stat_fd;          /* Of its first thread, once that has been looked at; else -1. */
    int64_t looked_ns;    /* When the process's state was last read. */
    uint64_t looked_head; /* The head then. */
    uint64_t activity;    /* As last seen, */
    int64_t active_ns;    /* and when it was last seen to change. */
    uint64_t tail;
    uint64_t head; /* The furthest seen, and never more than a ring's length past the tail. */
    cw_ring_notes notes;
    uint64_t call; /* Counts calls that give records. */

    uint64_t changes;    /* The ring's count when the definitions below were taken. */
    bool changing;       /* One was being written then. */
    cw_records members;  /* Taken and not yet announced. */
    uint32_t name_count; /* Names never change, so each is taken once. */
    uint32_t stack_version;
    cw_ring_stack stack;
    cw_known_text names[CW_RING_NAMES];
    cw_known_rank ranks[CW_RING_RANKS];
    cw_known_group groups[CW_RING_GROUPS];
};

/* Begins a call that gives records: enters the mapping and takes the head, then the definitions
 * that records before the head can use. */
void cw_reader_begin(cw_ring_reader *reader);
void cw_reader_end(cw_ring_reader *reader);

/* `holder` is the process's id in this PID namespace, or 0 or less if it has none. */
bool cw_ring_is_locked(int fd, pid_t *holder);

/* On the ring's clock. */
int64_t cw_reader_now(const cw_ring_reader *reader);

/* Brings `head` up to date. */
void cw_reader_take_head(cw_ring_reader *reader);

/* Brings names, ranks, groups and the stack up to date. */
void cw_reader_take_definitions(cw_ring_reader *reader);

/* The symbol of `known`, whose text is then among the symbols of `records`. */
cw_symbol cw_reader_symbol(const cw_ring_reader *reader, cw_known_text *known, cw_records *records);

/* A time of the ring as a time of the model. One that is out of range stays so. */
int64_t cw_reader_time(const cw_ring_reader *reader, int64_t ring_ns);

/* Copies a slot's record and returns true, if the slot bore `stamp` all the while. */
bool cw_reader_copy(cw_ring_slot *slot, uint64_t stamp, cw_ring_record *record);

/* Appends the model's form of `record` and returns true, if it is valid. */
bool cw_reader_convert(cw_ring_reader *reader, const cw_ring_record *record, int64_t position,
                       cw_records *records);

/* Appends the totals of every counter that has any. `now_ns` is a time of the model. */
void cw_reader_add_counters(cw_ring_reader *reader, int64_t now_ns, cw_records *records);

/* Removes the last record of `kind` if analysis could not use it, and returns false then. */
bool cw_reader_keep_if_valid(cw_records *records, cw_kind kind);
