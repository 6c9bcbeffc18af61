/* The table of Ascend's file formats, and what each has to give. */
#pragma once

#include "agent/importers/ascend/reader.h"

/* What a capture can tell, each of which is taken from one of its forms. */
typedef enum {
    CW_TOPIC_OPERATIONS, /* With their tasks. */
    CW_TOPIC_COMPUTE,    /* With the steps. */
    CW_TOPIC_STEP_TIMES,
    CW_TOPIC_MATRIX,
    CW_TOPIC_OP_STATS,
    CW_TOPIC_COUNT, /* Also the topic of a record that is about none. */
} cw_ascend_topic;

enum { /* The same as sets. */
    CW_OF_OPERATIONS = 1 << CW_TOPIC_OPERATIONS,
    CW_OF_COMPUTE = 1 << CW_TOPIC_COMPUTE,
    CW_OF_STEP_TIMES = 1 << CW_TOPIC_STEP_TIMES,
    CW_OF_MATRIX = 1 << CW_TOPIC_MATRIX,
    CW_OF_OP_STATS = 1 << CW_TOPIC_OP_STATS,
};

/* A row of the table, in which better forms come first. */
typedef struct {
    const cw_ascend_format *format; /* NULL for a description of the capture. */
    unsigned topics;
    const char *names; /* An extended glob for what the vendor calls it. */
} cw_ascend_form;

extern const cw_ascend_format cw_ascend_analysis_db_format, cw_ascend_merged_db_format;
extern const cw_ascend_format cw_ascend_operations_format, cw_ascend_merged_operations_format;
extern const cw_ascend_format cw_ascend_matrix_format, cw_ascend_merged_matrix_format;
extern const cw_ascend_format cw_ascend_step_times_format, cw_ascend_merged_step_times_format;
extern const cw_ascend_format cw_ascend_statistics_format;
extern const cw_ascend_format cw_ascend_group_list_format;

/* Both give a cw_ascend_form or NULL, as cw_capture_importer asks. */
const void *cw_ascend_recognise(cw_bytes head, const char *path);
const void *cw_ascend_recognise_name(const char *path);

static inline bool cw_ascend_is_raw(const cw_ascend_form *form)
{
    return form->format->origin >= CW_ORIGIN_TRACE;
}

static inline bool cw_ascend_is_merged(const cw_ascend_form *form)
{
    return form->format && (form->format->origin == CW_ORIGIN_MERGED ||
                            form->format->origin == CW_ORIGIN_MERGED_DB);
}

cw_ascend_topic cw_ascend_topic_of(cw_kind kind, const void *record);

/* Whether `head` begins a JSON object in which `text` occurs. */
bool cw_ascend_object_mentions(cw_bytes head, const char *text);
