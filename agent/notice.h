/* How an agent tells `commwatch doctor` how it is doing. While the rings folder has a question in
 * it, the agent keeps a notice there up to date. That folder is the one place that it shares with
 * jobs, whatever containers lie between, and it works when the aggregator cannot be reached. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define CW_QUESTION_PREFIX ".doctor" /* Of the name of anything at all. */
#define CW_NOTICE_NAME ".agent"

/* Its bytes, for this machine alone. Members are only ever appended, and hold no secret. */
typedef struct {
    char magic[8];
    char release[32];
    char node[256];
    char server[512];
    char spool[512];
    char delivery_trouble[1024];         /* Empty while the aggregator takes what it is sent. */
    char spool_trouble[640];             /* Empty while the spool does. */
    int64_t written_ns, acknowledged_ns; /* On the wall clock. 0 if nothing has been. */
    uint64_t spooled_bytes, dropped, refusals;
    uint32_t delivery_code; /* The cw_code of the trouble. */
    uint32_t ring_format;   /* The newest that it reads. */
    uint32_t rings, unreadable_rings;
    uint32_t is_dropping, unused;
} cw_notice;

#define CW_NOTICE_SET(member, text) snprintf(member, sizeof(member), "%s", text)

/* Zeroed, it has posted nothing. */
typedef struct {
    bool is_posted;
    int fd;
} cw_notice_board;

/* Fills in the magic, release, ring format and time. Failing to post is no reason to complain. */
void cw_notice_post(cw_notice_board *board, int folder_fd, cw_notice *notice);
void cw_notice_withdraw(cw_notice_board *board, int folder_fd);

typedef struct {
    cw_notice notice; /* Its text is terminated, and may be anything. */
    uid_t owner;      /* Anyone who can write to the folder can post one. */
} cw_found_notice;

/* False if there is none. */
bool cw_notice_read(int folder_fd, cw_found_notice *found);
