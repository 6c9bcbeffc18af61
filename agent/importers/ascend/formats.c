#include "agent/importers/ascend/formats.h"

#include <string.h>

#include "agent/importers/ascend/names.h"
#include "agent/importers/database.h"
#include "common/memory.h"

enum {
    OF_RAW = CW_OF_OPERATIONS | CW_OF_COMPUTE,
    OF_SUMMARY = CW_OF_OPERATIONS | CW_OF_MATRIX | CW_OF_STEP_TIMES,
};

static const cw_ascend_form forms[] = {
    {&cw_ascend_profile_db_format, OF_RAW, "@(ascend_*_profiler?(_+([0-9]))|msprof_+([0-9])).db"},
    {&cw_ascend_trace_format, OF_RAW,
     "@(trace_view|msprof_?(slice_)+([0-9_])?(slice_+([0-9]))).json"},
    {&cw_ascend_analysis_db_format, OF_SUMMARY, "@(analysis|communication_analyzer).db"},
    {&cw_ascend_operations_format, CW_OF_OPERATIONS, "communication.json"},
    {&cw_ascend_matrix_format, CW_OF_MATRIX, "communication_matrix.json"},
    {&cw_ascend_step_times_format, CW_OF_STEP_TIMES, "step_trace_time.csv"},
    {&cw_ascend_statistics_format, CW_OF_OP_STATS, "@(communication|hccl)_statistic*.csv"},
    {&cw_ascend_kernels_format, OF_RAW, "kernel_details.csv"},
    {&cw_ascend_merged_db_format, OF_SUMMARY, "cluster_analysis.db"},
    {&cw_ascend_merged_operations_format, CW_OF_OPERATIONS, "cluster_communication.json"},
    {&cw_ascend_merged_matrix_format, CW_OF_MATRIX, "cluster_communication_matrix.json"},
    {&cw_ascend_merged_step_times_format, CW_OF_STEP_TIMES, "cluster_step_trace_time.csv"},
    {&cw_ascend_group_list_format, 0, "communication_group.json"},
};

static const cw_ascend_form description = {.names = "profiler_@(info?(_+([0-9]))|metadata).json"};

static bool describes_a_capture(cw_bytes head)
{
    static const char *const keys[] = {"\"experimental_config\"", "\"parallel_group_info\"",
                                       "\"ENV_VARIABLES\"", "\"distributed_args\""};
    for (size_t i = 0; i < CW_COUNT(keys); i++) {
        if (cw_ascend_object_mentions(head, keys[i]))
            return true;
    }
    return false;
}

static const cw_ascend_form *form_with_tables_of(cw_database *database)
{
    for (const cw_ascend_form *form = forms; form < forms + CW_COUNT(forms); form++) {
        for (const char *const *table = form->format->tables; table && *table; table++) {
            if (cw_database_has(database, *table))
                return form;
        }
    }
    return NULL;
}

static const cw_ascend_form *recognise_database(const char *path)
{
    cw_input *input = NULL;
    cw_database *database = NULL;
    cw_error *error = cw_input_open(path, 0, &input);
    if (!error)
        error = cw_database_open(input, path, &database);
    const cw_ascend_form *form = error ? NULL : form_with_tables_of(database);
    cw_error_free(error);
    cw_database_close(database);
    cw_input_close(input);
    return form;
}

const void *cw_ascend_recognise(cw_bytes head, const char *path)
{
    if (cw_is_database(head))
        return recognise_database(path);
    for (const cw_ascend_form *form = forms; form < forms + CW_COUNT(forms); form++) {
        if (form->format->recognise && form->format->recognise(head))
            return form;
    }
    return describes_a_capture(head) ? &description : NULL;
}

const void *cw_ascend_recognise_name(const char *path)
{
    for (const cw_ascend_form *form = forms; form < forms + CW_COUNT(forms); form++) {
        if (cw_ascend_is_called(path, form->names))
            return form;
    }
    return cw_ascend_is_called(path, description.names) ? &description : NULL;
}

cw_ascend_topic cw_ascend_topic_of(cw_kind kind, const void *record)
{
    if (kind == CW_OP || kind == CW_TASK)
        return CW_TOPIC_OPERATIONS;
    if (kind == CW_COMPUTE || kind == CW_STEP)
        return CW_TOPIC_COMPUTE;
    if (kind != CW_REPORTED)
        return CW_TOPIC_COUNT;
    int64_t metric = ((const cw_reported *)record)->metric;
    if (metric == CW_METRIC_CELL || metric == CW_METRIC_PICK)
        return CW_TOPIC_MATRIX;
    return metric == CW_METRIC_OP_STATS ? CW_TOPIC_OP_STATS : CW_TOPIC_STEP_TIMES;
}

bool cw_ascend_object_mentions(cw_bytes head, const char *text)
{
    size_t start = 0;
    while (start < head.size && strchr(" \t\r\n\xef\xbb\xbf", head.data[start]))
        start++;
    return start < head.size && head.data[start] == '{' &&
           memmem(head.data, head.size, text, strlen(text));
}
