/* The rings folder: which rings are in it as processes come and go. For one thread.
 *
 * Any user can put anything there, so what it can cost is bounded: open rings, in all and for each
 * user; names that are remembered; the time of one scan; and lines in the log. */
#pragma once

#include <dirent.h>

#include "agent/feed.h"
#include "common/map.h"

typedef struct {
    char *path;
    DIR *folder;         /* Locked against other agents. */
    cw_map files;        /* What has been done about each name that the last scan saw. */
    cw_array feeds;      /* Of cw_feed, oldest process first. */
    uint32_t unreadable; /* Rings that the last scan saw and could not open. */
    size_t most_open;
    cw_map owners; /* How many of `feeds` each user has. */
    struct {
        bool is_begun;
        uint32_t unreadable;
        bool has_question;
    } pass;                      /* What the pass over the folder that is under way has seen. */
    int64_t complaints_until_ns; /* The end of the minute in which there have been */
    unsigned complaints;         /* so many. */
    bool loss_reported;
    bool has_question; /* The last scan saw one, as agent/notice.h describes. */
    cw_notice_board board;
} cw_rings;

/* Creates the folder if it is missing, open to every user as /tmp is. */
CW_MUST_USE cw_error *cw_rings_open(const char *path, cw_rings *rings);

/* Accepts one that is zeroed. */
void cw_rings_close(cw_rings *rings);

/* Opens the rings that are new. A file that cannot be read is reported once. In a folder of
 * thousands of files, one pass takes several calls. */
void cw_rings_scan(cw_rings *rings, int64_t now_ns);

/* Posts the notice if the last scan saw a question, and else takes it down. */
void cw_rings_answer(cw_rings *rings, cw_outbox *outbox);

/* Moves tails over what is safe, and removes the rings that have nothing more to give. */
void cw_rings_settle(cw_rings *rings, const cw_outbox *outbox);
