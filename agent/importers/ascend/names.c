#include "agent/importers/ascend/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/formats.h"

#define DIGITS "0123456789"

enum {
    MAX_NUMBER_DIGITS = 6
};

static const char capture_folders[] = "@(*_ascend_pt|*_ascend_ms|PROF_[0-9]*)";
static const char output_folders[] =
    "@(ASCEND_PROFILER_OUTPUT|FRAMEWORK|mindstudio_profiler_@(output|log)|cluster_analysis_output)";
static const char binary_folders[] = "@(FRAMEWORK|host|device_+([0-9]))";

static const char other_output[] =
    "@(@(operator_@(details|memory)|memory_record|npu_?(module_)mem|op_@(summary|statistic)|"
    "api_statistic|task_time|l2_cache|data_preprocess|step_trace|nic|roce|pcie|hccs)*.csv|"
    "mindstudio_insight_data.db|profiler_*.log|*.done|*.complete)";

static bool matches(const char *name, size_t size, const char *pattern)
{
    char copy[NAME_MAX + 1];
    snprintf(copy, sizeof copy, "%.*s", (int)size, name);
    return fnmatch(pattern, copy, FNM_EXTMATCH) == 0;
}

bool cw_ascend_is_called(const char *path, const char *pattern)
{
    const char *name = basename(path);
    size_t size = strlen(name), ending = strlen(".gz");
    return matches(name,
                   size > ending && !strcmp(name + size - ending, ".gz") ? size - ending : size,
                   pattern);
}

cw_path_kind cw_ascend_judge_path(const char *path)
{
    bool is_inside = false, after_capture = false;
    for (const char *at = path, *slash; (slash = strchr(at, '/')); at = slash + 1) {
        size_t size = (size_t)(slash - at);
        if ((after_capture && matches(at, size, binary_folders)) ||
            fnmatch("FRAMEWORK/torch.*", at, FNM_PATHNAME) == 0)
            return CW_BYPRODUCT_PATH;
        after_capture = matches(at, size, capture_folders);
        is_inside |= after_capture || matches(at, size, output_folders) ||
                     matches(at, size, "device_+([0-9])");
    }
    return is_inside || cw_ascend_recognise_name(path) || cw_ascend_is_called(path, other_output)
               ? CW_PROFILER_PATH
               : CW_FOREIGN_PATH;
}

bool cw_ascend_is_inner_folder(const char *path)
{
    return cw_ascend_is_called(path,
                               "@(ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|analyze)");
}

static int64_t number_at(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits && digits <= MAX_NUMBER_DIGITS ? strtol(text, NULL, 10) : CW_NULL;
}

static int64_t number_after(const char *path, const char *word)
{
    const char *name = basename(path);
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        const char *rest = at + strlen(word);
        int64_t number = number_at(rest + (*rest == '_' || *rest == '-'));
        if (number != CW_NULL && (at == name || !isalnum((unsigned char)at[-1])))
            return number;
    }
    return CW_NULL;
}

int64_t cw_ascend_stated_rank(const char *path)
{
    bool states_it = cw_ascend_is_called(path, "@(profiler_info_*.json|ascend_*_profiler_*.db)");
    return states_it ? cw_ascend_final_number(path) : CW_NULL;
}

int64_t cw_ascend_named_rank(const char *path)
{
    return cw_or(cw_ascend_stated_rank(path), number_after(path, "rank"));
}

int64_t cw_ascend_final_number(const char *path)
{
    const char *name = basename(path), *end = name + strcspn(name, "."), *start = end;
    while (start > name && isdigit((unsigned char)start[-1]))
        start--;
    return number_at(start);
}

int64_t cw_ascend_slice_number(const char *path)
{
    return number_after(path, "slice");
}
