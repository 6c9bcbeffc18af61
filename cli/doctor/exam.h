/* One run of the doctor: what it was told, what it has learnt, and its findings. The links are
 * examined in the order in which records travel, and each may use what those before it learnt. */
#pragma once

#include "agent/collectors/reader/glance.h"
#include "agent/notice.h"
#include "cli/arguments.h"
#include "common/memory.h"

typedef enum {
    CW_LINK_COLLECTOR,
    CW_LINK_RINGS,
    CW_LINK_AGENT,
    CW_LINK_AGGREGATOR,
    CW_LINKS,
} cw_chain_link;

typedef enum {
    CW_SOUND,
    CW_SKIPPED, /* It could not be looked at, or has no part here. */
    CW_DOUBTFUL,
    CW_BROKEN,
} cw_soundness;

typedef struct {
    cw_chain_link link;
    cw_soundness state;
    const char *check; /* A word for scripts. */
    char *text;
    char *remedy; /* May be NULL. */
} cw_exam_finding;

typedef enum {
    CW_AGENT_ABSENT,
    CW_AGENT_UNASKED, /* One holds the folder, but we may not leave a question there. */
    CW_AGENT_MUTE,
    CW_AGENT_ANSWERED,
} cw_agent_contact;

typedef struct {
    const cw_invocation *invocation;
    int64_t patience_ns; /* For each answer. */
    const char *rings;
    cw_chain_link link; /* The one that is being examined. */
    cw_array findings;

    uint32_t collector_format; /* Of the trial ring, or 0. */
    cw_agent_contact contact;
    cw_found_notice agent; /* If it has answered. */
} cw_exam;

/* `check` is a constant. */
void cw_exam_find(cw_exam *exam, cw_soundness state, const char *check, const char *format, ...)
    CW_PRINTF(4);

/* How to mend the latest finding. */
void cw_exam_advise(cw_exam *exam, const char *format, ...) CW_PRINTF(2);

void cw_exam_free(cw_exam *exam);

/* The first two start a process, so they come before any thread. */
void cw_examine_collector(cw_exam *exam);
void cw_examine_rings(cw_exam *exam);
void cw_examine_agent(cw_exam *exam);
void cw_examine_aggregator(cw_exam *exam);

/* Fills in `contact` and `agent`, for the last two. */
void cw_exam_ask_agent(cw_exam *exam);
