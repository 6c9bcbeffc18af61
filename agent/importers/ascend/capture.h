/* The stages of an import of Ascend files, and what they share.
 *
 *   folders.c      files -> captures, each a list of parts
 *   forms.c        reads the parts that a capture needs into drafts, and chooses among them
 *   description.c  what profiler_info_N.json and its like add
 *   ranks.c        a rank for each capture
 *   runs.c         copies become one, and older runs are left out
 *   groups.c       whole hashes for the groups of old traces; members
 *   sending.c      the chosen drafts -> batches */
#pragma once

#include "agent/importers/ascend/formats.h"
#include "agent/importers/draft.h"
#include "agent/importers/format.h"

/* When something was recorded. Unknown ends are CW_NULL. */
typedef struct {
    int64_t first_ns, last_ns;
    int64_t first_step, last_step;
} cw_ascend_extent;

#define CW_ASCEND_NO_EXTENT ((cw_ascend_extent){CW_NULL, CW_NULL, CW_NULL, CW_NULL})
#define CW_ASCEND_NO_FACTS ((cw_ascend_facts){CW_NULL, CW_NULL, CW_NULL, CW_NULL})

typedef struct {
    cw_symbol group;
    int64_t rank; /* CW_NULL for the capture's own. */
    int64_t local_rank;
    int64_t size;
    cw_symbol role;
    cw_symbol name;
    int64_t roster; /* The key of a cw_ascend_roster with all the members, or CW_NULL. */
} cw_ascend_place;

/* Every rank repeats its groups' lists, so each list is kept once. */
typedef struct {
    int64_t key;
    cw_array ranks; /* int64_t, ascending. */
} cw_ascend_roster;

/* What is read in one go: a file, or the slices of a trace. */
typedef struct cw_ascend_part {
    const cw_ascend_form *form;
    cw_array files; /* cw_ascend_file */
    uint64_t size;
    bool was_read;

    cw_draft draft;
    uint64_t counts[CW_TOPIC_COUNT];
    uint64_t task_count;
    cw_ascend_extent extent;
    cw_ascend_facts facts;
    int64_t covers;
    cw_array other_devices; /* int64_t */
    cw_map places;          /* cw_ascend_place */
    cw_array damage;        /* char *: messages. */
    uint64_t skipped;

    unsigned chosen;  /* The topics that are taken from it. */
    bool is_replaced; /* Whole parts give all that it would. */
} cw_ascend_part;

/* One rank's files from one profiling cycle, or one folder of files that merge many ranks. */
typedef struct {
    char *root;       /* The folder's real path. NULL for a pipe. */
    const char *name; /* For messages: its first file's. */
    int64_t number;   /* The rank that its files' names suggest. */
    bool is_merged;
    bool has_binaries;
    cw_array parts;        /* cw_ascend_part, the better forms first. */
    cw_array descriptions; /* cw_claimed_file */

    cw_ascend_facts facts;
    cw_ascend_extent extent;
    int64_t ended_ns; /* By its description. */
    bool is_single;   /* Its description says that the job was not distributed. */
    cw_symbol versions, settings;
    cw_map places; /* cw_ascend_place */

    int64_t rank;
    bool is_dropped;
} cw_ascend_capture;

typedef struct cw_ascend_import {
    cw_import_run *run;
    cw_array captures; /* cw_ascend_capture */
    cw_symbols names;  /* The text of all places, facts and descriptions. */
    cw_map rosters;
    cw_draft_file *drafts;
    cw_array paths; /* char *: of files that were found without being listed. */
} cw_ascend_import;

#define CW_ASCEND_WARN(import, ...) cw_import_warn((import)->run->options, __VA_ARGS__)

/* capture.c */

cw_ascend_capture *cw_ascend_add_capture(cw_ascend_import *import, const char *root,
                                         const char *name);
cw_ascend_part *cw_ascend_add_part(cw_ascend_capture *capture, const cw_ascend_form *form);
void cw_ascend_capture_free(cw_ascend_capture *capture);

/* Of its first file. */
const char *cw_ascend_part_name(const cw_ascend_part *part);

/* The topics of which it has records. */
unsigned cw_ascend_topics_of(const cw_ascend_part *part);

void cw_ascend_extend(cw_ascend_extent *extent, const cw_ascend_extent *by);
bool cw_ascend_times_overlap(const cw_ascend_extent *a, const cw_ascend_extent *b);

/* Fills in what `facts` lacks. */
void cw_ascend_learn(cw_ascend_facts *facts, const cw_ascend_facts *from);

cw_ascend_place *cw_ascend_place_in(cw_map *places, cw_symbol group, int64_t rank);

/* Whether the two have whole parts of one form with the same records; or with different ones. */
bool cw_ascend_share_a_file(const cw_ascend_capture *a, const cw_ascend_capture *b);
bool cw_ascend_contradict(const cw_ascend_capture *a, const cw_ascend_capture *b);

/* folders.c */

void cw_ascend_find_captures(cw_ascend_import *import, const cw_array *files);

/* Appends a cw_claimed_file for each file below `folder` that matches the glob `pattern`. */
void cw_ascend_look_in(cw_ascend_import *import, const char *folder, const char *pattern,
                       cw_array *files);

/* reader.c */

/* With a `device`, only that one of a file's devices is read. */
void cw_ascend_read_part(cw_ascend_import *import, cw_ascend_part *part, int64_t device);

/* A capture of this one part, which is never sent. The caller frees it. */
cw_ascend_capture cw_ascend_read_aside(cw_ascend_import *import, const cw_ascend_form *form,
                                       cw_ascend_file file);

/* forms.c */

void cw_ascend_read_capture(cw_ascend_import *import, cw_ascend_capture *capture);
void cw_ascend_choose_forms(cw_ascend_capture *capture);

/* The topics that its chosen parts give or make needless; with `whole`, its undamaged ones. */
unsigned cw_ascend_topics_given(const cw_ascend_capture *capture, bool whole);

/* description.c */
void cw_ascend_describe(cw_ascend_import *import, cw_ascend_capture *capture);

/* ranks.c */
CW_MUST_USE cw_error *cw_ascend_assign_ranks(cw_ascend_import *import);

/* runs.c */
void cw_ascend_choose_runs(cw_ascend_import *import);
void cw_ascend_check_merged(cw_ascend_import *import, cw_ascend_capture *merged);

/* sending.c */
CW_MUST_USE cw_error *cw_ascend_send(cw_ascend_import *import);
