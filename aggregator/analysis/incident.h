/* What a detector has found: one cause of a slow or stopped job. docs/incidents.md explains each
 * kind. An incident stands by itself, so that it can outlive the events that it was found in.
 *
 * Times are nanoseconds on a host's wall clock, and what is not known is CW_NULL. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/ranges.h"

/* The numbers of these enumerations are stored. */
typedef enum {
    CW_SLOW_RANK,
    CW_SLOW_HOST,
    CW_SLOW_LINK,
    CW_SLOW_TRANSFER,
    CW_HANG,
    CW_MISMATCH,
    CW_DEADLOCK,
    CW_DEAD_RANK,
    CW_STAGE_IMBALANCE,
    CW_DATA_IMBALANCE,
    CW_JOB_SLOWDOWN,
    CW_INCIDENT_KINDS,
} cw_incident_kind;

typedef enum {
    CW_LOW_CONFIDENCE,    /* Look before acting. */
    CW_MEDIUM_CONFIDENCE, /* Data is missing, or there was little to compare with. */
    CW_HIGH_CONFIDENCE,
} cw_confidence;

/* Where the culprit loses its time, or is stuck. */
typedef enum {
    CW_SIDE_HOST,
    CW_SIDE_DEVICE,
    CW_SIDE_NETWORK,
} cw_side;

typedef struct {
    int64_t id; /* From cw_incident_id(). */
    int64_t kind;
    int64_t confidence;
    int64_t side;
    int64_t onset_ns, opened_ns, closed_ns; /* It is open while closed_ns is CW_NULL. */
    int64_t seen_ns;                        /* When the trouble was last seen. */
    int64_t onset_step, opened_step, closed_step;
    int64_t seen_step;
    int64_t affected_ns;    /* The time of the stall, or of the affected steps less other causes, */
    int64_t recoverable_ns; /* and how much of it removing the cause would save. */
    int64_t job_ranks;      /* How many devices lost that time. */
    int64_t stage;          /* In a pipeline, from 0. */
    cw_symbol group;
    cw_symbol operation; /* The one that is blocked, such as "all_reduce#27". */
    cw_symbol summary;   /* One short sentence: who, and what. */
    cw_symbol evidence;  /* Sentences with the figures, and what lowers the confidence. */
    cw_symbol next_step; /* What an operator should do, in plain words. */
} cw_incident_facts;

typedef struct {
    int64_t rank;
    int64_t device;
    cw_symbol device_uuid, device_pci, host, pod;
} cw_culprit;

typedef struct {
    int64_t src, dst;
    cw_symbol transport;
    cw_symbol src_host, dst_host;
} cw_blamed_link;

/* One hop in the chain from a victim to the cause. */
typedef struct {
    int64_t rank;
    int64_t waits_for;
    cw_symbol group;
    cw_symbol type;
    int64_t seq;
    int64_t wait_ns;
} cw_wait_hop;

typedef struct {
    cw_incident_facts facts;
    cw_array culprits; /* cw_culprit, by rank. Never a victim. */
    cw_array links;    /* cw_blamed_link */
    cw_array victims;  /* cw_range, of ranks */
    cw_array chain;    /* cw_wait_hop, from the farthest victim on */
    cw_symbols symbols;
} cw_incident;

/* An incident of `kind` of which nothing else is known. */
void cw_incident_init(cw_incident *incident, cw_incident_kind kind);
void cw_incident_free(cw_incident *incident);

/* Frees an array of cw_incident and each in it. */
void cw_incidents_free(cw_array *incidents);

const char *cw_incident_kind_name(int64_t kind);

/* Whether the kind points at a rank, a host or the network, and not at how the job is set up. */
bool cw_incident_kind_blames(int64_t kind);

/* Whether the kind is a job that stands still, and not one that is slow. */
bool cw_incident_kind_stops(int64_t kind);

/* A number of 40 bits, shown as ten hexadecimal digits. `attempt_key` is cw_attempt.key. `subject`
 * tells the incident from the attempt's others of its kind, and should be something that late data
 * does not change. */
int64_t cw_incident_id(int64_t attempt_key, cw_incident_kind kind, const void *subject,
                       size_t subject_size);

/* These look up hosts, pods and devices in the catalog. Add culprits in ascending order. */
void cw_incident_blame_rank(cw_incident *incident, const cw_catalog *catalog, int64_t rank);
void cw_incident_blame_link(cw_incident *incident, const cw_catalog *catalog, int64_t src,
                            int64_t dst, const char *transport);

/* In ascending order. */
void cw_incident_add_victim(cw_incident *incident, int64_t rank);

void cw_incident_encode(const cw_incident *incident, cw_array *bytes);

/* Free the incident even if this fails. */
CW_MUST_USE cw_error *cw_incident_decode(const void *data, size_t size, cw_incident *incident);
