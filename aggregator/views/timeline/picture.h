/* Holds a timeline's slices by lane, and writes each lane as a row with few enough bars to draw. */
#pragma once

#include "aggregator/analysis/places.h"
#include "aggregator/views/timeline/slices.h"

/* The kind of the one lane that holds all of a rank's operations. */
#define CW_TRACK_RANK CW_NULL

typedef struct {
    cw_timeline *timeline; /* Borrowed. */
    cw_range window;       /* After the origin. */
    int64_t most_bars;
    bool finds;
    cw_filter sought; /* What it finds. */

    cw_map lanes;
    cw_array items;
    cw_symbols symbols;
    cw_places places;
    bool is_full; /* Some slices were turned away. */
} cw_picture;

enum {
    CW_PICTURE_COLUMN_COUNT = 15
};
extern const cw_column cw_picture_columns[CW_PICTURE_COLUMN_COUNT];

void cw_picture_init(cw_picture *picture, cw_timeline *timeline, const cw_catalog *catalog);
void cw_picture_free(cw_picture *picture);

/* Gives the track a row, even if no slice is added to it. */
void cw_picture_add_lane(cw_picture *picture, cw_track track);
void cw_picture_add(cw_picture *picture, cw_track track, const cw_slice *slice);

CW_MUST_USE cw_error *cw_picture_write(cw_picture *picture);

/* What --lane takes to mean this track. The caller frees it. */
char *cw_lane_id(const cw_request *request, const cw_track *track);
