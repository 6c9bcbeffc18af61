#include "agent/importers/ascend/capture.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

cw_ascend_capture *cw_ascend_add_capture(cw_ascend_import *import, const char *root,
                                         const char *name)
{
    cw_ascend_capture *capture = CW_PUSH(&import->captures, cw_ascend_capture);
    *capture = (cw_ascend_capture){
        .root = root ? cw_strdup(root) : NULL,
        .name = name,
        .number = CW_NULL,
        .facts = CW_ASCEND_NO_FACTS,
        .extent = CW_ASCEND_NO_EXTENT,
        .ended_ns = CW_NULL,
        .versions = CW_NULL,
        .settings = CW_NULL,
        .places = CW_MAP(cw_ascend_place, 2),
        .rank = CW_NULL,
    };
    return capture;
}

cw_ascend_part *cw_ascend_add_part(cw_ascend_capture *capture, const cw_ascend_form *form)
{
    cw_ascend_part *part = CW_PUSH(&capture->parts, cw_ascend_part);
    for (; part != capture->parts.items && part[-1].form > form; part--)
        part[0] = part[-1];
    *part = (cw_ascend_part){
        .form = form,
        .extent = CW_ASCEND_NO_EXTENT,
        .facts = CW_ASCEND_NO_FACTS,
        .places = CW_MAP(cw_ascend_place, 2),
    };
    return part;
}

void cw_ascend_capture_free(cw_ascend_capture *capture)
{
    CW_EACH (cw_ascend_part, part, &capture->parts) {
        CW_EACH (char *, message, &part->damage)
            free(*message);
        cw_array_free(&part->damage);
        cw_array_free(&part->files);
        cw_array_free(&part->other_devices);
        cw_map_free(&part->places);
        cw_draft_free(&part->draft);
    }
    cw_array_free(&capture->parts);
    cw_array_free(&capture->descriptions);
    cw_map_free(&capture->places);
    free(capture->root);
}

const char *cw_ascend_part_name(const cw_ascend_part *part)
{
    return CW_AT(&part->files, cw_ascend_file, 0)->name;
}

unsigned cw_ascend_topics_of(const cw_ascend_part *part)
{
    unsigned topics = 0;
    for (int topic = 0; topic < CW_TOPIC_COUNT; topic++)
        topics |= part->counts[topic] ? 1u << topic : 0;
    return topics;
}

void cw_ascend_extend(cw_ascend_extent *extent, const cw_ascend_extent *by)
{
    extent->first_ns = cw_min(extent->first_ns, by->first_ns);
    extent->last_ns = cw_max(extent->last_ns, by->last_ns);
    extent->first_step = cw_min(extent->first_step, by->first_step);
    extent->last_step = cw_max(extent->last_step, by->last_step);
}

bool cw_ascend_times_overlap(const cw_ascend_extent *a, const cw_ascend_extent *b)
{
    return a->first_ns != CW_NULL && b->first_ns != CW_NULL && a->first_ns <= b->last_ns &&
           b->first_ns <= a->last_ns;
}

void cw_ascend_learn(cw_ascend_facts *facts, const cw_ascend_facts *from)
{
    if (facts->rank == CW_NULL && from->rank >= 0 && from->rank < CW_MAX_RANKS)
        facts->rank = from->rank;
    if (facts->device == CW_NULL && from->device >= 0 && from->device < CW_MAX_RANKS)
        facts->device = from->device;
    if (facts->world_size == CW_NULL && from->world_size > 0 && from->world_size <= CW_MAX_RANKS)
        facts->world_size = from->world_size;
    facts->host = cw_or(facts->host, from->host);
}

cw_ascend_place *cw_ascend_place_in(cw_map *places, cw_symbol group, int64_t rank)
{
    bool added;
    cw_ascend_place *place = cw_map_insert(places, (int64_t[]){group, rank}, &added);
    if (added)
        *place = (cw_ascend_place){group, rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    return place;
}

static bool have_counterparts(const cw_ascend_capture *a, const cw_ascend_capture *b, bool equal)
{
    CW_EACH (const cw_ascend_part, one, &a->parts) {
        CW_EACH (const cw_ascend_part, other, &b->parts) {
            if (one->form == other->form && !one->damage.count && !other->damage.count &&
                cw_ascend_topics_of(one) && cw_ascend_topics_of(other) &&
                (one->draft.digest == other->draft.digest) == equal)
                return true;
        }
    }
    return false;
}

bool cw_ascend_share_a_file(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    return have_counterparts(a, b, true);
}

bool cw_ascend_contradict(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    return have_counterparts(a, b, false) && !have_counterparts(a, b, true);
}
