/* The third link: whether an agent reads the rings and delivers them, by its own account. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/folder_lock.h"
#include "cli/doctor/exam.h"
#include "cli/paths.h"
#include "common/clock.h"
#include "common/plural.h"
#include "proto/agent_status.h"

#define LOOK_AGAIN_NS (20 * CW_MILLISECOND)
#define LONGEST_SILENCE_NS (3 * CW_AGENT_STATUS_INTERVAL_NS)

static bool has_tried_to_deliver(const cw_notice *notice)
{
    return notice->acknowledged_ns || *notice->delivery_trouble;
}

/* A notice counts only if it is newer than the question. */
static cw_agent_contact question(cw_exam *exam, int folder_fd)
{
    cw_found_notice found;
    int64_t old_ns = cw_notice_read(folder_fd, &found) ? found.notice.written_ns : 0;
    char *asking;
    cw_error *error = cw_scratch_folder(exam->rings, CW_QUESTION_PREFIX, &asking);
    if (error) {
        cw_error_free(error);
        return CW_AGENT_UNASKED;
    }
    int64_t until_ns = cw_monotonic_ns() + exam->patience_ns;
    while (!has_tried_to_deliver(&exam->agent.notice) && cw_monotonic_ns() < until_ns) {
        cw_sleep_ns(LOOK_AGAIN_NS);
        if (cw_notice_read(folder_fd, &found) && found.notice.written_ns != old_ns)
            exam->agent = found;
    }
    rmdir(asking);
    free(asking);
    return exam->agent.notice.written_ns ? CW_AGENT_ANSWERED : CW_AGENT_MUTE;
}

void cw_exam_ask_agent(cw_exam *exam)
{
    int fd = open(exam->rings, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        exam->contact = errno == EACCES ? CW_AGENT_UNASKED : CW_AGENT_ABSENT;
        return;
    }
    exam->contact = cw_folder_is_locked(fd) ? question(exam, fd) : CW_AGENT_ABSENT;
    close(fd);
}

static void report_absence(cw_exam *exam, const cw_rings_glance *rings)
{
    const char *server = cw_setting(exam->invocation, "server");
    if (!server && !rings->rings && !cw_setting(exam->invocation, "rings")) {
        cw_exam_find(exam, CW_SKIPPED, "running",
                     "none reads %s, and 'commwatch run' needs none: it brings its own",
                     exam->rings);
        return;
    }
    cw_exam_find(exam, CW_BROKEN, "running", "no agent reads %s, which has %u ring%s", exam->rings,
                 rings->rings, cw_plural(rings->rings));
    cw_exam_advise(exam,
                   "start 'commwatch-agent --server %s --rings %s'; if one runs, it reads another "
                   "folder, or one that this container does not share",
                   server ? server : "HOST:PORT", exam->rings);
}

static void examine_reading(cw_exam *exam, const cw_rings_glance *rings, bool is_for_group)
{
    const cw_notice *notice = &exam->agent.notice;
    uint32_t format = rings->newest_format > exam->collector_format ? rings->newest_format
                                                                    : exam->collector_format;
    if (format > notice->ring_format) {
        cw_exam_find(exam, CW_BROKEN, "version",
                     "collectors here write ring format %u, and this agent reads up to %u", format,
                     notice->ring_format);
        cw_exam_advise(exam, "upgrade the agent; the rings wait for it untouched");
        return;
    }
    bool can_open_ours = !exam->agent.owner || exam->agent.owner == geteuid() || is_for_group;
    if (notice->unreadable_rings)
        cw_exam_find(exam, CW_BROKEN, "reading", "it cannot open %u ring%s; its log says why",
                     notice->unreadable_rings, cw_plural(notice->unreadable_rings));
    else if (!can_open_ours && geteuid())
        cw_exam_find(exam, CW_DOUBTFUL, "reading",
                     "it runs as user %d, and may be unable to open the rings of user %d",
                     (int)exam->agent.owner, (int)geteuid());
    else
        return;
    cw_exam_advise(exam,
                   "run it as root or as the jobs' user, or give the folder the agent's group "
                   "and make it set-group-id");
}

static void examine_delivery(cw_exam *exam)
{
    const cw_notice *notice = &exam->agent.notice;
    if (*notice->delivery_trouble && notice->delivery_code == CW_DENIED) {
        cw_exam_find(exam, CW_BROKEN, "access", "%s", notice->delivery_trouble);
        cw_exam_advise(exam, "give the agent a token or a certificate that has the right ingest in "
                             "the aggregator's --access file; neither needs a restart");
    } else if (*notice->delivery_trouble) {
        cw_exam_find(exam, CW_BROKEN, "delivery", "%s", notice->delivery_trouble);
        cw_exam_advise(exam, "mend the aggregator if it is broken below, and else the agent's "
                             "--server, its TLS flags or the network; records wait meanwhile");
    } else if (notice->written_ns - notice->acknowledged_ns > LONGEST_SILENCE_NS) {
        cw_exam_find(exam, CW_BROKEN, "delivery", "%s acknowledges nothing", notice->server);
        cw_exam_advise(exam, "look at the aggregator, and at the network between them");
    } else {
        cw_exam_find(exam, CW_SOUND, "delivery", "%s acknowledges what it sends", notice->server);
    }
}

static void examine_losses(cw_exam *exam)
{
    const cw_notice *notice = &exam->agent.notice;
    if (*notice->spool_trouble) {
        cw_exam_find(exam, CW_BROKEN, "spool", "%s, so rings that fill up drop records",
                     notice->spool_trouble);
        cw_exam_advise(exam, "mend the delivery, make room on that disk, or raise --spool-size");
    } else if (notice->spooled_bytes) {
        cw_exam_find(exam, CW_DOUBTFUL, "spool", "%" PRIu64 " bytes wait in %s",
                     notice->spooled_bytes, notice->spool);
        cw_exam_advise(exam, "they go by themselves once the aggregator keeps up");
    }
    if (notice->is_dropping) {
        cw_exam_find(exam, CW_DOUBTFUL, "drops",
                     "rings have lost records in the last minute, %" PRIu64 " since it started",
                     notice->dropped);
        cw_exam_advise(exam, "if all else is sound, raise COMMWATCH_RING_SIZE for the job");
    }
    if (notice->refusals) {
        cw_exam_find(exam, CW_DOUBTFUL, "refusals",
                     "the aggregator has refused %" PRIu64 " of its requests for good",
                     notice->refusals);
        cw_exam_advise(exam, "the agent's log says why");
    }
}

void cw_examine_agent(cw_exam *exam)
{
    int fd = open(exam->rings, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat folder = {0};
    cw_rings_glance rings = cw_glance_at_rings(fd);
    if (fd >= 0) {
        fstat(fd, &folder);
        close(fd);
    }
    const cw_notice *notice = &exam->agent.notice;
    if (exam->contact == CW_AGENT_ABSENT) {
        report_absence(exam, &rings);
    } else if (exam->contact == CW_AGENT_UNASKED) {
        cw_exam_find(exam, CW_SKIPPED, "running",
                     "it is asked through %s, which this user cannot use", exam->rings);
    } else if (exam->contact == CW_AGENT_MUTE) {
        cw_exam_find(exam, CW_BROKEN, "running", "a process holds %s, but does not answer",
                     exam->rings);
        cw_exam_advise(exam, "the agent is suspended, or waits for its spool's disk; restarting it "
                             "loses nothing");
    } else {
        cw_exam_find(exam, CW_SOUND, "running", "release %s reads %u ring%s, as node %s",
                     notice->release, notice->rings, cw_plural(notice->rings), notice->node);
        examine_reading(exam, &rings, folder.st_mode & S_ISGID);
        examine_delivery(exam);
        examine_losses(exam);
    }
}
