/* Which pending operations count. A record without an end may be out of date, or be of something
 * that its rank has no need of yet. */
#pragma once

#include "aggregator/analysis/stall/scene.h"

typedef struct {
    cw_sequence_key sequence;
    int64_t position;
    const cw_op *op;
} cw_posted_op;

/* Fills `scene->posted`, and notes each party's oldest and newest operation, or that its
 * losses may hide one. */
void cw_scene_post(cw_scene *scene);

/* NULL if nothing is pending there. */
const cw_op *cw_find_posted(const cw_scene *scene, cw_sequence_key sequence, int64_t position);

/* Whether the other members know the operation by the same number. */
bool cw_is_numbered(const cw_op *op);

/* Whether the rank has finished an operation that it began after `op`. */
bool cw_is_overtaken(const cw_party *party, const cw_op *op);

bool cw_may_wait_in(const cw_scene *scene, const cw_party *party, const cw_op *op);
