/* What the reader of one Ascend format is written against. To add a format, define a
 * cw_ascend_format and list it in ascend/formats.c.
 *
 * A reader knows nothing of folders, ranks or the other forms of its capture. Its records go to a
 * draft on disk, in any order and number. When all files are read, the drafts that are worth
 * keeping get their rank and are sent. So a reader may learn facts, or meet damage, at any time. */
#pragma once

#include "agent/importers/importer.h"
#include "agent/importers/input.h"

typedef cw_kept_file cw_ascend_file;

/* What files say of who wrote them. Unknown is CW_NULL. */
typedef struct {
    int64_t rank;
    int64_t device;
    int64_t world_size;
    cw_symbol host;
} cw_ascend_facts;

typedef struct {
    const cw_ascend_file *files; /* One, or all the slices of a trace in their order. */
    size_t file_count;
    cw_symbols *symbols; /* For the text of the records and the facts. It lasts for the reading. */
    /* The reader sets what its file states. The rank and the world size of the capture's own
     * description take precedence. For the device, see cw_ascend_reads_device(). */
    cw_ascend_facts facts;
    int64_t covers; /* CW_COVERS_ bits, beyond those that the records imply. */

    /* The rest is not for readers. */
    struct cw_ascend_import *import;
    struct cw_ascend_part *part;
    uint64_t warnings;
} cw_ascend_reading;

typedef struct {
    cw_origin origin;
    /* A text format judges a file by its first bytes, which may stop anywhere. */
    bool (*recognise)(cw_bytes head);
    /* A database is of this format if it has one of these tables. The list ends with NULL. */
    const char *const *tables;
    /* An error means that nothing of the file can be trusted: what was added is dropped, and the
     * message is shown after the file's name. For anything less, see cw_ascend_damage(). */
    cw_error *(*read)(cw_ascend_reading *reading);
} cw_ascend_format;

extern const cw_ascend_format cw_ascend_trace_format;
extern const cw_ascend_format cw_ascend_kernels_format;
extern const cw_ascend_format cw_ascend_profile_db_format;

/* Copies a record whose unset fields are CW_NULL (see cw_row_clear()). Only the reader of a merged
 * file sets `rank`. One that cw_record_fault() rejects is skipped. Processes, members and losses
 * are made for the reader. */
void cw_ascend_add(cw_ascend_reading *reading, cw_kind kind, const void *record);

/* The same with text from another table, which a reader can clear to bound its memory. */
void cw_ascend_add_from(cw_ascend_reading *reading, cw_kind kind, const void *record,
                        const cw_symbols *symbols);

/* The group of which only a hash's last three digits are known, such as "016". It gets its whole
 * hash later, if any file of the import gives that. */
cw_symbol cw_ascend_group_by_suffix(cw_ascend_reading *reading, const char *suffix);

/* Declares the rank's place in a group and a size that the group has at least; either may be
 * CW_NULL. It is cheap enough to call for every task. */
void cw_ascend_member(cw_ascend_reading *reading, cw_symbol group, int64_t local_rank,
                      int64_t size);

/* Takes in the JSON of a "parallel_group_info", as databases hold it. */
void cw_ascend_describe_groups(cw_ascend_reading *reading, cw_bytes json);

/* Whether to read what the file says of `device`. True for CW_NULL and for the first device that is
 * asked about, which becomes facts.device. The file is read again for each of the others. */
bool cw_ascend_reads_device(cw_ascend_reading *reading, int64_t device);

/* The file is cut short or damaged. What was and will be added is kept, unless another form of the
 * capture is whole. The text, such as "it is cut short", is shown after the file's name. */
void cw_ascend_damage(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format,
                      ...) CW_PRINTF(3);

/* One entry cannot be used and counts as lost. Only a file's first few causes are shown. */
void cw_ascend_skip(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format, ...)
    CW_PRINTF(3);

/* For what loses no data. */
void cw_ascend_warn(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format, ...)
    CW_PRINTF(3);
