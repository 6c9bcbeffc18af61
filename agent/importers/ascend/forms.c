/* Which of a capture's forms are read, and which gives each topic. */
#include <ctype.h>
#include <stdio.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/names.h"
#include "common/memory.h"

enum {
    TAIL_SIZE = 64
};

/* What the engine works out from these topics of the part, in place of any reported figures. */
static unsigned with_consequences(const cw_ascend_part *part, unsigned topics)
{
    bool is_raw = cw_ascend_is_raw(part->form);
    if (topics & CW_OF_OPERATIONS)
        topics |= CW_OF_OP_STATS | (is_raw ? CW_OF_MATRIX : 0);
    return topics | (is_raw && topics & CW_OF_COMPUTE ? CW_OF_STEP_TIMES : 0);
}

unsigned cw_ascend_topics_given(const cw_ascend_capture *capture, bool whole)
{
    unsigned topics = 0;
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        if (!whole || !part->damage.count)
            topics |= with_consequences(part, part->chosen);
    }
    return topics;
}

static bool has_any_tasks(const cw_ascend_capture *capture)
{
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        if (part->task_count)
            return true;
    }
    return false;
}

/* Then no operations mean that there were none, as on a single device. */
static bool has_whole_raw(const cw_ascend_capture *capture)
{
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        if (cw_ascend_is_raw(part->form) && !part->damage.count && part->chosen & CW_OF_COMPUTE)
            return true;
    }
    return false;
}

static void choose_whole(cw_ascend_capture *capture)
{
    unsigned given = 0;
    CW_EACH (cw_ascend_part, part, &capture->parts) {
        part->chosen = part->damage.count ? 0 : cw_ascend_topics_of(part) & ~given;
        /* A list of kernels has no tasks, so it would cost a cut file more than its tail. */
        if (part->form->format->origin == CW_ORIGIN_KERNEL_LIST && has_any_tasks(capture))
            part->chosen &= ~(unsigned)CW_OF_OPERATIONS;
        given |= with_consequences(part, part->chosen);
    }
}

static void choose_damaged(cw_ascend_capture *capture, cw_ascend_topic topic, unsigned whole)
{
    cw_ascend_part *best = NULL;
    CW_EACH (cw_ascend_part, part, &capture->parts) {
        bool hides_whole_times =
            topic == CW_TOPIC_COMPUTE && cw_ascend_is_raw(part->form) && whole & CW_OF_STEP_TIMES;
        if (part->damage.count && !hides_whole_times &&
            part->counts[topic] > (best ? best->counts[topic] : 0))
            best = part;
    }
    if (best)
        best->chosen |= 1u << topic;
}

static void give_up(cw_ascend_capture *capture, unsigned topics)
{
    CW_EACH (cw_ascend_part, part, &capture->parts)
        part->chosen &= ~topics;
}

void cw_ascend_choose_forms(cw_ascend_capture *capture)
{
    choose_whole(capture);
    unsigned whole = cw_ascend_topics_given(capture, true);
    for (cw_ascend_topic topic = 0; topic < CW_TOPIC_COUNT; topic++) {
        if (!(cw_ascend_topics_given(capture, false) & 1u << topic))
            choose_damaged(capture, topic, whole);
    }
    /* A damaged trace's transfers would be added to a matrix that already has them. */
    CW_EACH (const cw_ascend_part, raw, &capture->parts) {
        if (cw_ascend_is_raw(raw->form) && raw->chosen & CW_OF_OPERATIONS)
            give_up(capture, CW_OF_MATRIX);
    }
    /* Step times stand in for the compute that they were worked out from. */
    unsigned replaced = whole | (whole & CW_OF_STEP_TIMES ? CW_OF_COMPUTE : 0);
    replaced |= has_whole_raw(capture) ? CW_OF_OPERATIONS : 0;
    CW_EACH (cw_ascend_part, part, &capture->parts)
        part->is_replaced =
            !part->chosen && part->form->topics && !(part->form->topics & ~replaced);
}

/* A file that is not needed is not read, but one look at its end shows most cuts. */
static bool is_cut_json(const char *path)
{
    FILE *file = cw_ascend_is_called(path, "*.json") ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    int first = getc(file), last = first;
    fseek(file, -TAIL_SIZE, SEEK_END);
    for (int byte, count = 0; count < TAIL_SIZE && (byte = getc(file)) != EOF; count++)
        last = isspace(byte) ? last : byte;
    fclose(file);
    return first == EOF || (first == '[' && last != ']') || (first == '{' && last != '}');
}

static void glance_at(cw_ascend_part *part)
{
    CW_EACH (const cw_ascend_file, file, &part->files) {
        if (is_cut_json(file->path))
            *CW_PUSH(&part->damage, char *) = cw_format("%s: the JSON is cut short", file->name);
    }
}

static void read_part(cw_ascend_import *import, cw_ascend_capture *capture, cw_ascend_part *part,
                      int64_t device)
{
    cw_ascend_read_part(import, part, device);
    cw_ascend_learn(&capture->facts, &part->facts);
    cw_ascend_extend(&capture->extent, &part->extent);
    choose_whole(capture);
}

void cw_ascend_read_capture(cw_ascend_import *import, cw_ascend_capture *capture)
{
    int64_t device = capture->facts.device; /* Set once the files are known to hold several. */

    CW_EACH (cw_ascend_part, part, &capture->parts) {
        unsigned topics = part->form->topics;
        bool is_needed = !topics || topics & ~cw_ascend_topics_given(capture, true);
        if (is_needed && !(has_whole_raw(capture) && topics & CW_OF_COMPUTE))
            read_part(import, capture, part, device);
        else
            glance_at(part);

        device = part->other_devices.count ? part->facts.device : device;
        cw_import_advance(import->run, part->size);
    }
    cw_ascend_choose_forms(capture);
}
