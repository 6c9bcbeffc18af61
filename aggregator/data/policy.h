/* How long, and how much of, each class of data a store keeps. */
#pragma once

#include <stdint.h>

typedef enum {
    CW_CLASS_RAW,       /* Events, their matches, and the detectors' checkpoints. */
    CW_CLASS_ROLLUPS,   /* Summaries, and the catalogs without which they mean nothing. */
    CW_CLASS_INCIDENTS, /* With the raw events round them. */
    CW_CLASSES,
} cw_class;

enum {
    CW_FIT_THE_DISK = -1 /* As a size: the class's share of the store's disk. */
};

/* Of the loss by which an export says how many of the attempt's records have expired. */
#define CW_EXPIRED_REASON "expired"

typedef struct {
    int64_t age_ns; /* Since arrival. */
    int64_t bytes;
} cw_allowance;

/* 0 is no limit, so a zeroed policy keeps everything. */
typedef struct {
    cw_allowance of[CW_CLASSES];
} cw_policy;

static inline const char *cw_class_name(cw_class which)
{
    return which == CW_CLASS_RAW ? "raw" : which == CW_CLASS_ROLLUPS ? "rollups" : "incidents";
}
