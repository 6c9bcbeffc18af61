/* Which of a capture's forms are read, and which gives each topic. */
#include <ctype.h>
#include <stdio.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/database.h"
#include "common/memory.h"

enum {
    END_SIZE = 128,
    SMALL_SIZE = 1 << 20,
    GZIP_MARK = 0x1f,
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

typedef enum {
    LOOKS_WHOLE,
    MAY_BE_CUT,
    IS_CUT_JSON,
} appearance;

static appearance judge_ends(cw_bytes head, cw_bytes tail, uint64_t size)
{
    if (!head.size || !tail.size)
        return MAY_BE_CUT;
    if (cw_is_database(head))
        return size < cw_database_size(head) ? MAY_BE_CUT : LOOKS_WHOLE;
    if (head.data[0] == GZIP_MARK)
        return size <= SMALL_SIZE ? MAY_BE_CUT : LOOKS_WHOLE;
    if (head.data[0] != '[' && head.data[0] != '{')
        return tail.data[tail.size - 1] == '\n' || size > SMALL_SIZE ? LOOKS_WHOLE : MAY_BE_CUT;
    while (tail.size > 1 && isspace((unsigned char)tail.data[tail.size - 1]))
        tail.size--;
    return tail.data[tail.size - 1] == (head.data[0] == '[' ? ']' : '}') ? LOOKS_WHOLE
                                                                         : IS_CUT_JSON;
}

static appearance look_at_ends(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return MAY_BE_CUT;
    char head[END_SIZE], tail[END_SIZE];
    size_t size = fread(head, 1, sizeof head, file);
    fseek(file, -(long)size, SEEK_END);
    size = fread(tail, 1, size, file);
    appearance found =
        judge_ends((cw_bytes){head, size}, (cw_bytes){tail, size}, (uint64_t)ftell(file));
    fclose(file);
    return found;
}

/* A file that is not needed is read only if its two ends leave it open whether it is cut. */
static void glance_at(cw_ascend_import *import, cw_ascend_part *part)
{
    CW_EACH (const cw_ascend_file, file, &part->files) {
        appearance found = look_at_ends(file->path);
        if (found == IS_CUT_JSON)
            *CW_PUSH(&part->damage, char *) = cw_format("%s: the JSON is cut short", file->name);
        if (found != MAY_BE_CUT)
            continue;
        cw_ascend_capture aside = cw_ascend_read_aside(import, part->form, *file);
        cw_array *damage = &CW_AT(&aside.parts, cw_ascend_part, 0)->damage;
        CW_EACH (char *, message, damage)
            *CW_PUSH(&part->damage, char *) = cw_strdup(*message);
        cw_ascend_capture_free(&aside);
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
            glance_at(import, part);

        device = part->other_devices.count ? part->facts.device : device;
        cw_import_advance(import->run, part->size);
    }
    cw_ascend_choose_forms(capture);
}
