#include <string.h>

#include "agent/importers/benchmark_signs.h"
#include "agent/importers/database.h"
#include "agent/importers/format.h"
#include "agent/importers/nccl/log_line.h"
#include "agent/importers/nccl/relatives.h"
#include "common/memory.h"

static const cw_importer *const importers[] = {
    &cw_events_importer,   &cw_msmonitor_importer, &cw_kineto_importer,
    &cw_recorder_importer, &cw_nccl_importer,      &cw_rapidsmpf_importer,
};

const cw_capture_importer *const cw_capture_importers[] = {
    &cw_ascend_importer,
    NULL,
};

/* The second look is for a file that begins with a very long line or with many bad ones. */
static const size_t head_sizes[] = {64 << 10, 32 << 20};

static const struct {
    const char *magic;
    const char *hint;
} packings[] = {
    {"\x28\xb5\x2f\xfd", "it is packed with zstd; unpack it first"},
    {"\xfd\x37zXZ", "it is packed with xz; unpack it first"},
    {"BZh", "it is packed with bzip2; unpack it first"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
};

static const char *packing_hint(cw_bytes head)
{
    for (size_t i = 0; i < CW_COUNT(packings); i++) {
        size_t size = strlen(packings[i].magic);
        if (head.size >= size && memcmp(head.data, packings[i].magic, size) == 0)
            return packings[i].hint;
    }
    return NULL;
}

const cw_capture_importer *cw_profiler_of(const char *path, cw_path_kind *kind)
{
    *kind = CW_FOREIGN_PATH;
    const cw_capture_importer *const *each = cw_capture_importers;
    while (*each && (*kind = (*each)->judge_path(path)) == CW_FOREIGN_PATH)
        each++;
    return *each;
}

/* Whether it is now known what the file is, even if no importer reads that. */
static bool look_at(cw_bytes head, const char *path, cw_recognition *found)
{
    for (size_t i = 0; i < CW_COUNT(importers) && !cw_is_database(head); i++) {
        if (importers[i]->recognise(head, &found->why)) {
            found->importer = importers[i];
            return true;
        }
    }
    const char *relative = cw_nccl_relative(head);
    if (relative) {
        found->why = relative;
        return true;
    }
    for (const cw_capture_importer *const *each = cw_capture_importers; *each; each++) {
        found->format = (*each)->recognise(head, path);
        if (found->format) {
            found->capture_importer = *each;
            return true;
        }
    }
    return false;
}

/* A job's output may hold both NCCL's log and RapidsMPF's reports, which come at its end. */
static const cw_importer *other_in_output(cw_input *input, const cw_importer *first)
{
    if (first != &cw_nccl_importer || !cw_log_recognise(cw_input_peek(input, head_sizes[0])))
        return NULL;
    cw_bytes head = cw_input_peek(input, head_sizes[1]);
    return cw_rapidsmpf_importer.recognise(head, &(const char *){NULL}) ? &cw_rapidsmpf_importer
                                                                        : NULL;
}

cw_recognition cw_recognise(cw_input *input, const char *path)
{
    cw_path_kind kind;
    const cw_capture_importer *profiler = cw_profiler_of(path, &kind);
    cw_recognition found = {.why = packing_hint(cw_input_peek(input, head_sizes[0]))};
    found.is_packed = found.why != NULL;
    if (found.is_packed)
        return found;
    cw_bytes head = cw_input_peek(input, head_sizes[0]);
    found.is_benchmark = !cw_is_database(head) && cw_is_benchmark(head);
    size_t looks = profiler ? 1 : CW_COUNT(head_sizes);
    for (size_t look = 0; look < looks && !found.why; look++) {
        if (look_at(cw_input_peek(input, head_sizes[look]), path, &found)) {
            found.second_importer = other_in_output(input, found.importer);
            /* rccl-tests' JSON lines have a "type" too. */
            if (found.is_benchmark && found.importer == &cw_events_importer)
                return (cw_recognition){.why = CW_BENCHMARK_HINT};
            return found;
        }
    }
    found.format = profiler ? profiler->recognise_name(path) : NULL;
    if (found.format)
        found.capture_importer = profiler;
    if (found.is_benchmark)
        found.why = CW_BENCHMARK_HINT;
    if (!found.why)
        found.why = "not a known format (an Ascend capture, a PyTorch trace or Flight Recorder "
                    "dump, a log of NCCL or its Inspector, RapidsMPF's statistics, or an events "
                    "file, which has one JSON "
                    "object on each line, with a \"type\" and a \"rank\")";
    return found;
}
