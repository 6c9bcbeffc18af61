/* Who is in which group, as the dumps of one import say or imply. */
#pragma once

#include "agent/importers/recorder/dump.h"

typedef struct {
    cw_map listed;   /* The lists of members that have been given, since every member has them. */
    cw_map backends; /* The first to use each group's name. */
    cw_map ranks;    /* int64_t: those with a dump. */
    cw_symbol world; /* The default group, if some dump uses it without listing its members. */
    cw_symbols symbols;
} cw_dump_members;

void cw_dump_members_init(cw_dump_members *members);
void cw_dump_members_free(cw_dump_members *members);

/* A group of the dump's own that does not list `rank`, or NULL. */
const cw_dump_group *cw_dump_group_without(const cw_dump *dump, int64_t rank);

/* One group can run on gloo and NCCL at once, each with its own numbers and its own dump. This
 * renames it in the dumps of the backend that came second, such as from 0 to 0/gloo. */
void cw_dump_members_separate(cw_dump_members *members, cw_dump *dump);

/* Appends the rank's cw_process and cw_member records, whose text is in the dump's symbols. */
void cw_dump_members_add(cw_dump_members *members, cw_dump *dump, int64_t rank,
                         cw_records *records);

/* After the last dump: the default group has every rank, whether or not it has logged a call there.
 * The text is in `members->symbols`. */
void cw_dump_members_complete(cw_dump_members *members, cw_records *records);
